#!/usr/bin/env bash
# RocketMQ 5.5.1 never serves an acknowledged message whose queue entry met a full disk.
# With --control the disk is not filled.
# shellcheck source=broker.sh
source "$(dirname "$0")/broker.sh"

make_disk 512M
start_broker
# 1,024 entries of 20 bytes fill five blocks, so the next one needs a new block.
send 0 1023
# A broker refuses messages once it has seen the disk full. It looks every 10 s, from a minute after
# its start. The restart is only there to give this script that minute.
stop_broker
start_broker
$control || fill_disk
send 1024 1024
sleep 0.5
rm -f "$disk/filler"
send 1025 1029
grep -oE -m 3 'No space left on device|\[BUG\]put commit log.*|Maybe try to build.*' "$work/logs/rocketmqlogs/store.log" || true
read_back
stop_broker
start_broker
read_back

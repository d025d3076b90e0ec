#!/usr/bin/env bash
# RocketMQ 5.5.1 loses acknowledged messages to a power cut, if more than ten log files follow them.
# Log files have 8 MiB here. At the default size this would take 10 GiB before a queue is synced.
# With --control recovery may go back 100 files. The power is still cut.
# shellcheck source=broker.sh
source "$(dirname "$0")/broker.sh"

need xfs_io
echo "mappedFileSizeCommitLog=$((8 << 20))" >>"$work/broker.conf"
if $control; then echo commitLogRecoverMaxNum=100 >>"$work/broker.conf"; fi
make_disk 1G
start_broker
sleep 2 # The first flush syncs every queue, and the next such comes a minute later.
send 0 2
sent=$SECONDS
load 90
kill_broker
cut_power
echo "cut the power $((SECONDS - sent)) s after message 2"
start_broker
read_back

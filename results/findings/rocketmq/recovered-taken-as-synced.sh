#!/usr/bin/env bash
# RocketMQ 5.5.1 loses acknowledged messages to a kill, a restart and then a power cut.
# With --control the broker is stopped cleanly and not killed. The power is still cut.
# shellcheck source=broker.sh
source "$(dirname "$0")/broker.sh"

need xfs_io
make_disk 4G
start_broker
load 1020
restart_flush_timer
send 0 2
sent=$SECONDS
load 8 # The log rolls to its second file.
if $control; then stop_broker; else kill_broker; fi
start_broker
load 1
sleep 2 # The checkpoint is synced.
kill_broker
cut_power
echo "cut the power $((SECONDS - sent)) s after message 2"
start_broker
read_back

#!/usr/bin/env bash
# RocketMQ 5.3.3 loses acknowledged messages to a power cut soon after its log rolls.
# With --control the broker is killed, and the power stays on.
: "${ROCKETMQ_VERSION:=5.3.3}"
# shellcheck source=../rocketmq/broker.sh
source "$(dirname "$0")/../rocketmq/broker.sh"

need xfs_io
make_disk 4G
start_broker
load 1020
restart_flush_timer
send 0 2
sent=$SECONDS
load 8  # The log rolls to its second file.
sleep 4 # Recovery starts 3 s before the checkpoint.
load 1
sleep 2 # The checkpoint is synced.
kill_broker
if ! $control; then
	cut_power
	echo "cut the power $((SECONDS - sent)) s after message 2"
fi
start_broker
read_back

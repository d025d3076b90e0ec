#!/usr/bin/env bash
# Kafka 4.4.0 deletes flushed messages if its data disk is full when it starts after a kill.
# With --control the disk is not filled.
# shellcheck source=broker.sh
source "$(dirname "$0")/broker.sh"

start_broker
send 100
kill_broker
show_segment
$control || fill_disk
start_broker
grep -o 'Found invalid offset during recovery.*' "$work/broker.log" || true
show_segment
read_back

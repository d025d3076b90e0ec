#!/usr/bin/env bash
# After a kill, RocketMQ 5.3.3 serves a message that was never synced, and a power cut then takes it.
# With --control the log is synced after the kill. The power is still cut.
: "${ROCKETMQ_VERSION:=5.3.3}"
# shellcheck source=../rocketmq/broker.sh
source "$(dirname "$0")/../rocketmq/broker.sh"

need strace xfs_io
make_disk 512M
start_broker
send 0 2
restart_flush_timer # The stop syncs the topic and its queue, so that only message 3 is at stake.
inject GroupCommitService error=EIO:signal=KILL
{
	if client send orders 3 3 >/dev/null; then acknowledged=true; else acknowledged=false; fi
	end_broker KILL
} 2>/dev/null
sent=$SECONDS
if $acknowledged || ! grep -q 'sync(' "$work/strace.log"; then die "the kill missed the sync of message 3"; fi
echo "killed the broker as it was about to sync message 3, which was not acknowledged"
if $control; then sync "$disk/store/commitlog/00000000000000000000"; fi
start_broker
sleep 2 # Queues are built in the background.
judged="read before the cut"
client read orders >"$work/acknowledged"
echo "a consumer read $(cut -d ' ' -f 2 "$work/acknowledged" | paste -sd ' ')"
kill_broker
cut_power
echo "cut the power $((SECONDS - sent)) s after the first kill"
start_broker
read_back

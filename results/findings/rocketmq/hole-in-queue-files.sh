#!/usr/bin/env bash
# RocketMQ 5.5.1 leaves a hole in a queue, if a power cut finds four of its files unsynced.
# To get that far behind, the thread that syncs the queues is held in a sync, as if that had stalled.
# With --control the thread is not held. The power is still cut.
# shellcheck source=broker.sh
source "$(dirname "$0")/broker.sh"

need strace xfs_io
make_disk 2G
start_broker
sleep 2 # The first flush syncs the checkpoint, and the next such comes a minute later.
if ! $control; then
	inject FlushConsumeQueueService delay_enter=600s
	echo "held the thread that syncs the queues"
fi
began=$SECONDS
send_batches 0 900999 1000 # A queue file has 300,000 entries, so these reach into the fourth.
queue=$disk/store/consumequeue/orders/0
until [[ -s $queue/00000000000018000000 ]]; do
	((SECONDS - began < 300)) || die "the queue did not get a fourth file"
	sleep 0.1
done
kill_broker
sync "$queue" # This commits ext4's journal, as happens anyway every 5 s. It writes no file's data.
cut_power
echo "cut the power $((SECONDS - began)) s after message 0"
start_broker
sleep 2 # Queues are built in the background.
echo "the queue's first file has $(tr -d '\0' <"$queue/00000000000000000000" | wc -c) bytes that are not zero"
client read orders >"$work/served"
if (($(wc -l <"$work/served") < 300000)); then
	echo "reading on from the second file, at offset 300000"
	client read orders 300000 >"$work/rest"
	echo "the first message there is $(head -n 1 "$work/rest" | cut -d ' ' -f 2)"
	cat "$work/rest" >>"$work/served"
fi
judge

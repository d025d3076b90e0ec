#!/usr/bin/env bash
# RocketMQ 5.5.1 empties a batch queue of synced messages, after a power cut that leaves its newest file blank.
# With --control the broker is killed, and the power stays on.
# shellcheck source=broker.sh
source "$(dirname "$0")/broker.sh"

need xfs_io
sed -i 's/=SYNC_FLUSH/=ASYNC_FLUSH/' "$work/broker.conf"
make_disk 1G
start_broker
client create-batch-topic orders
send_batches 0 299999 1 # These just fill the queue's first file.
# The stop syncs them all. After a start, a quiet log is synced at once and then every 10 s.
stop_broker
sync --file-system "$disk"
start_broker
sleep 1
# ASYNC_FLUSH may lose this message, so it is not judged.
client batches orders 300000 300000 1 >/dev/null
sent=$SECONDS
queue=$disk/store/batchconsumequeue/orders/0
until [[ -s $queue/00000000000013800000 ]]; do
	((SECONDS - sent < 10)) || die "the queue did not get a second file"
	sleep 0.1
done
echo "sent message 300000, which begins the queue's second file"
kill_broker
sync "$queue" # This commits ext4's journal, as happens anyway every 5 s. It writes no file's data.
if ! $control; then
	cut_power
	echo "cut the power $((SECONDS - sent)) s after message 300000"
fi
start_broker
read_back
verdict=2
load 1 # Recovery trims the queues only if one of them reaches the end of the log.
stop_broker
start_broker
read_back

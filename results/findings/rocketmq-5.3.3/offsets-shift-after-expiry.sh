#!/usr/bin/env bash
# RocketMQ 5.3.3 moves messages to other offsets, if the power goes soon after it deletes a log file.
# With --control the broker is killed, and the power stays on.
: "${ROCKETMQ_VERSION:=5.3.3}"
# shellcheck source=../rocketmq/broker.sh
source "$(dirname "$0")/../rocketmq/broker.sh"

need xfs_io
make_disk 4G
start_broker
started=$SECONDS
load 1020
# A broker deletes no file in its first minute. As that minute ends it syncs its quiet queues, and then not for another.
while (((SECONDS - started) < 63 || (SECONDS - started) % 60 < 3 || (SECONDS - started) % 60 > 20)); do sleep 0.5; done
send 0 2
sent=$SECONDS
load 8 # The log rolls to its second file.
: >"$work/acknowledged" # Messages 0 to 2 will be deleted with the first file, which is no fault.
send 3 5

# On a disk that is over 85% full, a broker deletes its oldest log file whatever its age.
read -r used free < <(df --block-size 1 --output=used,avail "$disk" | tail -n 1)
fallocate --length $(((used + free) * 87 / 100 - used)) "$disk/filler"
while [[ -e $disk/store/commitlog/00000000000000000000 ]]; do
	((SECONDS - sent < 40)) || die "the broker did not delete its first log file in time"
	sleep 0.2
done
echo "filled the disk to 87%, and the broker deleted its first log file"
sleep 6 # ext4 commits its journal every 5 s.
kill_broker
if ! $control; then
	cut_power
	echo "cut the power $((SECONDS - sent)) s after message 2"
fi
start_broker
sleep 2 # Queues are built in the background.
client read orders 3 >"$work/served"
if [[ ! -s $work/served ]]; then
	client read orders 0 >"$work/moved" 2>/dev/null
	echo "a consumer at offset 3 gets nothing, and one at offset 0 gets $(cut -d ' ' -f 2 "$work/moved" | paste -sd ' ')"
fi
next=$(client send orders 6 6)
echo "message 6 is acknowledged at offset ${next%% *}"
judged="acknowledged from offset 3 on:"
judge

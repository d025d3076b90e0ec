#!/usr/bin/env bash
# raft-wal 0.4.1 deletes acknowledged entries after a kill inside a rotation, a restart and a power cut.
# With --control wal-meta.db is synced after the kill. The power is still cut.
# shellcheck source=../lab.sh
source "$(dirname "$0")/../lab.sh"

need go strace xfs_io
go build -C "$(dirname "$0")/../../../peers/raftwal" -buildvcs=false -o "$work/program" ./unsyncedrotation
make_disk 512M
log=$disk/log
mkdir "$log"
sync "$disk"
program=(nsenter --net="$work/net" "$work/program" "$log")
segments() { echo "$1: $(cd "$log" && echo *.wal)"; }

# Entry 64 fills the segment, and the append after it waits for the rotation. bbolt syncs twice in
# a commit: after its data pages, and after the page that points to them. The kill takes the second's place.
# strace counts for each thread, so it misses if Go moves the commit to another. The script then starts over.
for ((attempt = 1; ; attempt++)); do
	rm -f "$log"/*
	"${program[@]}" append 63 >"$work/acknowledged"
	status=0
	{
		strace -f -o "$work/trace" -P "$log/wal-meta.db" -e trace=fdatasync -e inject=fdatasync:error=EIO:signal=KILL:when=2 \
			"${program[@]}" append 2 >>"$work/acknowledged" || status=$?
	} 2>"$work/errors"
	((status != 128 + 9)) || break
	((status == 0 && attempt < 10)) || die "the kill missed the rotation. $(cat "$work/errors")"
done
echo "stored a segment's worth of entries, of 1 MiB each"
echo "killed the program as it was about to sync the rotation's commit"
if $control; then sync "$log/wal-meta.db"; fi

"${program[@]}" append 3 >"$work/later"
cat "$work/later" >>"$work/acknowledged"
echo "opened the log, stored entries $(cut -d ' ' -f 1 "$work/later" | paste -sd ' '), and closed it"
cut_power
segments "after the power cut"
"${program[@]}" read >"$work/served"
segments "after Open"
judge

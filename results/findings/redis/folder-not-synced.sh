#!/usr/bin/env bash
# Redis 8.8.0 acknowledges writes without syncing the folder in which it made appendonlydir.
# POSIX lets a power cut lose that name. ext4 and XFS do not, so the script removes it by hand.
# With --control the script syncs the folder. It exits 0 if the write is served, 1 if not, and 2 if
# it could not tell. Needs strace.
case $* in
'') control=false ;;
--control) control=true ;;
*) echo "the only option is --control, which leaves the fault out" >&2 && exit 2 ;;
esac
# shellcheck source=server.sh
source "$(dirname "$0")/server.sh"
trap 'exit 2' ERR
hash strace redis-server redis-cli

folder=$(pwd -P)
trace=(-f -y -z -qq -A -o trace -e signal=none -e 'trace=/^mkdir,fsync,fdatasync,sync,syncfs')
under=(strace -D "${trace[@]}")
start
under=()
answer=$(ask SET order paid)
[[ $answer == OK ]]
echo "SET order paid: $answer"
kill -KILL "$server"
wait "$server" 2>/dev/null || true
server=
if $control; then strace "${trace[@]}" sync "$folder"; fi

echo "== Every folder made and every sync, up to a kill"
sed -E "s/^[0-9]+ +//; s/ += 0$//; s|[0-9]+<$folder|<.|" trace | tee calls
grep -q 'mkdir.*appendonlydir' calls
if sed -n '/mkdir.*appendonlydir/,$p' calls | grep -E 'sync\(<\.>\)|^sync' >/dev/null; then
	echo "== The folder that holds appendonlydir was synced, so the name stays"
else
	echo "== The folder that holds appendonlydir was not synced, so the script removes the name"
	rm -r appendonlydir
fi
start
answer=$(ask GET order)
echo "GET order: ${answer:-(nil)}"
[[ $answer == paid ]] || exit 1

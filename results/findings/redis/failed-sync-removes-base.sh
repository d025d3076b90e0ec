#!/usr/bin/env bash
# If one sync of its folder fails as a rewrite ends, Redis 8.8.0 removes a file that it needs to start.
# Needs strace.
# shellcheck source=server.sh
source "$(dirname "$0")/server.sh"

start
echo "SET order paid: $(ask SET order paid)"
stop

echo "== A rewrite, whose last sync of the folder gets EIO"
# The server syncs the folder as it starts, as the rewrite begins, and as it ends.
under=(strace -D -o /dev/null -P "$(pwd -P)/appendonlydir" -e inject=fdatasync:error=EIO:when=3)
start
under=()
ask BGREWRITEAOF
while [[ $(ask INFO persistence) == *aof_rewrite_in_progress:1* ]]; do sleep 0.05; done
grep -o 'Fail to fsync.*' log
echo "SET order shipped: $(ask SET order shipped)"

echo "== A kill, and a restart"
kill -KILL "$server"
wait "$server" 2>/dev/null || true
start
echo "the manifest's base: $(awk '/type b/ { print $2 }' appendonlydir/*.manifest)"
echo "in the folder: $(cd appendonlydir && echo *)"

#!/usr/bin/env bash
# After a power cut inside a MULTI, the remedy that Redis 8.8.0 names makes it lose later writes.
# With --control the file is mended by redis-check-aof instead.
[[ $# == 0 || $* == --control ]] || { echo "usage: $0 [--control]" >&2 && exit 2; }
# shellcheck source=server.sh
source "$(dirname "$0")/server.sh"

show() { echo "orders: $(ask LRANGE orders 0 -1 | xargs)"; }

echo "== One write, and a transaction whose second page does not reach the disk"
start
ask RPUSH orders first >/dev/null
item=$(printf 'x%.0s' {1..3000})
printf '%s\n' MULTI "RPUSH orders $item" "RPUSH orders $item" EXEC | ask >/dev/null
stop
lose_second_page
start

echo "== The remedy"
remedy=(--aof-load-corrupt-tail-max-size 4096)
if (($#)); then
	remedy=()
	redis-check-aof --fix appendonlydir/appendonly.aof.manifest <<<y | tail -n 1
fi
start "${remedy[@]}"
show
echo "RPUSH orders second: acknowledged, length $(ask RPUSH orders second)"

echo "== A clean restart"
stop
start "${remedy[@]}"
show

# shellcheck shell=bash
# Runs the redis-server on PATH in a temporary folder, for the reproductions beside this file.
# It listens only on a Unix socket in that folder.
set -euo pipefail

work=$(mktemp -d)
server=
under=() # A program to run the server under, with its arguments.
trap '[[ -z $server ]] || { kill -KILL "$server" && wait "$server"; } 2>/dev/null || true; rm -rf "$work"' EXIT
cd "$work"

ask() { redis-cli -s socket "$@"; }

# Starts the server, with any further settings, and prints its warnings.
start() {
	${under[@]+"${under[@]}"} redis-server --port 0 --unixsocket socket --appendonly yes --appendfsync always "$@" >log &
	server=$!
	until [[ $(ask PING 2>/dev/null) == PONG ]]; do
		kill -0 "$server" 2>/dev/null || { server= && echo "the server did not start" && break; }
		sleep 0.05
	done
	sed -n '/WARNING/d; s/^[^#]* # /log: /p' log | tr -s ' '
}

stop() { ask SHUTDOWN && wait "$server" && server=; }

# Leaves the file as a power cut before the last write's fsync can: it has its new length,
# but only its first page reached the disk, and the rest reads as zeros.
lose_second_page() {
	local file=appendonlydir/appendonly.aof.1.incr.aof length
	length=$(wc -c <$file)
	truncate -s 4096 $file
	truncate -s "$length" $file
}

#!/usr/bin/env bash
# After a power cut inside a large write, Redis 8.8.0 serves a value that nobody sent.
# shellcheck source=server.sh
source "$(dirname "$0")/server.sh"

start
echo "SET order paid: $(ask SET order paid)"
ask SET order "$(printf 'x%.0s' {1..6000})" >/dev/null
stop
lose_second_page
start
ask GET order >value
echo "GET order: $(tr -cd x <value | wc -c) times x, and $(tr -cd '\0' <value | wc -c) zero bytes"
redis-check-aof appendonlydir/appendonly.aof.manifest | tail -n 3 || true

#!/usr/bin/env bash
# After a kill, Kafka 4.4.0 drops a flushed message whose body is damaged, and all later ones.
# With --control nothing is damaged.
# shellcheck source=broker.sh
source "$(dirname "$0")/broker.sh"

start_broker
send 100
kill_broker
$control || damage "$segment" message-10
start_broker
read_back

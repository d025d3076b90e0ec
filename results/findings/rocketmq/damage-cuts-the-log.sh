#!/usr/bin/env bash
# RocketMQ 5.5.1 drops a synced message whose body is damaged, and all later ones.
# With --control nothing is damaged.
# shellcheck source=broker.sh
source "$(dirname "$0")/broker.sh"

make_disk 512M
start_broker
send 0 99
kill_broker
$control || damage "$disk/store/commitlog/00000000000000000000" message-10
start_broker
read_back

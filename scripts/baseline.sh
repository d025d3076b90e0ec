#!/bin/sh
# Measures the named parts again, and rewrites README.md, chart.svg and replays/ in results/.
# A part that is left out keeps its last measurement.
set -eu
work=results/local/baseline
speeds=results/local/peers
mkdir -p "$work"

crash() {
	# The stores and options are those of bench.mk, or no verdict would match a speed.
	# The peers have real faults, so a violation is a result like any other.
	bin/crashtest run --store refstore --store rocketmq --store rocketmq-defaults=rocketmq --store kafka \
		--store jetstream --store pebble --store wal --opt rocketmq.putConsumeQueueDataByFileChannel=false \
		--faults kill,power,io,damage --duration 6m "$@" || [ $? -ne 2 ]
}

page() {
	cat >"$work/targets.md" <<-END
		\`rocketmq\` is set for speed, and \`rocketmq-defaults\` is RocketMQ as it comes. Each writer waits for one answer before it sends again,
		which costs JetStream a round trip for each message; the workload \`pipelined\` lifts that.
		[Method](#method) says which runs never settled, so that their rates may not last.

		[The findings](findings/README.md) trace the peers' faults to their causes, and say what each needs at the store's default sizes. Dropping a
		damaged message is [by design](findings/README.md#damaged-messages) in RocketMQ, Kafka and Pebble. A violation that is listed below and not there has not been traced.

		## refstore's speed targets

		From \`make bench-peers\` at commit \`$(cat "$work/commit")\`. A burst is the median of six runs of 5 s, whose data may never have to
		leave memory, and ± is the 95% interval. [Where the time goes](../docs/refstore-speed.md#what-limits-it) explains the misses.

	END
	go run ./internal/tools/targets -markdown "$speeds" >>"$work/targets.md"
	go run ./internal/tools/baseline -out "$work/page" -append "$work/targets.md" \
		"$speeds/sustained" "$speeds/power" "$work/kill" "$work/power"
	# The replay files of the last baseline go, since the new page does not list them.
	rm -f results/replays/*.json
	cp "$work/page/README.md" "$work/page/chart.svg" results
	mkdir -p results/replays
	# Their stacks name source files by where they lay on this machine.
	for file in "$work"/page/replays/*.json; do
		sed -e "s|$(go env GOMODCACHE)/||g" -e "s|$(go env GOROOT)/src/||g" -e "s|$PWD/||g" "$file" >"results/replays/${file##*/}"
	done
	rm -r "$work/page"
}

for part; do
	case $part in
	speed)
		git describe --always --dirty >"$work/commit"
		make bench-peers
		;;
	crash)
		crash --promise kill --out "$work/kill"
		crash --promise power --opt rocketmq.writeWithoutMmap=true --out "$work/power"
		;;
	page) page ;;
	*)
		echo "$0: \"$part\" is none of speed, crash and page" >&2
		exit 2
		;;
	esac
done

#!/bin/sh
# Measures the named parts again, and rewrites results/README.md and results/chart.svg.
# A part that is left out keeps its last measurement.
set -eu
work=results/local/baseline
mkdir -p "$work"

# section NAME TITLE PATTERN COMMAND... saves the command, and its output from the first line that matches.
section() {
	name=$1 title=$2 pattern=$3
	shift 3
	"$@" >"$work/$name.log"
	{
		printf '## %s\n\n```\n$ %s\n' "$title" "$*"
		sed -n "/$pattern/,\$p" "$work/$name.log" | grep -v -e '^PASS' -e '^ok ' -e '^make'
		printf '```\n'
	} >"$work/$name.md"
	cat "$work/$name.md"
}

for part; do
	case $part in
	speed)
		section targets "refstore's speed targets" '^ *figure ' make bench-peers
		;;
	library)
		section library "refstore as a library: allocations, and CPU time when idle" '^Benchmark' \
			go test ./refstore -run NONE -bench .
		;;
	crash)
		# The peers have real faults, so a violation is a result like any other.
		# The stores and options are those of bench.mk, or no verdict would match a speed.
		flags='--store refstore --store rocketmq --store rocketmq-defaults=rocketmq --store kafka --store jetstream --store pebble --store wal'
		flags="$flags --opt rocketmq.putConsumeQueueDataByFileChannel=false --faults kill,power,io,damage --duration 6m"
		bin/crashtest run $flags --promise kill --out "$work/kill" || [ $? -ne 2 ]
		bin/crashtest run $flags --promise power --opt rocketmq.writeWithoutMmap=true --out "$work/power" || [ $? -ne 2 ]
		;;
	mutants)
		make mutants SEEDS=1,2,3
		printf '## Planted bugs\n\nFrom `make mutants SEEDS=1,2,3`; see [the method](../docs/planted-bugs.md).\n\n' |
			cat - results/local/mutants.md >"$work/mutants.md"
		;;
	states)
		section states "Crash states a second, against folders with no store" '^Benchmark' \
			go test ./internal/crash -run NONE -bench States -benchtime 1x
		;;
	verify)
		section verify "verify, against reading and checksumming the same 10 GiB (the peak memory includes writing them)" '^Benchmark' \
			go test ./internal/rocketmq/verify -run NONE -bench Verify -benchtime 3x -store-mib 10240 -queues 10000
		;;
	page) ;;
	*)
		echo "$0: \"$part\" is none of speed, library, crash, mutants, states, verify and page" >&2
		exit 2
		;;
	esac
done

case " $* " in *" page "*)
	go run ./internal/tools/baseline -out results \
		-append "$work/targets.md" -append "$work/library.md" \
		-append "$work/mutants.md" -append "$work/states.md" -append "$work/verify.md" \
		results/local/peers/kill results/local/peers/power "$work/kill" "$work/power"
	;;
esac

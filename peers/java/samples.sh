#!/bin/sh
# Usage: samples.sh BIN OUT
# Has RocketMQ write the small folders that the tests read, and packs each as OUT/KIND-RELEASE.tar.gz.
# An archive holds store/, as RocketMQ left it, and expected.jsonl, which is what the same release
# serves from a copy. It needs GNU tar.
set -eu

bin=$(cd "$1" && pwd)
out=$(cd "$2" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export COMMITLAB_UNTIMED=1

# pack NAME DRIVER
pack() {
	cp -a --sparse=always store copy
	"$2" serve-folder copy >served
	tail -n +2 served >expected.jsonl # the first line names the folder
	tar --create --sparse --sort=name --owner=0 --group=0 --numeric-owner --file packed store expected.jsonl
	gzip -9 --no-name <packed >"$out/$1.tar.gz"
	rm -r store copy
}

for kind in plain every-kind record-crc ext-lmq expired killed truncated; do
	"$bin/commitlab-driver-rocketmq" write-sample $kind store
	pack $kind-5.5.1 "$bin/commitlab-driver-rocketmq"
done
for kind in batch stale-entries; do
	"$bin/commitlab-driver-rocketmq-5.3.3" write-sample $kind store
	pack $kind-5.3.3 "$bin/commitlab-driver-rocketmq-5.3.3"
done
"${JAVA_HOME:+$JAVA_HOME/bin/}java" -Xmx512m -jar "$bin/java/broker.jar" write-sample store
pack broker-5.3.3 "$bin/commitlab-driver-rocketmq-5.3.3"

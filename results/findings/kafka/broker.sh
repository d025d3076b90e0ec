# shellcheck shell=bash
# One whole Kafka 4.4.0 node, as broker and controller, with its data on $disk. It is sourced, not run.
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=../lab.sh
source "$here/../lab.sh"

fetch org.apache.kafka:kafka_2.13:4.4.0 org.slf4j:slf4j-simple:1.7.36
compile "$here/Client.java"
make_disk 64M

cat >"$work/server.properties" <<END
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:9093
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:9092,CONTROLLER://127.0.0.1:9093
log.dirs=$disk/data
metadata.log.dir=$work/metadata
END
"${jvm[@]}" kafka.tools.StorageTool format --config "$work/server.properties" \
	--cluster-id AAAAAAAAAAAAAAAAAAAAAg >"$work/broker.log" 2>&1

start_broker() { launch_broker 'Kafka Server started' kafka.Kafka "$work/server.properties"; }

client() { "${jvm[@]}" -Dorg.slf4j.simpleLogger.defaultLogLevel=error Client "$@"; }

send() {
	client send "$1" >>"$work/acknowledged"
	echo "sent $1 messages"
}

read_back() {
	client read >"$work/served"
	judge
}

show_segment() { stat --format 'the segment has %s bytes' "$segment"; }
segment=$disk/data/orders-0/00000000000000000000.log

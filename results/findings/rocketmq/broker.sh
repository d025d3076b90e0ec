# shellcheck shell=bash
# One whole RocketMQ broker under SYNC_FLUSH, with its store on $disk. It is sourced, not run.
# ROCKETMQ_VERSION names the release. Scripts add their own settings to broker.conf.
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=../lab.sh
source "$here/../lab.sh"

fetch "org.apache.rocketmq:rocketmq-broker:${ROCKETMQ_VERSION:-5.5.1}"
compile "$here/Client.java" "$here/NoReplication.java"
mkdir -p "$work/classes/META-INF/service"
echo NoReplication >"$work/classes/META-INF/service/org.apache.rocketmq.store.ha.HAService"

cat >"$work/broker.conf" <<END
flushDiskType=SYNC_FLUSH
storePathRootDir=$disk/store
bindAddress=127.0.0.1
brokerIP1=127.0.0.1
brokerIP2=127.0.0.1
END
unset NAMESRV_ADDR

start_broker() {
	launch_broker 'boot success' "-Drocketmq.home.dir=$work" \
		--add-opens=java.base/{java.nio,jdk.internal.ref,sun.nio.ch}=ALL-UNNAMED \
		org.apache.rocketmq.broker.BrokerStartup -c "$work/broker.conf"
}

# A quiet queue is synced a second after the start, and then once a minute. This begins such a minute.
restart_flush_timer() {
	stop_broker
	start_broker
	sleep 2
}

echo '<configuration><root level="OFF"/></configuration>' >"$work/no-logging.xml"
client() { "${jvm[@]}" "-Drmq.logback.configurationFile=$work/no-logging.xml" Client "$@"; }

# send FIRST LAST sends the messages with these numbers to the topic "orders", which is the one judged.
send() {
	client send orders "$1" "$2" >>"$work/acknowledged"
	echo "sent messages $1 to $2"
}

# send_batches FIRST LAST SIZE does the same in batches of SIZE messages.
send_batches() {
	client batches orders "$@" >>"$work/acknowledged"
	echo "sent messages $1 to $2, in batches of $3"
}

# load MIB sends that many messages of 1 MiB to another topic.
load() {
	client load other "$1"
	echo "sent $1 MiB to another topic"
}

read_back() {
	sleep 2 # Queues are built in the background.
	client read orders >"$work/served"
	judge
}

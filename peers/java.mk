MVN ?= mvn

JAVA_PEERS := rocketmq rocketmq-5.3.3 kafka
JAVA_JARS := $(JAVA_PEERS:%=bin/java/%.jar)
# Folders are listed too, so that removing a source file counts as a change.
JAVA_SOURCES := $(wildcard peers/java/pom.xml peers/java/*/pom.xml) $(shell find $(wildcard peers/java/*/src))
BROKER_JAR := bin/java/broker.jar
PROTOCOL_JAR := bin/java/commitlab-protocol.jar
JAVA_BUILT := peers/java/target/built

.PHONY: java-peers
.DELETE_ON_ERROR:

java-peers: $(JAVA_JARS) $(JAVA_PEERS:%=bin/commitlab-driver-%)

$(JAVA_BUILT): $(JAVA_SOURCES)
	$(MVN) --batch-mode --quiet --file peers/java/pom.xml clean package
	mkdir -p $(@D) && touch $@

# A file is replaced and not overwritten, since a running driver has it mapped.
$(JAVA_JARS): bin/java/%.jar: $(JAVA_BUILT)
	mkdir -p $(@D) && rm -f $@ && install -m 644 peers/java/$*/target/driver.jar $@

$(JAVA_PEERS:%=bin/commitlab-driver-%): bin/commitlab-driver-%: bin/java/%.jar peers/java/launcher.sh peers/java/rehearse.sh
	install -m 755 peers/java/launcher.sh $@
	peers/java/rehearse.sh bin $*

# The library for drivers written elsewhere: in the local Maven repository, and as one jar for javac.
.PHONY: java-protocol
java-protocol:
	$(MVN) --batch-mode --quiet --file peers/java/protocol/pom.xml clean install
	mkdir -p bin/java && rm -f $(PROTOCOL_JAR) && install -m 644 peers/java/protocol/target/protocol-1-all.jar $(PROTOCOL_JAR)

$(BROKER_JAR): $(JAVA_SOURCES)
	$(MVN) --batch-mode --quiet --file peers/java/pom.xml --activate-profiles broker --projects broker --also-make clean package
	mkdir -p $(@D) && rm -f $@ && install -m 644 peers/java/broker/target/driver.jar $@

# Starts a whole RocketMQ broker on damaged folders, to bear out what verify says of each.
# It needs Linux. The cases about files' owners need root, and are skipped without it.
.PHONY: broker-start
broker-start: $(BROKER_JAR)
	COMMITLAB_BROKER="$$PWD/$(BROKER_JAR)" $(GO) test ./internal/tests/compat -run '^TestBroker' -count 1 -v

# The folders are committed, so that tests need no Java. Their timestamps differ on each run.
.PHONY: rocketmq-samples
rocketmq-samples: java-peers $(BROKER_JAR)
	mkdir -p internal/rocketmq/fixture/testdata
	peers/java/samples.sh bin internal/rocketmq/fixture/testdata

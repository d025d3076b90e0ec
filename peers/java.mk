MVN ?= mvn

JAVA_PEERS := rocketmq rocketmq-5.3.3 kafka
JAVA_JARS := $(JAVA_PEERS:%=bin/java/%.jar)
# Folders are listed too, so that removing a source file counts as a change.
JAVA_SOURCES := $(wildcard peers/java/pom.xml peers/java/*/pom.xml) $(shell find $(wildcard peers/java/*/src))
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

# The folders are committed, so that tests need no Java. Their timestamps differ on each run.
.PHONY: rocketmq-samples
rocketmq-samples: java-peers
	mkdir -p internal/rocketmq/fixture/testdata
	peers/java/samples.sh bin internal/rocketmq/fixture/testdata

.PHONY: bench bench-check bench-formats bench-peers

# refstore beside raw, under both promises.
bench: build
	bin/bench run --store refstore --store raw --workload max-1k --promise kill --promise power \
		--duration 1s --runs 3 --out results/local/bench
	@bin/bench report results/local/bench

# The instrument's accuracy. It is timed, so it needs a quiet machine.
bench-check:
	COMMITLAB_TIMED=1 $(GO) test ./cmd/bench -run '^TestTimed' -count 1 -v

# Java's HdrHistogram reads our logs. It needs Java and Maven.
bench-formats:
	mvn -q dependency:copy -Dartifact=org.hdrhistogram:HdrHistogram:2.2.2 -DoutputDirectory=bin/test
	COMMITLAB_HDRHISTOGRAM_JAR=$(CURDIR)/bin/test/HdrHistogram-2.2.2.jar $(GO) test ./internal/bench/latency -run Java -count 1 -v

# refstore's speed targets. Parts that are left out keep their last results.
# All but the part sustained are bursts: their data may never have to leave the page cache.
PEERS_PARTS     ?= sustained power kill sync-1 steady open verify
PEERS_STORES    ?= refstore raw rocketmq rocketmq-defaults=rocketmq kafka jetstream pebble wal
PEERS_DURATION  ?= 5s
PEERS_RUNS      ?= 6
PEERS_MAX_BYTES ?= 20GiB
PEERS_OUT       ?= results/local/peers
PEERS_FLAGS     ?=

# The targets are set against RocketMQ at its fastest. The tables also have it as it comes.
peers-tuned = --opt rocketmq.putConsumeQueueDataByFileChannel=false
peers-run = bin/bench run --count-syncs=false --max-bytes $(PEERS_MAX_BYTES) --out $(PEERS_OUT)/$(part) $(PEERS_FLAGS)
peers-burst = --runs $(PEERS_RUNS) --duration $(PEERS_DURATION) --warmup 2s
peers-all = $(PEERS_STORES:%=--store %) $(if $(filter rocketmq,$(PEERS_STORES)),$(peers-tuned))

peers-three = --store refstore --store raw --store rocketmq $(peers-tuned)
# With no batches to spoil, this is RocketMQ's fastest way to keep the promise power.
peers-synced = --opt rocketmq.writeWithoutMmap=true

# Every store runs the two loads of the published table. The other parts have only what a target names.
peers-sustained = $(peers-run) $(peers-all) --workload sustained --runs 3
peers-power = $(peers-run) $(peers-all) $(peers-burst) --workload sync-64 $(if $(filter rocketmq,$(PEERS_STORES)),$(peers-synced))
peers-kill = $(peers-run) $(peers-three) $(peers-burst) --workload max-1k --workload max-100b --workload queues-10k
peers-sync-1 = $(peers-run) $(peers-three) $(peers-synced) $(peers-burst) --workload sync-1
peers-steady = $(peers-run) --store refstore --store raw $(peers-burst) --workload steady --rate 100k
peers-open = $(peers-run) --store refstore --store rocketmq $(peers-tuned) --runs $(PEERS_RUNS) --workload reopen --sweep queues=10000
peers-verify = mkdir -p $(PEERS_OUT)/verify && $(GO) test ./internal/rocketmq/verify -run NONE -bench 'Verify$$' -timeout 0 \
	-benchtime 3x -store-mib 10240 -queues 10000 >$(PEERS_OUT)/verify/result.txt

# A part that fails does not stop the others, but fails the target.
bench-peers: peers
	@failed=0; trap 'exit 130' INT TERM; \
	$(foreach part,$(PEERS_PARTS),rm -f $(PEERS_OUT)/$(part)/result.json; $(peers-$(part)) || failed=1;) \
	echo; $(GO) run ./internal/tools/targets $(PEERS_OUT) && exit $$failed

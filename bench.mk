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
# Runs are brief because a virtual machine's host may take free memory back every 2 s, which stalls any store.
PEERS_PARTS     ?= kill power steady open history
PEERS_STORES    ?= refstore raw rocketmq rocketmq-defaults=rocketmq kafka jetstream pebble wal
PEERS_KILL      ?= max-1k max-100b queues-10k
PEERS_POWER     ?= sync-1 sync-64
PEERS_DURATION  ?= 1s
PEERS_STEADY    ?= 1500ms
PEERS_RUNS      ?= 6
PEERS_OUT       ?= results/local/peers
PEERS_FLAGS     ?=

peers-run = bin/bench run --runs $(PEERS_RUNS) --count-syncs=false $(PEERS_FLAGS)
# The targets are set against RocketMQ at its fastest. The tables also have it as it comes.
peers-tuned = --opt rocketmq.putConsumeQueueDataByFileChannel=false
peers-pair = --store refstore --store rocketmq $(peers-tuned)

peers-table = $(peers-run) $(PEERS_STORES:%=--store %) $(if $(filter rocketmq,$(PEERS_STORES)),$(peers-tuned)) --duration $(PEERS_DURATION) --warmup 2s
peers-paced = $(peers-run) --workload steady --duration $(PEERS_STEADY) --warmup 2s
peers-kill = $(peers-table) $(PEERS_KILL:%=--workload %)
# With no batches to spoil, this is RocketMQ's fastest way to keep the promise.
peers-power = $(peers-table) $(PEERS_POWER:%=--workload %) $(if $(filter rocketmq,$(PEERS_STORES)),--opt rocketmq.writeWithoutMmap=true)
peers-steady = $(peers-paced) --store rocketmq $(peers-tuned) --rate 0 --runs 1 --out $(PEERS_OUT)/search && \
	rate=$$($(GO) run ./internal/tools/targets -half-rate $(PEERS_OUT)/search) && \
	$(peers-paced) $(peers-pair) --rate $$rate
peers-open = $(peers-run) $(peers-pair) --workload reopen --sweep queues=10000
peers-history = $(peers-run) --store refstore --workload reopen --sweep history=128MiB,1280MiB

# A part that fails does not stop the others, but fails the target.
bench-peers: peers
	@failed=0; trap 'exit 130' INT TERM; \
	$(foreach part,$(PEERS_PARTS),rm -f $(PEERS_OUT)/$(part)/result.json; $(peers-$(part)) --out $(PEERS_OUT)/$(part) || failed=1;) \
	echo; $(GO) run ./internal/tools/targets $(PEERS_OUT) && exit $$failed

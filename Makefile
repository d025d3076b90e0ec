GO ?= go
export CGO_ENABLED ?= 0

# .ci/run takes the same versions from conda-forge where it can.
GOLANGCI_LINT := v2.12.2
ACTIONLINT := v1.7.12
APIDIFF := v0.0.0-20261211212107-2c960c75c82f
TOOLS := bin/tools
MODULES := . internal/tests/browser $(patsubst %/go.mod,%,$(wildcard peers/*/go.mod results/findings/*/go.mod))

# Fresh results go here; git ignores it.
LOCAL := results/local

.DEFAULT_GOAL := build
.PHONY: build peers test test-browser race crash property mutants mutants-quick vet lint apidiff dist clean

build:
	$(GO) build -o bin/ ./cmd/...

-include peers/go.mk peers/java.mk

peers: build go-peers
	@if command -v java >/dev/null && command -v mvn >/dev/null; then $(MAKE) --no-print-directory java-peers; \
	else echo "Skipped rocketmq, rocketmq-5.3.3 and kafka: they need Java 17 and Maven."; fi

test:
	$(GO) test ./...

# The HTML report in Chromium. It is skipped if there is none.
test-browser:
	$(GO) test -C internal/tests/browser ./...

# The race detector needs a C compiler, and makes tests ten times slower. So this takes the packages whose
# goroutines share data, and of the campaigns one that holds and one that finds a bug. RACE=./... takes all.
# By default each process would sleep a second as it exits, and the tests start thousands.
RACE ?= ./refstore/... ./store/... ./faults/supervisor ./internal/driver ./internal/bench/... ./cmd/bench
race: export CGO_ENABLED = 1
race: export GORACE = atexit_sleep_ms=0
race:
	$(GO) test -race -short $(RACE)
	$(GO) test -race -short ./internal/crash ./internal/rocketmq/verify -run 'DefaultMix|AWeakSetting|GoldenFolders'

CRASH_DURATION ?= 20s
crash: build
	bin/crashtest run --duration $(CRASH_DURATION) --out $(LOCAL)/crash-linux
	bin/crashtest run --duration $(CRASH_DURATION) --out $(LOCAL)/crash-posix --disk posix
	bin/crashtest run --duration $(CRASH_DURATION) --out $(LOCAL)/crash-damage --faults damage

# SEED=0 picks a fresh seed, which the run prints.
PROPERTY_DURATION ?= 3m
SEED ?= 0
property:
	$(GO) test ./property -count=1 -v -timeout 0 -run TestRefstore -long $(PROPERTY_DURATION) -seed $(SEED)

SEEDS ?= 1
mutants:
	mkdir -p $(LOCAL)
	$(GO) run ./internal/tools/mutants --seeds $(SEEDS) --markdown $(LOCAL)/mutants.md

# No campaign catches every blind bug, so this fails only on a fall well below the usual score.
.PHONY: mutants-blind
mutants-blind:
	mkdir -p $(LOCAL)
	for set in $(notdir $(wildcard internal/tools/mutants/sets/*)); do \
		$(GO) run ./internal/tools/mutants --set $$set --misses 10 --markdown $(LOCAL)/mutants-$$set.md || exit; done

# Between them, these bugs exercise every fault class, both promises and both models.
mutants-quick:
	$(GO) run ./internal/tools/mutants --bugs 1,2,3,10,14,15,19,21,24 --control 8s --limit 2m

vet:
	for module in $(MODULES); do $(GO) vet -C $$module ./... || exit; done
	GOOS=darwin GOARCH=arm64 $(GO) vet ./...

lint: vet $(TOOLS)/golangci-lint-$(GOLANGCI_LINT) $(TOOLS)/actionlint-$(ACTIONLINT)
	for module in $(MODULES); do (root=$$PWD && cd $$module && "$$root/$(TOOLS)/golangci-lint-$(GOLANGCI_LINT)" run ./...) || exit; done
	$(TOOLS)/actionlint-$(ACTIONLINT) .github/workflows/*.yml

# The release whose exported API must keep working.
RELEASED := d14cdfec69a8a9f5e63e34ef705f26d23dfa2872
apidiff: $(TOOLS)/apidiff-$(APIDIFF)
	GO='$(GO)' sh scripts/apidiff.sh $< $(RELEASED)

$(TOOLS)/apidiff-%:
	GOBIN="$$PWD/$(TOOLS)" $(GO) install golang.org/x/exp/cmd/apidiff@$*
	mv $(TOOLS)/apidiff $@

$(TOOLS)/golangci-lint-%:
	GOBIN="$$PWD/$(TOOLS)" $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*
	mv $(TOOLS)/golangci-lint $@

$(TOOLS)/actionlint-%:
	GOBIN="$$PWD/$(TOOLS)" $(GO) install github.com/rhysd/actionlint/cmd/actionlint@$*
	mv $(TOOLS)/actionlint $@

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	GO='$(GO)' sh scripts/dist.sh '$(VERSION)' $(PLATFORMS)

clean:
	rm -rf bin dist

include bench.mk

# The published results. It needs Java, a quiet machine, 60 GiB of disk and about an hour.
.PHONY: baseline
BASELINE_PARTS ?= speed crash page
baseline: peers
	sh scripts/baseline.sh $(BASELINE_PARTS)

# Real ext4 and XFS against the linux model. It needs root, FUSE, e2fsprogs and xfsprogs.
.PHONY: model-check
KERNEL_CUTS ?= 1000
KERNEL_SEED ?= 1
PROGRAMS ?= 5000
model-check:
	COMMITLAB_PROGRAMS=$(PROGRAMS) $(GO) test ./faults/supervisor -run '^TestGenerated' -count 1 -timeout 0 -v
	COMMITLAB_KERNEL_CUTS=$(KERNEL_CUTS) COMMITLAB_KERNEL_SEED=$(KERNEL_SEED) \
		$(GO) test ./faults/disk -run '^TestTheModel' -count 1 -timeout 0 -v

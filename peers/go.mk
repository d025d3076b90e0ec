# A peer's folder is its name without hyphens.
GO_PEERS := jetstream pebble raft-wal redis wal

.PHONY: go-peers $(GO_PEERS:%=peer-%)

go-peers: $(GO_PEERS:%=peer-%)

$(GO_PEERS:%=peer-%): peer-%:
	$(GO) build -C peers/$(subst -,,$*) -o ../../bin/commitlab-driver-$* .

.PHONY: test-go-peers
test-go-peers:
	for peer in $(subst -,,$(GO_PEERS)); do $(GO) test -C peers/$$peer ./... || exit; done

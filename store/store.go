// Package store is the contract that a message store meets to be benchmarked
// and crashed. Implement [Store], describe it in a [Driver], and call [Serve]
// from a main function.
package store

import (
	"context"

	"example.com/commitlab/store/protocol"
)

// Message is what a queue holds at one offset. Tag and Key are UTF-8, and empty
// when absent.
type Message struct {
	Body, Tag, Key []byte
}

// Store is an open store. Queues are numbered from 0 through all of
// [Config.Topics] in order, and each queue's offsets start at 0. Append, Read
// and Bounds may overlap with each other, on one queue too. No other call overlaps
// with any, unless the store claims [Overlap].
type Store interface {
	// Append stores the messages at consecutive offsets and returns the first.
	// A nil error acknowledges them under the store's promise. The messages'
	// memory is reused once Append returns.
	Append(queue int, messages []Message) (first int64, err error)

	// Read visits consecutive messages starting at from: at least one if from
	// is within the queue's bounds, none if it is at their end, and otherwise as
	// many as is convenient. A message need only be valid during its visit. Only
	// a store that claims [Gaps] may skip an offset.
	Read(queue int, from int64, visit func(offset int64, message Message)) error

	// Bounds returns the lowest readable offset, and the one after the highest.
	// For an empty queue both are the next offset that it will give.
	Bounds(queue int) (low, end int64, err error)

	// Sync makes every acknowledged message survive power loss.
	Sync() error

	// Close shuts the store down cleanly.
	Close() error
}

// Dispatcher is a [Store] whose messages become readable some time after Append
// returns.
type Dispatcher interface {
	// Quiesce returns once every acknowledged message is readable.
	Quiesce() error

	// Wait returns once the message at offset is readable, or with an error
	// when ctx ends.
	Wait(ctx context.Context, queue int, offset int64) error
}

// Expirer is a [Store] that can drop old messages.
type Expirer interface {
	// Expire drops as many messages as it can below before[queue], and none at
	// or above it.
	Expire(before []int64) error
}

// Truncater is a [Store] that can cut a queue's tail, as it must to claim [Truncate].
type Truncater interface {
	// Truncate makes end, which is within the queue's bounds, its next offset.
	// Once it returns nil the cut survives power loss, under every promise: the
	// messages that were cut never return, and their offsets are given again. It
	// need not sync anything else. A crash or an error inside it may leave any
	// end between the new and the old. No call overlaps with it.
	Truncate(queue int, end int64) error
}

// Pipeliner is a [Store] that takes an append while the writer's earlier ones await their
// answers, as it must to claim [Pipelining].
type Pipeliner interface {
	// StartAppend begins an Append, and returns a function that waits for its outcome.
	// Appends that one goroutine starts on a queue are stored in that order. The
	// messages' memory is reused once StartAppend returns. Another goroutine calls
	// each wait once, in the order in which the appends began.
	StartAppend(queue int, messages []Message) (wait func() (first int64, err error))
}

// Abandoner is a [Store] that can let go of its folder faster than by Close.
type Abandoner interface {
	// Abandon releases the store's resources. The folder is deleted next.
	Abandon() error
}

// Promise says what an acknowledgement survives.
type Promise string

// The promises, strongest first.
const (
	Power Promise = "power" // power loss
	Kill  Promise = "kill"  // the death of the process
	None  Promise = "none"  // nothing, until Sync returns
)

// Claim holds a store to more than its promise, or to less.
type Claim string

// The claims.
const (
	// DurableRecovery: what Open recovered survives power loss without a Sync.
	DurableRecovery Claim = "durable-recovery"
	// SeenStays: a message that a consumer has read survives power loss.
	SeenStays Claim = "seen-stays"
	// BodyChecksums: damage to a stored body is reported or repaired.
	BodyChecksums Claim = "body-checksums"
	// FullChecksums: any damage to any file is reported or repaired.
	FullChecksums Claim = "full-checksums"
	// NoPowerSafety: these settings do not survive power loss, even after Sync.
	NoPowerSafety Claim = "no-power-safety"
	// RocketMQFormat: the folder's queue files can be compared with its CommitLog.
	RocketMQFormat Claim = "rocketmq-format"
	// WriteOnly: nothing can be read back, so the store can only be benchmarked.
	WriteOnly Claim = "write-only"
	// Overlap: Sync and Expire, one at a time, may be called while Append, Read and
	// Bounds are in flight. Such a Sync covers what was acknowledged before it began.
	// A Read from an offset that has expired meanwhile may fail, visit nothing, or
	// begin at the lowest offset.
	Overlap Claim = "overlap"
	// Truncate: the store is a [Truncater].
	Truncate Claim = "truncate"
	// AtomicBatches: the messages of one Append are served all or not at all,
	// unless an expiry or a truncation divides them.
	AtomicBatches Claim = "atomic-batches"
	// Gaps: offsets may be skipped where messages were allowed to be lost, as those
	// that were refused or outside the promise are. A Read passes over such a gap:
	// it begins at the next message, and visits none only if there is none.
	Gaps Claim = "gaps"
	// Pipelining: the store is a [Pipeliner]. Only benchmarks make use of it.
	Pipelining Claim = "pipelining"
)

// Topic is a named group of queues. Batch asks for a batch index, where a store
// has such a thing.
type Topic = protocol.Topic

// Config says how to open a store.
type Config struct {
	Dir     string // exists, and is empty for a new store
	Promise Promise
	Topics  []Topic // the same at every open of a folder

	// Options override single settings, even where that breaks the promise.
	Options map[string]string

	// LogFileBytes and QueueFileEntries ask for small data and index files, so
	// that they roll often. Zero means the store's default.
	LogFileBytes     int64
	QueueFileEntries int
}

// Queues returns how many queues the topics have in all.
func (c Config) Queues() int {
	total := 0
	for _, topic := range c.Topics {
		total += topic.Queues
	}
	return total
}

// Offer is how a store keeps one promise.
type Offer struct {
	Settings map[string]string // the effective settings, for the record
	Claims   []Claim
}

// Driver describes a store to the harness.
type Driver struct {
	Name, Version string

	// Note says what a comparison with this store leaves out, if anything.
	Note string

	// Promises are those that the store has settings for.
	Promises []Promise

	// Describe returns the offer for a Config that has no Dir or Topics, and
	// refuses unknown options. If it is nil, the store has no options or claims.
	Describe func(Config) (Offer, error)

	// Open opens the store with the fastest settings that keep the promise, and
	// recovers what a crash left.
	Open func(Config) (Store, error)

	// Failpoints are the names at which GO_FAILPOINTS makes the process kill itself.
	Failpoints []string
}

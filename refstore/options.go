package refstore

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"time"

	"example.com/commitlab/refstore/internal/disk"
	"example.com/commitlab/refstore/internal/format"
)

// FlushMode says what an acknowledged message survives.
type FlushMode int

const (
	// AsyncFlush acknowledges a message once it is in the page cache. It
	// survives the death of the process, and power loss only after a flush.
	AsyncFlush FlushMode = iota
	// SyncFlush acknowledges a message, and shows it to readers, only once it
	// is synced. Concurrent appends share their syncs.
	SyncFlush
)

// QueueType is the kind of index that a topic's queues have.
type QueueType int

const (
	// SimpleQueue is RocketMQ's ConsumeQueue: one entry for each message.
	SimpleQueue QueueType = iota
	// BatchQueue is RocketMQ's BatchConsumeQueue: one entry for each record,
	// which may be an inner batch.
	BatchQueue
)

// String returns RocketMQ's name for the type.
func (t QueueType) String() string {
	if t < 0 || int(t) >= len(queueKinds) {
		return fmt.Sprintf("QueueType(%d)", int(t))
	}
	return queueKinds[t].name
}

var queueKinds = [...]struct {
	name, tree string
	layout     format.Layout
}{
	SimpleQueue: {"SimpleCQ", "consumequeue", format.Simple{}},
	BatchQueue:  {"BatchCQ", "batchconsumequeue", format.Batch{}},
}

// The values of options that are left zero. Sizes are RocketMQ's; the others are
// tuning, and may change between releases.
const (
	DefaultLogFileSize        = 1 << 30
	DefaultQueueFileEntries   = 300_000
	DefaultMaxMessageSize     = 4 << 20
	DefaultFlushInterval      = 500 * time.Millisecond
	DefaultCheckpointInterval = 10 * time.Second
	DefaultPrepareAhead       = 32 << 20
	DefaultMappedQueueFiles   = 16384
)

// Options configure a store. The zero value is ready to use.
type Options struct {
	Flush FlushMode

	// Topics declares queue types. Open refuses a folder that disagrees. An
	// undeclared topic keeps the type it has in the folder, or is a SimpleQueue.
	Topics map[string]QueueType

	// The sizes of files. Left zero, each is that of the folder's files, and
	// otherwise the default.
	LogFileSize           int64
	QueueFileEntries      int
	BatchQueueFileEntries int

	// MaxMessageSize limits a message's body, and a batch's bodies together.
	MaxMessageSize int

	// FlushInterval is about how long after an append the log is synced, and
	// marked as synced, in the background.
	FlushInterval time.Duration

	// CheckpointInterval is how long after an append the queues are synced,
	// which bounds the work of recovery. It stretches when there are so many
	// busy queues that syncing them would take over a tenth of the time.
	CheckpointInterval time.Duration

	// PrepareAhead is the most bytes of log made ready ahead of the writer.
	PrepareAhead int64

	// MappedQueueFiles is the most queue files kept mapped.
	MappedQueueFiles int

	// StoreHost is written into each record. The default is 127.0.0.1:0.
	StoreHost netip.AddrPort

	// RebuildQueues makes Open write every queue entry again from the log,
	// which mends damaged queue files. In a folder from RocketMQ, it also brings back
	// the deleted topics that the log still holds, and drops the entries for a last log
	// file that a crash may have lost, where Open would otherwise refuse to guess.
	RebuildQueues bool
}

// withDefaults checks the options and fills in all but the file sizes.
func (o Options) withDefaults() (Options, error) {
	if o.Flush != AsyncFlush && o.Flush != SyncFlush {
		return o, fmt.Errorf("%w: unknown flush mode %d", ErrInvalid, o.Flush)
	}
	// RocketMQ holds file sizes in 32 bits.
	for _, option := range []struct {
		name             string
		value, low, high int64
	}{
		{"LogFileSize", o.LogFileSize, 256, math.MaxInt32},
		{"QueueFileEntries", int64(o.QueueFileEntries), 1, math.MaxInt32 / format.Simple{}.Width()},
		{"BatchQueueFileEntries", int64(o.BatchQueueFileEntries), 1, math.MaxInt32 / format.Batch{}.Width()},
		{"MaxMessageSize", int64(o.MaxMessageSize), 1, 1 << 30},
		{"FlushInterval", int64(o.FlushInterval), 1, math.MaxInt64},
		{"CheckpointInterval", int64(o.CheckpointInterval), 1, math.MaxInt64},
		{"PrepareAhead", o.PrepareAhead, disk.PageSize, math.MaxInt32},
		{"MappedQueueFiles", int64(o.MappedQueueFiles), 1, math.MaxInt32},
	} {
		if option.value != 0 && (option.value < option.low || option.value > option.high) {
			return o, fmt.Errorf("%w: %s is %d, and must be from %d to %d", ErrInvalid, option.name, option.value, option.low, option.high)
		}
	}
	for name, queueType := range o.Topics {
		if err := checkTopicName(name); err != nil {
			return o, err
		}
		if queueType != SimpleQueue && queueType != BatchQueue {
			return o, fmt.Errorf("%w: topic %q has unknown queue type %d", ErrInvalid, name, int(queueType))
		}
	}
	o.MaxMessageSize = cmp.Or(o.MaxMessageSize, DefaultMaxMessageSize)
	o.FlushInterval = cmp.Or(o.FlushInterval, DefaultFlushInterval)
	o.CheckpointInterval = cmp.Or(o.CheckpointInterval, DefaultCheckpointInterval)
	o.PrepareAhead = cmp.Or(o.PrepareAhead, DefaultPrepareAhead)
	o.MappedQueueFiles = cmp.Or(o.MappedQueueFiles, DefaultMappedQueueFiles)
	return o, nil
}

// Package workloads describes traffic for a message store, and turns a
// description and a seed into operations. The file format is a superset of the
// OpenMessaging Benchmark's; docs/workloads.md lists its keys.
package workloads

import (
	"errors"
	"fmt"
	"time"

	"example.com/commitlab/store"
)

// Limits on a workload. Past them a file is refused.
const (
	maxQueues       = 1_000_000
	maxProducers    = 1024 // in all, or for each topic
	maxInFlight     = 4096
	maxGroups       = 256
	maxMessageBytes = 16 << 20
	maxBatch        = 4096
	maxBatchBytes   = 64 << 20
	maxTagBytes     = 255
	maxListItems    = 1024
	maxRate         = 1e9
	maxDuration     = 30 * 24 * time.Hour
)

// Keys says which key each message gets.
type Keys string

// The ways of choosing keys. Both draw from 10,000 keys.
const (
	NoKeys         Keys = "NO_KEY"
	RoundRobinKeys Keys = "KEY_ROUND_ROBIN"
	RandomKeys     Keys = "RANDOM_NANO"
)

// SizeRange is a range of body lengths in bytes, both ends included, which is
// chosen in proportion to its Weight.
type SizeRange struct {
	Min, Max int
	Weight   float64
}

// Workload is a description of traffic. After changing one, call [Workload.Check].
type Workload struct {
	Name, Description string
	Promise           store.Promise // empty if the workload has no preference

	Topics, QueuesPerTopic int
	BatchTopics            int   // the last this many topics ask for a batch index
	LogFileBytes           int64 // the size at which the store's data files roll

	// Producers counts all writers. Each writes to every topic, unless
	// ProducersKeepToTopics divides them evenly among the topics.
	Producers             int
	ProducersKeepToTopics bool

	// InFlight is how many appends each producer may have awaiting their answers, where
	// the store claims [store.Pipelining]. 0 means 1.
	InFlight int

	// Every group reads every message. Within a group, ConsumersPerGroup readers
	// share each topic's queues.
	ConsumerGroups, ConsumersPerGroup int

	Sizes      []SizeRange
	BatchSizes []int    // messages in an append, each entry equally likely
	Tags       []string // each entry equally likely; "" is no tag
	Keys       Keys
	Skew       float64 // Zipf exponent of the queues' popularity; 0 is even

	Payload     []byte  // if set, the body of every message
	RandomShare float64 // of a generated body; zeros fill the rest
	BodyPool    int     // how many bodies are generated

	Rate     float64 // messages a second over all producers; 0 is flat out
	FindRate bool    // search for the highest sustainable Rate

	Warmup   time.Duration
	Duration time.Duration // 0 is endless
	Messages int64         // ends a run before Duration does; 0 is no limit

	// RetentionBytes, unless it is 0, has old messages expired during a run, down to
	// about this many bytes of bodies.
	RetentionBytes int64

	HistoryBytes int64   // written and synced before the measured part
	BacklogBytes int64   // unread, over all groups, when the consumers start
	DrainRatio   float64 // the share of the backlog whose reading clears it
	ColdRead     bool    // afterwards, read everything with an empty page cache
	Reopen       bool    // afterwards, time an open after a kill and after a close

	// Notes say what was replaced in loading the workload.
	Notes []string
}

// Queues returns how many queues the topics have in all.
func (w Workload) Queues() int { return w.Topics * w.QueuesPerTopic }

// StoreTopics returns the topics to open a store with.
func (w Workload) StoreTopics() []store.Topic {
	topics := make([]store.Topic, w.Topics)
	for i := range topics {
		topics[i] = store.Topic{Name: fmt.Sprintf("topic-%d", i), Queues: w.QueuesPerTopic, Batch: i >= w.Topics-w.BatchTopics}
	}
	return topics
}

// MeanSize returns the expected length of a body.
func (w Workload) MeanSize() float64 {
	var sum, weights float64
	for _, r := range w.Sizes {
		sum += r.Weight * float64(r.Min+r.Max) / 2
		weights += r.Weight
	}
	return sum / weights
}

// keyError is a fault that lies with one key of a workload file.
type keyError struct{ key, problem string }

func (e *keyError) Error() string { return e.key + ": " + e.problem }

func require(ok bool, key, format string, args ...any) error {
	if ok {
		return nil
	}
	return &keyError{key, fmt.Sprintf(format, args...)}
}

func within[T int | int64 | float64 | time.Duration](key string, value, low, high T) error {
	return require(low <= value && value <= high, key, "%v is not between %v and %v", value, low, high)
}

// Check returns the first reason why the workload cannot run, if there is one.
func (w Workload) Check() error {
	for _, check := range []func() []error{w.checkShape, w.checkMessages, w.checkLoad} {
		for _, err := range check() {
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (w Workload) checkShape() []error {
	producers := within("producers", w.Producers, 1, maxProducers)
	if w.ProducersKeepToTopics && w.Topics > 0 {
		producers = errors.Join(
			within("producersPerTopic", w.Producers/w.Topics, 1, maxProducers),
			require(w.Producers%w.Topics == 0, "producersPerTopic", "%d producers do not divide among %d topics", w.Producers, w.Topics))
	}
	return []error{
		require(w.Promise == "" || w.Promise == store.Power || w.Promise == store.Kill || w.Promise == store.None,
			"promise", "%q is not power, kill or none", w.Promise),
		within("topics", w.Topics, 1, maxQueues),
		within("partitionsPerTopic", w.QueuesPerTopic, 1, maxQueues),
		require(w.Queues() <= maxQueues, "partitionsPerTopic", "%d queues in all are over the limit of %d", w.Queues(), maxQueues),
		within("batchTopics", w.BatchTopics, 0, w.Topics),
		within("logFileSize", w.LogFileBytes, 0, 1<<30),
		producers,
		within("inFlight", w.InFlight, 0, maxInFlight),
		within("subscriptionsPerTopic", w.ConsumerGroups, 0, maxGroups),
		require(w.ConsumerGroups*w.Queues() <= maxQueues, "subscriptionsPerTopic",
			"%d groups on %d queues are over the limit of %d subscribed queues", w.ConsumerGroups, w.Queues(), maxQueues),
		within("consumerPerSubscription", w.ConsumersPerGroup, min(w.ConsumerGroups, 1), maxQueues),
		within("skew", w.Skew, 0, 10),
	}
}

func (w Workload) checkMessages() []error {
	errs := []error{
		require(len(w.Sizes) > 0, "messageSize", "it is missing"),
		require(len(w.BatchSizes) > 0, "batchSize", "it is empty"),
		require(w.Keys == NoKeys || w.Keys == RoundRobinKeys || w.Keys == RandomKeys,
			"keyDistributor", "%q is not %s, %s or %s", w.Keys, NoKeys, RoundRobinKeys, RandomKeys),
		within("randomBytesRatio", w.RandomShare, 0, 1),
		within("randomizedPayloadPoolSize", w.BodyPool, 1, 1<<20),
	}
	largest := 0
	for _, r := range w.Sizes {
		largest = max(largest, r.Max)
		errs = append(errs,
			within("messageSize", r.Min, 1, maxMessageBytes),
			within("messageSize", r.Max, r.Min, maxMessageBytes),
			require(r.Weight > 0 && r.Weight <= 1e9, "messageSize", "a weight of %v is not above 0 and at most 1e9", r.Weight),
			require(w.Payload == nil || r.Min == len(w.Payload) && r.Max == r.Min, "payloadFile", "it has %d bytes, which is not messageSize", len(w.Payload)))
	}
	for _, size := range w.BatchSizes {
		errs = append(errs,
			within("batchSize", size, 1, maxBatch),
			require(size*largest <= maxBatchBytes, "batchSize", "%d bodies of %d bytes are over the limit of %d MiB", size, largest, maxBatchBytes>>20))
	}
	for _, tag := range w.Tags {
		errs = append(errs, require(len(tag) <= maxTagBytes, "tags", "a tag of %d bytes is over the limit of %d", len(tag), maxTagBytes))
	}
	return errs
}

func (w Workload) checkLoad() []error {
	backlog := w.BacklogBytes > 0
	return []error{
		require(w.Rate == 0 || w.Rate >= 0.01 && w.Rate <= maxRate, "producerRate", "%v is not between 0.01 and %v", w.Rate, maxRate),
		within("warmup", w.Warmup, 0, maxDuration),
		within("duration", w.Duration, 0, maxDuration),
		require(w.Messages >= 0, "messages", "it is negative"),
		require(w.HistoryBytes >= 0, "historySize", "it is negative"),
		require(w.BacklogBytes >= 0, "consumerBacklogSizeGB", "it is negative"),
		require(!backlog || !w.FindRate, "consumerBacklogSizeGB", "a backlog needs a producerRate other than 0"),
		require(!backlog || w.ConsumerGroups > 0, "consumerBacklogSizeGB", "a backlog needs subscriptionsPerTopic"),
		require(w.RetentionBytes >= 0, "retentionSize", "it is negative"),
		require(w.RetentionBytes == 0 || !backlog && w.HistoryBytes == 0 && !w.ColdRead && !w.Reopen,
			"retentionSize", "it cannot be combined with a backlog, historySize, coldRead or reopen"),
		within("backlogDrainRatio", w.DrainRatio, 0, 1),
	}
}

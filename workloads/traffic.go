package workloads

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"example.com/commitlab/internal/keyed"
	"example.com/commitlab/store/protocol"
)

const (
	// maxThreads caps the producers that keep to topics, and the consumers. Files
	// written for clusters ask for thousands, which would measure the scheduler.
	maxThreads = 64

	keyCount     = 10_000
	maxPoolBytes = 64 << 20

	// A driver holds all records in memory, which counts as the store's, so there
	// are few of them and each producer goes round its own.
	minRecords       = 8192
	maxRecords       = 1 << 21
	minSkewedAppends = 16 // for each queue
)

// Traffic is a workload as operations of the driver protocol.
type Traffic struct {
	Records []protocol.Record
	Data    []byte // what the records' spans refer to

	Producers []Producer
	Consumers [][]int // the queues that each consuming thread reads

	// Notes say where the traffic differs from the workload.
	Notes []string
}

// Producer is one appending thread, which goes round Records records from First.
type Producer struct {
	First, Records, Appends int
	Share                   float64 // of the workload's rate
}

// Traffic generates the operations of a workload that has passed
// [Workload.Check]. The same seed gives the same traffic.
func (w Workload) Traffic(seed uint64) Traffic {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], keyed.Sum(seed, []byte("traffic")))
	source := rand.NewChaCha8(key)
	g := &generator{Sampler: w.Sampler(), source: source, rng: rand.New(source), spans: map[string]protocol.Span{}}
	g.makeBodies()
	g.makeProducers()
	g.makeConsumers()
	return g.Traffic
}

type generator struct {
	Traffic
	*Sampler
	source *rand.ChaCha8
	rng    *rand.Rand
	bodies []protocol.Span
	spans  map[string]protocol.Span // of the tags and keys
}

func (g *generator) note(format string, args ...any) {
	g.Notes = append(g.Notes, fmt.Sprintf(format, args...))
}

func (g *generator) add(content []byte) protocol.Span {
	g.Data = append(g.Data, content...)
	return protocol.Span{Start: uint32(len(g.Data) - len(content)), Length: uint32(len(content))}
}

func (g *generator) intern(text string) protocol.Span {
	if _, ok := g.spans[text]; !ok {
		g.spans[text] = g.add([]byte(text))
	}
	return g.spans[text]
}

func (g *generator) makeBodies() {
	w := g.workload
	if w.Payload != nil {
		g.bodies = []protocol.Span{g.add(w.Payload)}
		return
	}
	for len(g.bodies) < w.BodyPool {
		if len(g.Data) >= maxPoolBytes {
			g.note("the pool of %d bodies is cut to %d, which fill %d MiB", w.BodyPool, len(g.bodies), maxPoolBytes>>20)
			return
		}
		body := make([]byte, g.Size(g.rng))
		_, _ = g.source.Read(body[:int(w.RandomShare*float64(len(body)))]) // never fails
		g.bodies = append(g.bodies, g.add(body))
	}
}

// makeProducers deals the workload's producers out to threads in runs, so that
// a thread has a range of topics.
func (g *generator) makeProducers() {
	w := g.workload
	threads, perTopic := w.Producers, w.Producers/w.Topics
	if limit := max(maxThreads, perTopic); w.ProducersKeepToTopics && threads > limit {
		threads = limit
		g.note("%d producers share %d threads", w.Producers, threads)
	}
	for thread := range threads {
		first, end := thread*w.Producers/threads, (thread+1)*w.Producers/threads
		low, high := 0, w.Queues()
		if w.ProducersKeepToTopics {
			firstTopic, lastTopic := first/perTopic, (end-1)/perTopic
			low = firstTopic * w.QueuesPerTopic
			high = (lastTopic + 1) * w.QueuesPerTopic
		}
		producer := g.makeProducer(low, high, threads)
		producer.Share = float64(end-first) / float64(w.Producers)
		g.Producers = append(g.Producers, producer)
	}
}

// makeProducer writes the records of a thread that appends to the queues from
// low up to high. Without skew it visits them in a shuffled round.
func (g *generator) makeProducer(low, high, threads int) Producer {
	w := g.workload
	p := Producer{First: len(g.Records)}
	budget, wanted := maxRecords/threads, minRecords/threads
	if w.Keys != NoKeys {
		wanted = keyCount/threads + 1
	}
	queues := high - low
	popularity := newWeighted(queues, func(i int) float64 { return w.popularity(low + i) })
	round, rounds := g.rng.Perm(queues), 1
	if w.Skew > 0 {
		rounds = minSkewedAppends
	}
	// The producer repeats its records, so they must end on a whole round. Otherwise the
	// first queues of the round would get more messages than the others.
	enough := func() bool { return p.Records >= wanted && p.Appends >= rounds*queues && p.Appends%queues == 0 }
	for p.Records < budget && !enough() {
		queue := round[p.Appends%queues]
		if w.Skew > 0 {
			queue = popularity.draw(g.rng)
		}
		p.Records += g.makeAppend(low + queue)
		p.Appends++
	}
	if p.Appends < queues && len(g.Producers) == 0 {
		g.note("each producer writes to at most %d of its %d queues, since %d operations are the limit", p.Appends, queues, maxRecords)
	}
	return p
}

func (g *generator) makeAppend(queue int) (messages int) {
	messages = g.Batch(g.rng)
	for range messages {
		g.Records = append(g.Records, protocol.Record{
			Queue: uint32(queue), Count: uint32(messages),
			Body: g.bodies[g.rng.IntN(len(g.bodies))], Tag: g.intern(g.Tag(g.rng)), Key: g.intern(g.key()),
		})
	}
	return messages
}

func (g *generator) key() string {
	switch g.workload.Keys {
	case RoundRobinKeys:
		return fmt.Sprintf("key-%04d", len(g.Records)%keyCount)
	case RandomKeys:
		return fmt.Sprintf("key-%04d", g.rng.IntN(keyCount))
	}
	return ""
}

func (g *generator) makeConsumers() {
	w := g.workload
	if w.ConsumerGroups == 0 {
		return
	}
	perTopic := min(w.ConsumersPerGroup, w.QueuesPerTopic)
	if perTopic < w.ConsumersPerGroup {
		g.note("%d of each group's %d consumers on a topic would have no queue, and are left out", w.ConsumersPerGroup-perTopic, w.ConsumersPerGroup)
	}
	readers := w.Topics * perTopic
	threads := min(readers, max(1, maxThreads/w.ConsumerGroups))
	if threads < readers {
		g.note("%d consumers share %d threads", readers*w.ConsumerGroups, threads*w.ConsumerGroups)
	}
	group := make([][]int, threads)
	for queue := range w.Queues() {
		topic, inTopic := queue/w.QueuesPerTopic, queue%w.QueuesPerTopic
		reader := topic*perTopic + inTopic%perTopic
		group[reader%threads] = append(group[reader%threads], queue)
	}
	for range w.ConsumerGroups {
		g.Consumers = append(g.Consumers, group...)
	}
}

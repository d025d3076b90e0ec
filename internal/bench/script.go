package bench

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/store/protocol"
	"example.com/commitlab/workloads"
)

// spin covers the time that a sleeping thread may take to wake in a virtual machine.
const spin = 200 * time.Microsecond

// script is a load as the files that drivers run.
type script struct {
	load         *load
	traffic      workloads.Traffic
	ops, data    string
	stamped      bool     // bodies carry their due time, for consumers to read
	fingerprints []uint64 // of each record
	shared       []bool   // for each queue, whether several producers write to it
	primer       *script  // puts a message in each queue
	keep         []int64  // for each queue, how many messages the load's retention keeps; nil if it has none

	// peakBytes is the most that a run has written so far, or is expected to.
	peakBytes int64
}

func newScript(l *load, seed uint64, dir string) (*script, error) {
	s := &script{load: l, traffic: l.Traffic(seed)}
	l.Notes = slices.Concat(l.Notes, s.traffic.Notes)
	if l.ConsumerGroups > 0 {
		s.stamped = !slices.ContainsFunc(l.Sizes, func(r workloads.SizeRange) bool { return r.Min < protocol.StampSize })
		if !s.stamped {
			l.note("no end-to-end latency: a body under %d bytes has no room for the time", protocol.StampSize)
		}
	}
	s.shared = sharedQueues(s.traffic, l.Queues())
	if l.RetentionBytes > 0 {
		s.keep = retainedMessages(l, s.traffic)
	}
	s.primer = &script{load: l, traffic: oneMessageEach(l.Queues()), stamped: s.stamped}
	return s, errors.Join(s.save(filepath.Join(dir, "traffic")), s.primer.save(filepath.Join(dir, "primer")))
}

func (s *script) save(path string) error {
	s.ops, s.data = path+".ops", path+".data"
	s.fingerprints = fingerprints(s.traffic, s.stamped)
	return errors.Join(
		os.WriteFile(s.ops, protocol.EncodeRecords(s.traffic.Records), 0o644),
		os.WriteFile(s.data, s.traffic.Data, 0o644),
	)
}

// shape describes the load as it is run, which may be with fewer threads than it asks for.
func (s *script) shape() benchresult.Shape {
	l := s.load
	shape := benchresult.Shape{
		Topics: l.Topics, Queues: l.Queues(),
		Producers: len(s.traffic.Producers), Consumers: len(s.traffic.Consumers),
		MeanBodyBytes: l.MeanSize(), MeanBatch: l.meanBatch(),
		Rate: l.Rate, FindRate: l.FindRate, Seconds: l.Duration.Seconds(),
		HistoryBytes: l.HistoryBytes, BacklogBytes: l.BacklogBytes, LogFileBytes: l.LogFileBytes,
		RetentionBytes: l.RetentionBytes,
	}
	if l.InFlight > 1 {
		shape.InFlight = l.InFlight
	}
	return shape
}

// expect notes how much a full run at this recording's speed would write.
func (s *script) expect(r *recording) {
	l := s.load
	messages := r.messagesPerSecond() * l.Duration.Seconds()
	if l.Messages > 0 {
		messages = min(messages, float64(l.Messages))
	}
	bytes := min(messages*l.messageBytes(), float64(l.maxBytes))
	s.peakBytes = max(s.peakBytes, int64(bytes))
}

func oneMessageEach(queues int) workloads.Traffic {
	const body = "the first message"
	traffic := workloads.Traffic{
		Data:      []byte(body),
		Producers: []workloads.Producer{{Records: queues, Appends: queues, Share: 1}},
	}
	for queue := range uint32(queues) {
		record := protocol.Record{Queue: queue, Count: 1, Body: protocol.Span{Length: uint32(len(body))}}
		traffic.Records = append(traffic.Records, record)
	}
	return traffic
}

// phase is one stretch of traffic.
type phase struct {
	rate     float64 // 0 is flat out
	duration time.Duration
	messages int64   // at most, give or take a batch
	readFrom []int64 // for each queue; nil for no consumers
	inFlight int     // for each producer; 0 is one at a time
	expires  bool    // whether the load's retention applies
}

// longest returns how long the phase lasts at most, if the store keeps up.
func (p phase) longest() time.Duration {
	return time.Duration(min(float64(p.duration), float64(p.messages)/p.rate*1e9))
}

// request returns the run for a phase, with its timings in dir.
func (s *script) request(p phase, dir string) protocol.Run {
	run := protocol.Run{Ops: s.ops, Data: s.data, DurationNS: int64(p.duration), Stamp: s.stamped}
	// Spinning is precise only while it leaves the store a core of its own.
	if p.rate > 0 && 2*len(s.traffic.Producers) <= runtime.GOMAXPROCS(0) {
		run.SpinNS = int64(spin)
	}
	for i, producer := range s.traffic.Producers {
		batch := float64(producer.Records) / float64(producer.Appends)
		thread := protocol.Producer{
			First: producer.First, Records: producer.Records,
			Appends:  max(1, int64(math.Round(float64(p.messages)*producer.Share/batch))),
			Timings:  filepath.Join(dir, fmt.Sprintf("producer-%d", i)),
			InFlight: p.inFlight,
		}
		if p.rate > 0 {
			thread.IntervalNS = 1e9 / (p.rate * producer.Share)
			thread.DelayNS = int64(float64(i) * batch * 1e9 / p.rate) // so that they take turns
		}
		run.Producers = append(run.Producers, thread)
	}
	if p.expires {
		run.Retention = &protocol.Retention{Keep: s.keep, PauseNS: int64(expiryPause(p.longest()))}
	}
	if p.readFrom != nil {
		run.Consumers = consumers(s.traffic.Consumers, p.readFrom, dir)
	}
	return run
}

func consumers(threads [][]int, from []int64, dir string) []protocol.Consumer {
	all := make([]protocol.Consumer, len(threads))
	for i, queues := range threads {
		all[i] = protocol.Consumer{Queues: queues, Timings: filepath.Join(dir, fmt.Sprintf("consumer-%d", i))}
		for _, queue := range queues {
			all[i].From = append(all[i].From, from[queue])
		}
	}
	return all
}

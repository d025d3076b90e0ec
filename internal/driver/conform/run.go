package conform

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// batch is one append.
type batch struct {
	queue    int
	messages []store.Message
}

// numbered returns a batch of count messages that no other label gives.
func numbered(queue int, label string, count int) batch {
	b := batch{queue: queue}
	for i := range count {
		b.messages = append(b.messages, store.Message{
			Body: fmt.Appendf(nil, "the body of %s.%d for queue %d", label, i, queue),
			Tag:  fmt.Appendf(nil, "tag%d", i),
			Key:  fmt.Appendf(nil, "%s.%d", label, i),
		})
	}
	return b
}

// singles returns count appends of one message each, going round the queues.
func singles(label string, count int, queues ...int) []batch {
	batches := make([]batch, count)
	for i := range batches {
		batches[i] = numbered(queues[i%len(queues)], fmt.Sprint(label, i), 1)
	}
	return batches
}

var allQueues = []int{0, 1, 2, 3, 4}

// producer is a protocol.Producer with its records spelled out.
type producer struct {
	protocol.Producer
	batches []batch
}

// once returns a producer that makes each append once.
func once(batches ...batch) producer {
	return producer{protocol.Producer{Appends: int64(len(batches))}, batches}
}

func (p producer) batch(n int) batch { return p.batches[n%len(p.batches)] }

// due returns when append n is due, counted from the start of the run.
func (p producer) due(n int) int64 {
	sent := 0
	for i := range n {
		sent += len(p.batch(i).messages)
	}
	return p.DelayNS + int64(p.IntervalNS*float64(sent))
}

// withProducers adds the producers to a run, and writes its files. Equal bytes
// are stored once, so a driver that changes the data in place is found out.
func (s *tester) withProducers(run protocol.Run, producers ...producer) protocol.Run {
	if len(producers) == 0 {
		return run
	}
	var records []protocol.Record
	var data []byte
	span := func(content []byte) protocol.Span {
		start := bytes.Index(data, content)
		if start < 0 {
			start = len(data)
			data = append(data, content...)
		}
		return protocol.Span{Start: uint32(start), Length: uint32(len(content))}
	}
	for _, p := range producers {
		p.First = len(records)
		for _, b := range p.batches {
			count := uint32(len(b.messages))
			for _, m := range b.messages {
				records = append(records, protocol.Record{Queue: uint32(b.queue), Count: count, Body: span(m.Body), Tag: span(m.Tag), Key: span(m.Key)})
				count = 0
			}
		}
		p.Records = len(records) - p.First
		run.Producers = append(run.Producers, p.Producer)
	}
	run.Ops, run.Data = s.newPath("ops"), s.newPath("data")
	s.prepared(os.WriteFile(run.Ops, protocol.EncodeRecords(records), 0o644))
	s.prepared(os.WriteFile(run.Data, data, 0o644))
	return run
}

// outcome is what a run answered.
type outcome struct {
	startNS, endNS int64
	acks           [][]protocol.Event // of each producer
	seen           []protocol.Event

	tasks    []protocol.Task // as the run asked for them
	brackets int             // begin and end events so far
	answered int64           // ack events so far
}

func (s *tester) run(run protocol.Run, producers ...producer) outcome {
	o := outcome{acks: make([][]protocol.Event, len(producers)), tasks: run.Maintenance}
	var onEvent func(protocol.Event) error
	if run.Stream {
		onEvent = func(event protocol.Event) error { return o.add(event, producers) }
	}
	var err error
	o.startNS, o.endNS, err = s.driver().Run(s.ctx, s.withProducers(run, producers...), onEvent)
	s.succeeded(err)
	s.require(o.startNS <= o.endNS && o.endNS != 0, "run answered start_ns %d and end_ns %d", o.startNS, o.endNS)
	for i, p := range producers {
		s.require(!run.Stream || int64(len(o.acks[i])) == p.Appends, "producer %d was to make %d appends, and wrote %d ack events", i, p.Appends, len(o.acks[i]))
	}
	s.require(!run.Stream || o.brackets == 2*len(o.tasks), "the run had %d tasks, and wrote %d begin and end events", len(o.tasks), o.brackets)
	return o
}

// maxSeen is far more than any check's consumers have to read.
const maxSeen = 10_000

func (o *outcome) add(event protocol.Event, producers []producer) error {
	switch i := event.Producer; {
	case event.Kind == protocol.EventBegin || event.Kind == protocol.EventEnd:
		return o.addBracket(event, producers)
	case event.Kind == protocol.EventSeen && len(o.seen) == maxSeen:
		return fmt.Errorf("more than %d seen events", maxSeen)
	case event.Kind == protocol.EventSeen:
		o.seen = append(o.seen, event)
	case i < 0 || i >= len(producers):
		return fmt.Errorf("an ack for producer %d, in a run with %d", i, len(producers))
	case int64(len(o.acks[i])) == producers[i].Appends:
		return fmt.Errorf("more acks than producer %d's %d appends", i, producers[i].Appends)
	default:
		o.acks[i] = append(o.acks[i], event)
		o.answered++
	}
	return nil
}

// produce makes a streaming run, checks the offsets that it gives, and notes
// what the store must now hold.
func (s *tester) produce(run protocol.Run, producers ...producer) outcome {
	type placed struct {
		batch
		offset int64
	}
	run.Stream = true
	o := s.run(run, producers...)
	var all []placed
	for i, p := range producers {
		var floor [queues]int64
		for n, ack := range o.acks[i] {
			b := p.batch(n)
			s.require(ack.Error == "", "append %d of producer %d was refused: %q", n, i, ack.Error)
			s.require(ack.Offset >= floor[b.queue], "append %d of producer %d got offset %d of queue %d, where %d or more was next", n, i, ack.Offset, b.queue, floor[b.queue])
			floor[b.queue] = ack.Offset + int64(len(b.messages))
			all = append(all, placed{b, ack.Offset})
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int { return cmp.Compare(a.offset, b.offset) })
	for _, p := range all {
		next := int64(len(s.stored[p.queue]))
		s.require(p.offset == next, "an append to queue %d got offset %d, where %d was next: offsets start at 0 and count messages, and an ack has its batch's first", p.queue, p.offset, next)
		s.stored[p.queue] = append(s.stored[p.queue], p.messages...)
	}
	return o
}

func (s *tester) append(batches ...batch) { s.produce(protocol.Run{}, once(batches...)) }

// timing is one entry of a timings file.
type timing struct{ From, To int64 }

func (s *tester) readTimings(path string) []timing {
	content, err := os.ReadFile(path)
	s.require(err == nil, "a timings file was not written: %w", err)
	s.require(len(content)%protocol.TimingSize == 0, "a timings file has %d bytes, which is not a number of int64 pairs", len(content))
	timings := make([]timing, len(content)/protocol.TimingSize)
	_, err = binary.Decode(content, binary.LittleEndian, timings)
	s.prepared(err)
	return timings
}

// appendTimings reads a producer's timings, which must lie in turn within the run.
func (s *tester) appendTimings(p producer, o outcome) []timing {
	timings := s.readTimings(p.Timings)
	previous := o.startNS
	for n, t := range timings {
		s.require(slices.IsSorted([]int64{previous, t.From, t.To, o.endNS}),
			"append %d is timed from %d to %d, which is not within %d (start_ns, or the end of the one before) and end_ns %d",
			n, t.From, t.To, previous, o.endNS)
		previous = t.To
	}
	return timings
}

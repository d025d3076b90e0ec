package conform

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"sync/atomic"

	"example.com/commitlab/store/protocol"
)

func checkConsumers(s *tester) {
	s.create(tinySizes)
	s.append(slices.Concat(singles("a", 40, 0, 1), []batch{numbered(batchQueue, "b", 5)})...)
	// They start at the beginning, part-way, inside a batch, and in an empty queue.
	run := protocol.Run{Consumers: []protocol.Consumer{
		{Queues: []int{1, 0}, From: []int64{7, 0}}, {Queues: []int{2, 3}, From: []int64{2, 0}},
	}}
	s.requireSeen(run, s.produce(run, once(singles("c", 60, allQueues...)...), once(numbered(3, "d", 4))))

	s.during = "in a run with no producers"
	run.Consumers = []protocol.Consumer{{Queues: []int{4, 0}, From: []int64{1, int64(len(s.stored[0]))}}}
	s.requireSeen(run, s.produce(run))
}

func (s *tester) requireSeen(run protocol.Run, o outcome) {
	next := map[int]int64{}
	for _, c := range run.Consumers {
		for i, queue := range c.Queues {
			next[queue] = c.From[i]
		}
	}
	for _, seen := range o.seen {
		want, consumed := next[seen.Queue]
		s.require(consumed, "a seen event for queue %d, which no consumer has", seen.Queue)
		sent := s.stored[seen.Queue]
		if seen.Offset > want && seen.Offset <= expiredBy(run, seen.Queue) {
			want = seen.Offset
		}
		s.require(seen.Offset == want, "a seen event for offset %d of queue %d, where %d was next", seen.Offset, seen.Queue, want)
		s.require(want < int64(len(sent)), "a seen event for offset %d of queue %d, which has %d messages", want, seen.Queue, len(sent))
		crc := crc32.ChecksumIEEE(sent[want].Body)
		s.require(seen.CRC == crc, "the seen event for offset %d of queue %d has crc %d, and its body's is %d", want, seen.Queue, seen.CRC, crc)
		next[seen.Queue] = want + 1
	}
	for queue, sent := range s.stored {
		stopped, consumed := next[queue]
		stopped = max(stopped, expiredBy(run, queue))
		s.require(!consumed || stopped == int64(len(sent)), "the consumer of queue %d stopped before offset %d, and there are %d messages", queue, stopped, len(sent))
	}
}

func checkConsumerTimings(s *tester) {
	const count = 6
	s.create(modestSizes)
	for queue, stamp := range []bool{false, true} {
		p := paced(0, 1e6, singles("a", count, queue)...)
		c := protocol.Consumer{Queues: []int{queue}, From: []int64{0}, Timings: s.newPath("timings")}
		o := s.run(protocol.Run{Stamp: stamp, Consumers: []protocol.Consumer{c}}, p)
		timings := s.readTimings(c.Timings)
		s.require(len(timings) == count, "a consumer has %d timings, for %d messages", len(timings), count)
		for n, t := range timings {
			due := o.startNS + p.due(n)
			var want int64
			if stamp {
				want = due
			}
			s.require(t.From == want, "with stamp %t, the timing of message %d starts with %d, and should with %d", stamp, n, t.From, want)
			s.require(t.To >= due-roundingNS, "message %d was read at %d, before it was due at %d", n, t.To, due)
		}
	}
}

// checkUnbuffered waits for events from a run that never ends.
func checkUnbuffered(s *tester) {
	s.create(modestSizes)
	s.during = "each producer and consumer has a thread, and writes its events while the run lasts"
	run := s.withProducers(
		protocol.Run{Stream: true, Consumers: []protocol.Consumer{{Queues: []int{0, 1}, From: []int64{0, 0}}}},
		paced(0, float64(never), singles("a", 2, 0)...), paced(0, float64(never), singles("b", 2, 1)...))
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	const awaited = 4 // an ack and a seen event from each queue
	var came atomic.Int32
	_, _, err := s.driver().Run(ctx, run, func(protocol.Event) error {
		came.Add(1)
		if came.Load() == awaited {
			cancel()
		}
		return nil
	})
	if came.Load() < awaited || !errors.Is(err, context.Canceled) {
		s.succeeded(err)
		s.require(false, "the run ended with appends that were not yet due")
	}
	s.stop()
}

package conform

import (
	"bytes"
	"fmt"
	"slices"

	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// addBracket checks a begin or an end event. The harness judges a sync by where
// these lie among the acks, so they must come in turn.
func (o *outcome) addBracket(event protocol.Event, producers []producer) error {
	task := o.brackets / 2
	if task >= len(o.tasks) {
		return fmt.Errorf("more begin and end events than the run's %d tasks need", len(o.tasks))
	}
	var appends int64
	for _, p := range producers {
		appends += p.Appends
	}
	due := [...]protocol.EventKind{protocol.EventBegin, protocol.EventEnd}[o.brackets%2]
	switch {
	case event.Kind != due || event.Task != task:
		return fmt.Errorf("the %s of task %d, where the %s of task %d was next", event.Kind, event.Task, due, task)
	case o.answered < min(o.tasks[task].After, appends):
		return fmt.Errorf("task %d began after %d acks, and was to wait for %d", task, o.answered, o.tasks[task].After)
	case event.Error != "":
		return fmt.Errorf("task %d failed", task)
	}
	o.brackets++
	return nil
}

// expiredBy returns the offset below which a run's tasks may expire a queue.
func expiredBy(run protocol.Run, queue int) (before int64) {
	for _, task := range run.Maintenance {
		if task.Op == protocol.OpExpire {
			before = max(before, task.Before[queue])
		}
	}
	return before
}

func checkMaintenance(s *tester) {
	s.append(singles("a", 100, allQueues...)...)
	before := [queues]int64{20, 19, 15, 10, 0}
	// The first waits for nothing, and the last for more appends than there are.
	run := protocol.Run{Maintenance: []protocol.Task{
		{Op: protocol.OpSync},
		{Op: protocol.OpExpire, After: 10, Before: before[:]},
		{Op: protocol.OpSync, After: 40},
		{Op: protocol.OpSync, After: 1000},
	}}
	s.produce(run, once(singles("b", 30, allQueues...)...), once(singles("c", 30, 0, 1)...))
	s.compare(s.scan(false, false), before, whole)

	s.during += ", without stream"
	s.run(protocol.Run{Maintenance: run.Maintenance[:1]})
}

func checkOvertaken(s *tester) {
	s.append(singles("a", 200, 0, 1)...)
	// Whether an expiry overtakes a running consumer is a matter of timing. So this one
	// is made once beforehand, and the consumer is behind from the start.
	before := [queues]int64{90, 100}
	s.succeeded(s.driver().Expire(s.ctx, before[:]))
	run := protocol.Run{
		Consumers:   []protocol.Consumer{{Queues: []int{0, 1}, From: []int64{0, 3}}},
		Maintenance: []protocol.Task{{Op: protocol.OpExpire, Before: before[:]}},
	}
	s.requireSeen(run, s.produce(run, once(singles("b", 10, 0, 1)...)))
}

func checkRetention(s *tester) {
	s.append(singles("a", 400, 0, 1)...)
	keep := [queues]int64{10, 30, 5}
	// The pause outlasts the check, so the run must end it once its producers are done.
	s.run(protocol.Run{Retention: &protocol.Retention{Keep: keep[:], PauseNS: int64(never)}})
	before := [queues]int64{190, 170}
	found := s.scan(false, false)
	s.compare(found, before, whole)
	if found[0].Min == 0 {
		s.succeeded(s.driver().Expire(s.ctx, before[:]))
		s.require(s.scan(false, false)[0].Min == 0, "the run's retention dropped nothing, though expire does with the same offsets")
	}

	s.during += ", beside appends"
	p := once(singles("b", 40, 0, 1)...)
	s.produce(protocol.Run{Retention: &protocol.Retention{Keep: keep[:], PauseNS: 1e6}}, p)
	s.compare(s.scan(false, false), [queues]int64{210, 190}, whole)
}

func checkInFlight(s *tester) {
	p := once(append(singles("a", 60, 0, 0, 1), numbered(batchQueue, "b", 3), numbered(0, "c", 2))...)
	p.InFlight, p.Timings = 4, s.newPath("timings")
	o := s.produce(protocol.Run{}, p)
	s.verify()
	timings := s.readTimings(p.Timings)
	s.require(len(timings) == len(p.batches), "%d appends have %d timings", len(p.batches), len(timings))
	for n, t := range timings {
		s.require(slices.IsSorted([]int64{o.startNS, t.From, t.To, o.endNS}), "append %d is timed from %d to %d, which is not within the run", n, t.From, t.To)
		s.require(n < p.InFlight || timings[n-p.InFlight].To <= t.From, "append %d started while %d others were in flight, which is the limit", n, p.InFlight)
	}
}

func checkTruncate(s *tester) {
	under := s.during
	s.append(slices.Concat(singles("a", 160, 0, 1, 3, 4), []batch{numbered(batchQueue, "b", 5)})...)
	// The cuts take one message, many, part of a batch, all, and none.
	for queue, end := range [queues]int64{39, 3, 2, 0, 40} {
		s.during = fmt.Sprintf("%s, after queue %d was cut to end at %d", under, queue, end)
		s.truncate(queue, end)
		s.verify()
	}
	s.during = under + ", appending after truncate"
	s.append(singles("c", 2*queues, allQueues...)...)
	s.verify()

	s.during = under + ", after a queue was cut to its lowest offset, and the store reopened"
	before := [queues]int64{41, 5, 4, 2, 30}
	s.succeeded(s.driver().Expire(s.ctx, before[:]))
	s.truncate(4, s.scan(false, false)[4].Min)
	s.release(protocol.OpClose)
	s.reopen()
	s.append(singles("d", queues, allQueues...)...)
	s.compare(s.scan(false, false), before, whole)
}

func (s *tester) truncate(queue int, end int64) {
	s.succeeded(s.driver().Truncate(s.ctx, queue, end))
	s.stored[queue] = s.stored[queue][:end]
}

// checkRefusedBatch is the one way to divide a batch that needs no fault: its last
// message is larger than a file, which many stores refuse.
func checkRefusedBatch(s *tester) {
	b := numbered(0, "a", 3)
	b.messages = append(b.messages, store.Message{Body: pattern(4 * int(tinySizes.logFileBytes))})
	s.run(protocol.Run{Stream: true}, once(b))
	// Only the messages are counted, since a store that claims gaps may skip the batch's offsets.
	_, content := s.scanOutput(false, false)
	kept := 0
	s.succeeded(protocol.ReadScan(bytes.NewReader(content), func(m protocol.Scanned) {
		if m.Queue == 0 {
			kept++
		}
	}))
	s.require(kept == 0 || kept == len(b.messages), "the store holds %d of a batch's %d messages", kept, len(b.messages))
}

// checkGap offers the one gap that needs no fault, which is that of a refused append.
// The store need not leave it. If it does, scans and consumers must go on beyond it.
func checkGap(s *tester) {
	large := batch{0, []store.Message{{Body: pattern(4 * int(tinySizes.logFileBytes))}}}
	p := once(numbered(0, "a", 1), large, numbered(0, "b", 1))
	o := s.run(protocol.Run{Stream: true, Consumers: []protocol.Consumer{{Queues: []int{0}, From: []int64{0}}}}, p)
	_, content := s.scanOutput(false, false)
	served := map[int64][]byte{}
	s.succeeded(protocol.ReadScan(bytes.NewReader(content), func(m protocol.Scanned) {
		if m.Queue == 0 {
			served[m.Offset] = bytes.Clone(m.Body)
		}
	}))
	for n, ack := range o.acks[0] {
		if ack.Error != "" {
			s.require(n == 1, "append %d was refused: %q", n, ack.Error)
			continue
		}
		s.require(ack.Offset <= int64(n), "append %d got offset %d: a gap may be no wider than what was refused", n, ack.Offset)
		s.require(bytes.Equal(served[ack.Offset], p.batch(n).messages[0].Body), "the scan lacks append %d, which is at offset %d", n, ack.Offset)
		seen := slices.ContainsFunc(o.seen, func(e protocol.Event) bool { return e.Offset == ack.Offset })
		s.require(seen, "the consumer did not see append %d, which is at offset %d", n, ack.Offset)
	}
}

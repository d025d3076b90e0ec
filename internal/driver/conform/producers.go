package conform

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"

	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// never is a delay that outlasts any check.
const never = 1000 * time.Hour

// pattern returns bytes that are no text and do not repeat.
func pattern(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(content) // never fails
	return content
}

func checkPromises(s *tester) {
	for _, promise := range s.offered() {
		s.during = "under " + string(promise)
		s.createUnder(promise, defaultSizes)
		s.append(singles("a", 12, allQueues...)...)
		s.verify()
		s.do(protocol.OpSync)
		s.produce(protocol.Run{Lag: true}, once(numbered(1, "b", 3), numbered(batchQueue, "c", 3)))
		s.do(protocol.OpQuiesce)
		s.verify()
		s.release(protocol.OpAbandon)
	}
}

func (s *tester) appendEach(messages ...store.Message) {
	var batches []batch
	for _, queue := range []int{0, batchQueue} {
		for _, m := range messages {
			batches = append(batches, batch{queue, []store.Message{m}})
		}
	}
	s.append(batches...)
}

func checkBodies(s *tester) {
	s.create(modestSizes)
	s.appendEach(
		store.Message{}, store.Message{Tag: []byte("tag")}, store.Message{Key: []byte("key")},
		store.Message{Body: []byte{0}}, store.Message{Body: []byte("\r\n\xff")}, store.Message{Body: pattern(100_000)},
	)
	s.verify()
}

func checkText(s *tester) {
	s.create(modestSizes)
	s.appendEach(
		store.Message{Body: []byte("naïve"), Tag: []byte("größe"), Key: []byte("ключ")},
		store.Message{Body: []byte("plain"), Tag: []byte("标签"), Key: []byte("🔑")},
	)
	s.verify()
}

func checkBatches(s *tester) {
	s.create(modestSizes)
	s.append(
		numbered(0, "a", 3), numbered(0, "b", 1), numbered(0, "c", 20),
		numbered(batchQueue, "d", 4), numbered(batchQueue, "e", 1), numbered(batchQueue, "f", 20),
	)
	s.verify()
}

func checkCycling(s *tester) {
	s.create(modestSizes)
	stopsEarly := once(singles("a", 4, 0)...)
	goesRound := once(numbered(1, "b", 2), numbered(3, "c", 1))
	idle := once(numbered(4, "d", 1))
	stopsEarly.Appends, goesRound.Appends, idle.Appends = 2, 7, 0
	s.produce(protocol.Run{}, stopsEarly, goesRound, idle)
	s.verify()
}

func checkSharedQueue(s *tester) {
	s.create(modestSizes)
	var producers []producer
	for i := range 8 {
		var batches []batch
		for n := range 12 {
			batches = append(batches, numbered(n%2*batchQueue, fmt.Sprintf("p%d-%d", i, n), 1+n%3))
		}
		producers = append(producers, once(batches...))
	}
	s.produce(protocol.Run{}, producers...)
	s.verify()
}

// checkOversized lets the store take or refuse a message larger than its files.
func checkOversized(s *tester) {
	s.create(tinySizes)
	s.during = "a refused append is an ack event with an error, and the run goes on"
	large := batch{0, []store.Message{{Body: pattern(3 * int(tinySizes.logFileBytes))}}}
	o := s.run(protocol.Run{Stream: true}, once(large, numbered(1, "a", 1)))
	s.require(o.acks[0][1].Error == "", "the next append was refused too: %q", o.acks[0][1].Error)
}

func (s *tester) timed(p producer) producer {
	p.Timings = s.newPath("timings")
	return p
}

func checkTimings(s *tester) {
	s.create(modestSizes)
	producers := []producer{s.timed(once(numbered(0, "a", 3), numbered(1, "b", 1))), s.timed(once(singles("c", 5, 3)...))}
	o := s.run(protocol.Run{}, producers...)
	for i, p := range producers {
		got := len(s.appendTimings(p, o))
		s.require(int64(got) == p.Appends, "producer %d has %d timings, for %d appends", i, got, p.Appends)
	}
}

func checkDuration(s *tester) {
	const duration = 5 * time.Millisecond
	s.create(modestSizes)
	p := s.timed(once(numbered(0, "a", 1)))
	p.Appends = 50_000
	o := s.run(protocol.Run{DurationNS: int64(duration)}, p)
	deadline := o.startNS + int64(duration)
	timings := s.appendTimings(p, o)
	// A thread may be held up between its look at the clock and its append, so the last start proves nothing.
	if n := len(timings); n > 1 {
		s.require(timings[n-2].To <= deadline, "in a run of %v, an append started more than %v after start_ns", duration, time.Duration(timings[n-2].To-o.startNS))
	}
	s.require(o.endNS >= deadline || int64(len(timings)) == p.Appends,
		"a run of %v ended after %v and %d of %d appends", duration, time.Duration(o.endNS-o.startNS), len(timings), p.Appends)
}

// roundingNS allows for a language's own way from a float to an integer.
const roundingNS = 1

func paced(delay time.Duration, intervalNS float64, batches ...batch) producer {
	p := once(batches...)
	p.DelayNS, p.IntervalNS = int64(delay), intervalNS
	return p
}

func checkPacing(s *tester) {
	s.create(modestSizes)
	producers := []producer{
		s.timed(paced(0, 10e6+0.5, numbered(0, "a", 4), numbered(0, "b", 1), numbered(0, "c", 1))),
		s.timed(paced(60*time.Millisecond, 5e6, singles("d", 2, 1)...)),
		s.timed(paced(60*time.Millisecond, 0, singles("e", 2, 3)...)),
	}
	o := s.run(protocol.Run{SpinNS: int64(time.Millisecond)}, producers...)
	for i, p := range producers {
		timings := s.appendTimings(p, o)
		s.require(int64(len(timings)) == p.Appends, "producer %d has %d timings, for %d appends", i, len(timings), p.Appends)
		for n, t := range timings {
			s.require(t.From-o.startNS >= p.due(n)-roundingNS, "append %d of producer %d started %v into the run, and was due at %v: delay_ns, plus interval_ns for each message sent",
				n, i, time.Duration(t.From-o.startNS), time.Duration(p.due(n)))
		}
	}
}

func checkPacedDuration(s *tester) {
	s.create(modestSizes)
	s.during = "a producer stops once its next append is due after the duration"
	steady := s.timed(paced(0, 20e6, numbered(0, "a", 1)))
	slow := s.timed(paced(0, float64(never), singles("b", 2, 1)...))
	steady.Appends = 1 << 40
	o := s.run(protocol.Run{DurationNS: int64(50 * time.Millisecond)}, steady, slow)
	made := len(s.appendTimings(steady, o))
	s.require(made <= 3, "it made %d appends at intervals of 20ms in a run of 50ms", made)
}

func stampOf(body []byte) int64 { return int64(binary.LittleEndian.Uint64(body)) }

func checkStamps(s *tester) {
	s.create(modestSizes)
	// This key lies where the stamp goes, and so shows a stamp that is not made in a copy.
	shared := batch{0, []store.Message{{Body: []byte("12345678 and the rest"), Key: []byte("12345678")}}}
	// Producer n fills queue n. The second is always overdue.
	producers := []producer{
		s.timed(paced(time.Millisecond, 1e6+0.5, shared, numbered(0, "a", 3))),
		s.timed(paced(0, 100.5, singles("b", 5, 1)...)),
		s.timed(once(singles("c", 3, 2)...)),
	}
	producers[0].Appends = 5
	o := s.produce(protocol.Run{Stamp: true}, producers...)
	found := s.scan(false, false)
	for queue, p := range producers {
		timings := s.appendTimings(p, o)
		left := found[queue].messages
		previous := o.startNS
		s.require(int64(len(timings)) == p.Appends && len(left) == len(s.stored[queue]), "producer %d left %d timings and %d messages", queue, len(timings), len(left))
		for n, t := range timings {
			earliest, latest := o.startNS+p.due(n)-roundingNS, o.startNS+p.due(n)+roundingNS
			if p.IntervalNS == 0 {
				earliest, latest = previous, t.From
			}
			for _, sent := range p.batch(n).messages {
				body := left[0].Body
				s.require(len(body) == len(sent.Body), "a body of %d bytes has %d once stamped", len(sent.Body), len(body))
				s.require(earliest <= stampOf(body) && stampOf(body) <= latest, "append %d of producer %d has the stamp %d, and was due between %d and %d", n, queue, stampOf(body), earliest, latest)
				copy(body, sent.Body[:protocol.StampSize])
				left = left[1:]
			}
			previous = t.To
		}
	}
	s.during = "apart from the stamps, which are made in a copy"
	s.compare(found, nothingExpired, whole)
}

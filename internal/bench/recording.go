package bench

import (
	"errors"
	"fmt"
	"math"
	"time"

	"example.com/commitlab/internal/bench/latency"
	"example.com/commitlab/internal/bench/machine"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/store/protocol"
)

const (
	maxTimelineSteps = 3600
	maxUnsentSamples = 10_000
)

// latencies are the histograms of a run, or of several.
type latencies struct{ append, service, endToEnd, pacerLate *latency.Histogram }

func newLatencies() latencies {
	return latencies{latency.New(), latency.New(), latency.New(), latency.New()}
}

func (l latencies) add(other latencies) {
	l.append.Add(other.append)
	l.service.Add(other.service)
	l.endToEnd.Add(other.endToEnd)
	l.pacerLate.Add(other.pacerLate)
}

// recording is what was measured in one phase, or in several in a row.
type recording struct {
	latencies
	timeline []benchresult.Interval
	usage    machine.Usage
	elapsed  time.Duration

	messages, payloadBytes, unsent int64
	reachedLimit                   bool // a producer used up its appends

	// These count, over all consumers, the messages that were read in the second half of
	// the last phase, and those that an expiry took first.
	lateReads, missed int64

	drain *drain // set by whoever wants a backlog followed
}

func newRecording() *recording { return &recording{latencies: newLatencies()} }

func (r *recording) messagesPerSecond() float64 { return float64(r.messages) / r.elapsed.Seconds() }

// executed is a run that a driver has made.
type executed struct {
	protocol.Run
	startNS, endNS int64
	cutShort       bool // there was no reply, so the timings stop anywhere
}

// track follows one producer through its timings.
type track struct {
	*timings
	protocol.Producer
	at        int   // the record of the next append
	sent      int64 // messages
	idleSince int64
}

func (t *track) due(startNS int64) int64 {
	return startNS + t.DelayNS + int64(t.IntervalNS*float64(t.sent))
}

// readProducers adds a run's appends to the recording and the ledger. It walks
// all the files together, a step of the timeline at a time, so that its memory
// does not depend on the run's length.
func (r *recording) readProducers(s *script, run executed, sent ledger) (err error) {
	tracks := make([]*track, len(run.Producers))
	for i, producer := range run.Producers {
		tracks[i] = &track{
			timings: openTimings(producer.Timings), Producer: producer,
			at: producer.First, idleSince: run.startNS,
		}
	}
	length := max(time.Duration(run.endNS-run.startNS), scheduled(run))
	step := timelineStep(length)
	appends := latency.New() // of one step
	for from, to := time.Duration(0), step; from < length; from, to = to, to+step {
		until := run.startNS + int64(to)
		if length-to < step/2 { // a sliver would only show noise
			to, until = length, math.MaxInt64
		}
		before := r.messages
		for _, t := range tracks {
			for ; t.more && t.to <= until; t.advance() {
				r.addAppend(s, run.startNS, t, appends, sent)
			}
		}
		r.timeline = append(r.timeline, benchresult.Interval{
			StartSeconds: (r.elapsed + from).Seconds(), Seconds: (to - from).Seconds(),
			MessagesPerSecond: float64(r.messages-before) / (to - from).Seconds(), AppendNS: appends.Summary(),
		})
		r.append.Add(appends)
		appends.Reset()
	}
	r.elapsed += length
	for i, t := range tracks {
		err = errors.Join(err, t.close())
		if t.read > t.Appends || t.idleSince > run.endNS {
			err = errors.Join(err, fmt.Errorf("the driver's timings: producer %d has more appends than it was given, or one after end_ns", i))
		}
		r.reachedLimit = r.reachedLimit || t.read == t.Appends
		if t.IntervalNS > 0 && !run.cutShort {
			r.addUnsent(s, run, t)
		}
	}
	return err
}

// scheduled is how long a paced run lasts at the least, so that the gap after its
// last append counts too.
func scheduled(run executed) time.Duration {
	if run.cutShort {
		return 0
	}
	p := run.Producers[0]
	return time.Duration(min(float64(run.DurationNS), p.IntervalNS*float64(p.Appends)))
}

func timelineStep(length time.Duration) time.Duration {
	if length < 4*time.Second {
		return time.Second / 10
	}
	return time.Second * (1 + length/(maxTimelineSteps*time.Second))
}

// addAppend records the append at which t stands. Its latency counts from when it was
// due, not from when it started. Otherwise a stall would count against one append
// and not against all that waited behind it, which is known as coordinated omission.
func (r *recording) addAppend(s *script, startNS int64, t *track, appends *latency.Histogram, sent ledger) {
	due := t.from
	if t.IntervalNS > 0 {
		due = t.due(startNS)
		// A producer that was still busy is late because of the store. Only the
		// lateness of an idle one is the pacer's.
		if t.idleSince <= due {
			r.pacerLate.Record(t.from-due, 1)
		}
	}
	appends.Record(t.to-due, 1)
	r.service.Record(t.to-t.from, 1)
	t.idleSince = t.to

	first := &s.traffic.Records[t.at]
	count := int(first.Count)
	for i := t.at; i < t.at+count; i++ {
		sent[first.Queue].add(s.fingerprints[i])
		r.payloadBytes += int64(s.traffic.Records[i].Body.Length)
	}
	r.messages += int64(count)
	t.sent += int64(count)
	if r.drain != nil {
		r.drain.wrote(t.to-startNS, int64(count))
	}
	t.at += count
	if t.at == t.First+t.Records {
		t.at = t.First
	}
}

// addUnsent records the appends that were still waiting their turn when time ran
// out. Leaving them out would hide a stall that lasts to the end of the run.
func (r *recording) addUnsent(s *script, run executed, t *track) {
	deadline := run.startNS + run.DurationNS
	gap := t.IntervalNS * s.load.meanBatch() // between two appends
	due := t.due(run.startNS)
	gaveUp := max(deadline, t.idleSince)
	unsent := min(t.Appends-t.read, int64(math.Ceil(float64(deadline-due)/gap)))
	// There may be billions, so each sample stands for a stride of them.
	stride := unsent/maxUnsentSamples + 1
	for i := int64(0); i < unsent; i += stride {
		r.append.Record(gaveUp-due-int64(float64(i)*gap), min(stride, unsent-i))
	}
	r.unsent += max(unsent, 0)
}

// readConsumers checks that each consumer read all there was, and returns when
// the last message was read.
func (r *recording) readConsumers(run executed, sent ledger) (lastNS int64, err error) {
	r.lateReads = 0
	halfway := run.startNS + (run.endNS-run.startNS)/2
	for i, consumer := range run.Consumers {
		t := openTimings(consumer.Timings)
		for ; t.more; t.advance() {
			if run.Stamp {
				r.endToEnd.Record(t.to-t.from, 1)
			}
			if r.drain != nil {
				r.drain.read(t.to - run.startNS)
			}
			if halfway < t.to && t.to <= run.endNS {
				r.lateReads++
			}
			lastNS = max(lastNS, t.to)
		}
		if err := t.close(); err != nil {
			return 0, err
		}
		var want, mayMiss int64
		for j, queue := range consumer.Queues {
			unread := sent[queue].count - consumer.From[j]
			want += unread
			if run.Retention != nil {
				mayMiss += max(unread-run.Retention.Keep[queue], 0)
			}
		}
		if (t.read > want || t.read < want-mayMiss) && !run.cutShort {
			return 0, lost("consumer %d read %d messages, and %d were acknowledged in its queues", i, t.read, want)
		}
		r.missed += want - t.read
	}
	return lastNS, nil
}

// salvage makes what it can of a run that got no reply.
func (r *recording) salvage(s *script, request protocol.Run, sent ledger, wall time.Duration) {
	run := executed{Run: request, startNS: math.MaxInt64, endNS: math.MinInt64, cutShort: true}
	for _, producer := range run.Producers {
		t := openTimings(producer.Timings)
		for ; t.more; t.advance() {
			if t.read == 0 {
				run.startNS = min(run.startNS, t.from-producer.DelayNS)
			}
			run.endNS = max(run.endNS, t.to)
		}
		_ = t.close() // the files may be missing or torn, here and below
	}
	if run.plausible(wall) {
		_ = r.readProducers(s, run, sent)
		_, _ = r.readConsumers(run, sent)
	}
}

// plausible checks the driver's clock against the time that the whole call took.
func (run executed) plausible(wall time.Duration) bool {
	length := time.Duration(run.endNS - run.startNS)
	return run.startNS < run.endNS && 0 < length && length <= wall+wall/100+time.Millisecond
}

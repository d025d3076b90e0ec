package bench

import (
	"time"

	benchresult "example.com/commitlab/internal/bench/result"
)

const (
	drainSteps = 1 << 14

	// As in the OpenMessaging Benchmark, this few unread messages are no backlog.
	negligibleBacklog = 1000
)

// drain follows a backlog through a run, to find when it cleared. Times count
// from the run's start. The timings come thread by thread and not in order of time,
// so writes and reads are first counted into steps, and compared afterwards.
type drain struct {
	backlog, groups int64
	stepNS          int64
	arrived, taken  [drainSteps]int64

	lastWriteNS, lastReadNS, reads int64
}

func newDrain(messages int64, groups int, duration time.Duration) *drain {
	return &drain{backlog: messages * int64(groups), groups: int64(groups), stepNS: int64(duration)/drainSteps + 1}
}

func (d *drain) step(ns int64) int64 { return min(max(ns/d.stepNS, 0), drainSteps-1) }

func (d *drain) wrote(ns, messages int64) {
	d.arrived[d.step(ns)] += messages * d.groups
	d.lastWriteNS = max(d.lastWriteNS, ns)
}

func (d *drain) read(ns int64) {
	d.taken[d.step(ns)]++
	d.reads++
	d.lastReadNS = max(d.lastReadNS, ns)
}

// outcome counts the backlog as cleared once this share of it is gone.
func (d *drain) outcome(share float64) *benchresult.Backlog {
	cleared := func(ns, reads int64, whileWriting bool) *benchresult.Backlog {
		seconds := time.Duration(max(ns, 1)).Seconds()
		return &benchresult.Backlog{
			Messages: d.backlog, Seconds: seconds,
			MessagesPerSecond: float64(reads) / seconds, WhileWriting: whileWriting,
		}
	}
	allowed := max(negligibleBacklog, int64((1-share)*float64(d.backlog)))
	unread, reads := d.backlog, int64(0)
	for step := range d.step(d.lastWriteNS) {
		unread += d.arrived[step] - d.taken[step]
		reads += d.taken[step]
		if unread <= allowed && reads > 0 {
			return cleared((step+1)*d.stepNS, reads, true)
		}
	}
	return cleared(d.lastReadNS, d.reads, false)
}

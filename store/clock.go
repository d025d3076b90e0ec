package store

import (
	"runtime"
	"time"
)

var epoch = time.Now()

// now reads the monotonic clock, in nanoseconds.
func now() int64 { return int64(time.Since(epoch)) }

// The kernel may queue a woken thread behind a spinning one, even while another
// core is idle, and leave it there for milliseconds. So spinning yields at times.
const yieldEveryNS, yieldTakesNS = 100_000, 2_000

// pacer holds one producer back until its next append is due.
type pacer struct {
	spinNS    int64
	yieldedAt int64
	alarm     alarm
}

// waitUntil returns the time, once it is due.
func (p *pacer) waitUntil(due int64) int64 {
	t := now()
	if due-t > p.spinNS {
		for ; due-t > p.spinNS; t = now() {
			p.alarm.sleep(time.Duration(due - t - p.spinNS))
		}
	} else {
		// Goroutines that the last append woke are queued behind this one. They would
		// run now if it slept, so spinning must not hold them up.
		runtime.Gosched()
	}
	for ; t < due; t = now() {
		if t-p.yieldedAt > yieldEveryNS && due-t > yieldTakesNS {
			p.yieldedAt = t
			yieldCore()
		}
	}
	return t
}

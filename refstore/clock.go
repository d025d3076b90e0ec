package refstore

import "time"

// maxClockStep is the largest step back between two runs that store times ride out.
const maxClockStep = 24 * time.Hour

// A clock gives store times, in Unix milliseconds. They never step back, so that
// lookups by time can bisect.
type clock struct {
	millis int64
	read   time.Time     // when the wall clock was last read
	valid  time.Duration // how long from then until its millisecond ends
}

// now reads the wall clock once a millisecond, since the monotonic clock alone
// takes half as long.
func (c *clock) now() int64 {
	if time.Since(c.read) >= c.valid {
		c.read = time.Now()
		c.millis = max(c.millis, c.read.UnixMilli())
		c.valid = time.Millisecond - time.Duration(c.read.Nanosecond())%time.Millisecond
	}
	return c.millis
}

// resume goes on from the last record of an earlier run, in case the wall clock has been
// set back since. If that record is far ahead, the earlier clock may as well have been the
// wrong one, and to wait for it would freeze store times, and expiry by age, for as long.
func (c *clock) resume(lastTime int64) {
	if time.Until(time.UnixMilli(lastTime)) <= maxClockStep {
		c.millis = lastTime
	}
}

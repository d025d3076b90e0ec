package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/commitlab/internal/bench/machine"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

const (
	// A warm-up goes on in rounds of half its length while the store still gets
	// faster by this factor, as a JVM does.
	stillWarming    = 1.1
	maxWarmupRounds = 8
	maxWarmupRound  = 30 * time.Second

	maxTouchedBytes = 4 << 30
)

// contender is one store on one load. Its driver stays alive, and warm, between
// repetitions.
type contender struct {
	subject
	session *session
	script  *script
	number  int // of its summary, from 1

	drivers  *driver.Keeper
	hello    protocol.Hello
	ranUnder store.Promise

	rate    float64
	search  []benchresult.RateTrial
	runs    []benchresult.BenchRun // the scored ones
	pooled  latencies
	syncs   *float64
	notes   []string
	failure error
}

func newContender(s *session, script *script, subject subject, number int) *contender {
	c := &contender{
		subject: subject, session: s, script: script, number: number,
		ranUnder: script.load.Promise, rate: script.load.Rate, pooled: newLatencies(),
	}
	c.drivers = &driver.Keeper{Spec: c.Spec, Settings: c.settings(), Timeout: s.Timeout}
	return c
}

func (c *contender) id() benchresult.BenchCase {
	id := c.script.load.id
	id.Store = c.Name
	return id
}

func (c *contender) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

func (c *contender) writeOnly() bool { return driver.Claims(c.hello, c.ranUnder, store.WriteOnly) }

func (c *contender) settings() protocol.Open {
	return protocol.Open{Options: c.options, LogFileBytes: c.script.load.LogFileBytes}
}

// start replaces the driver with a new process.
func (c *contender) start(ctx context.Context) error {
	if _, err := c.drivers.Restart(ctx); err != nil {
		return err
	}
	hello := c.drivers.Hello()
	ranUnder, err := driver.ChoosePromise(hello, c.script.load.Promise)
	if err == nil {
		c.hello, c.ranUnder = hello, ranUnder
	}
	return err
}

func (c *contender) stop() { c.drivers.Stop() }

// getReady does all that comes before the first repetition.
func (c *contender) getReady(ctx context.Context) (err error) {
	if err = c.ensureWarm(ctx); err == nil && c.script.load.FindRate {
		c.session.report(c, "searching for the highest rate")
		c.rate, err = highestRate(func(rate float64) (benchresult.RateTrial, error) { return c.try(ctx, rate) })
	}
	if err != nil && (ctx.Err() == nil || isLoss(err)) {
		c.session.result.Runs = append(c.session.result.Runs, c.row(1, newRecording(), err))
	}
	return err
}

// ensureWarm leaves a warm driver that may open another folder.
func (c *contender) ensureWarm(ctx context.Context) error {
	if c.drivers.CanOpen() {
		return nil
	}
	if err := c.start(ctx); err != nil || c.script.load.Warmup == 0 {
		return err
	}
	if c.hello.MaxOpens == 1 {
		c.note("not warmed up, since its driver opens only one folder")
		return nil
	}
	return c.inFolder(ctx, func(f *folder) error { return f.warmUp(ctx) })
}

func (f *folder) warmUp(ctx context.Context) error {
	l := f.script.load
	length := min((l.Warmup+1)/2, maxWarmupRound)
	planned := int((l.Warmup + length - 1) / length)
	rounds := max(planned, maxWarmupRounds)
	var fastest, quickest float64
	for round := range rounds {
		r := newRecording()
		if err := f.write(ctx, f.traffic(f.rate, length, l.maxBytes/int64(rounds)), r); errors.Is(err, errNoAppend) {
			return nil // too short a warm-up is no reason to fail
		} else if err != nil {
			return err
		}
		f.script.expect(r)
		speed, quickness := r.messagesPerSecond(), 1/float64(r.service.Summary().P50+1)
		if round+1 >= planned && speed < fastest*stillWarming && quickness < quickest*stillWarming {
			break
		}
		fastest, quickest = max(fastest, speed), max(quickest, quickness)
	}
	return nil
}

// expect notes how much a full run at this recording's speed would write.
func (s *script) expect(r *recording) {
	l := s.load
	messages := r.messagesPerSecond() * l.Duration.Seconds()
	if l.Messages > 0 {
		messages = min(messages, float64(l.Messages))
	}
	s.peakBytes = max(s.peakBytes, int64(min(messages*l.messageBytes(), float64(l.maxBytes))))
}

// inTouchedFolder is inFolder for timed work. Every store gets as much memory
// touched as the hungriest needs, with a margin.
func (c *contender) inTouchedFolder(ctx context.Context, use func(*folder) error) error {
	if err := c.ensureWarm(ctx); err != nil {
		return err
	}
	l := c.script.load
	machine.TouchMemory(ctx, min(c.script.peakBytes*5/4+l.HistoryBytes+l.BacklogBytes+2*l.LogFileBytes, maxTouchedBytes))
	return c.inFolder(ctx, use)
}

package crash

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/keyed"
)

const (
	tallySlots = 1 << 19
	maxDoubts  = 8

	// A row gives up after this many scenarios in a row that failed to run, or
	// that showed no new state.
	maxTroubles = 10
	maxBarren   = 500

	// callGrace is how long a call may go on after the row's time is up, before
	// it is taken for a hang.
	callGrace = 3 * time.Second
)

// row is the campaign for one store and promise.
type row struct {
	config    Config
	subject   *subject
	scratch   string
	index, of int

	generator *scenario.Generator
	notes     []string
	tally     *tally
	findings  *findings

	// Scenarios are numbered in two series, quick ones even and slow ones odd.
	begun [2]atomic.Uint64

	began   time.Time
	elapsed time.Duration

	// stopSearching starts no more work, but lets the work on a violation end.
	stopSearching context.CancelCauseFunc

	mu     sync.Mutex
	doubts []string
}

func newRow(c Config, s *subject, scratch string) *row {
	r := &row{config: c, subject: s, scratch: scratch, tally: newTally(s, 0), findings: newFindings()}
	r.generator, r.notes = scenario.NewGenerator(c.Workload, s.scenarioFaults())
	return r
}

func (r *row) doubt(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	said := slices.ContainsFunc(r.doubts, func(other string) bool { return firstLine(other) == firstLine(text) })
	if !said && len(r.doubts) < maxDoubts {
		r.doubts = append(r.doubts, text)
	}
}

// run searches for at most share, if that is not zero, and then lets the calls in flight end.
func (r *row) run(ctx context.Context, share time.Duration) error {
	if len(r.doubts) > 0 {
		return nil
	}
	if len(r.tally.hits) == 0 {
		r.doubt(fmt.Sprintf("no fault asked for applies: %s", r.subject.excuse(r.subject.faults[0])))
		return nil
	}
	r.began = time.Now()
	defer func() { r.elapsed, r.tally.recent = time.Since(r.began), nil }()
	calls := ctx
	if share > 0 {
		hung := fmt.Errorf("%s: the driver %w: a call was still waiting %v after the time ran out", r.subject.spec.Name, driver.ErrTimeout, callGrace)
		var cancel context.CancelFunc
		calls, cancel = context.WithTimeoutCause(ctx, share+callGrace, hung)
		defer cancel()
		ctx, cancel = context.WithTimeoutCause(ctx, share, errFinished)
		defer cancel()
	}
	var searching context.Context
	searching, r.stopSearching = context.WithCancelCause(ctx)
	defer r.stopSearching(errFinished)
	r.tally.recent, r.tally.limit = make([]uint64, tallySlots), r.config.States
	r.tally.atLimit = func() { r.stopSearching(errFinished) }

	var group errgroup.Group
	// Slow scenarios mostly sleep, so they get a worker on top of the jobs.
	for job := range r.config.Jobs + 1 {
		group.Go(func() error {
			err := r.work(ctx, searching, calls, job == r.config.Jobs)
			if err != nil {
				r.stopSearching(errFinished)
			}
			return err
		})
	}
	defer r.reportProgress(share)()
	return group.Wait()
}

// work runs scenarios while searching lasts, and follows up violations while ctx does.
func (r *row) work(ctx, searching, calls context.Context, slow bool) (err error) {
	if searching.Err() != nil {
		return nil // a worker may cost a loop device and a file system
	}
	w, err := newWorker(r.subject, r.tally, r.scratch)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.close()) }()
	w.calls = calls
	for troubles, barren := 0, 0; searching.Err() == nil; {
		states := r.tally.stateCount()
		err := r.runScenario(ctx, searching, w, r.generator.Generate(r.nextSeed(slow), slow))
		switch {
		case interrupted(searching, err), interrupted(calls, err) && !errors.Is(err, driver.ErrTimeout):
		case errors.Is(err, errCannotRun):
			return err
		case err != nil:
			r.doubt(err.Error())
			troubles++
		default:
			troubles = 0
		}
		if barren++; r.tally.stateCount() > states {
			barren = 0
		}
		if barren == maxBarren {
			r.doubt(fmt.Sprintf("%d scenarios in a row showed no new state", maxBarren))
		}
		if troubles == maxTroubles || barren == maxBarren {
			r.stopSearching(errFinished)
		}
	}
	return nil
}

func (r *row) runScenario(ctx, searching context.Context, w *worker, s scenario.Scenario) error {
	// Kills and errors come from the chain itself, so a short campaign sees to those first.
	e := broadly
	if r.tally.lacks(FaultKill, FaultIO) {
		e = briefly
	}
	for found, err := range w.explore(searching, s, e) {
		if err != nil {
			return err
		}
		if err := r.pursue(ctx, w, found); err != nil {
			return err
		}
	}
	return nil
}

func (r *row) series(slow bool) (crashresult.Series, *atomic.Uint64) {
	parity := uint64(0)
	if slow {
		parity = 1
	}
	begun := &r.begun[parity]
	return crashresult.Series{First: 2*uint64(r.config.Shard-1) + parity, Step: 2 * uint64(r.config.Shards), Count: begun.Load()}, begun
}

func (r *row) nextSeed(slow bool) uint64 {
	series, begun := r.series(slow)
	number := series.First + series.Step*(begun.Add(1)-1)
	return keyed.Sum(r.config.Seed, binary.LittleEndian.AppendUint64(nil, number))
}

func (r *row) reportProgress(share time.Duration) (stop func()) {
	if r.config.Progress == nil {
		return func() {}
	}
	report := func() {
		p := Progress{Store: r.subject.spec.Name, Promise: string(r.subject.promise), States: r.tally.stateCount(), Violations: r.findings.count()}
		if share > 0 {
			p.Done = float64(time.Since(r.began)) / float64(share)
		}
		if r.config.States > 0 {
			p.Done = max(p.Done, float64(p.States)/float64(r.config.States))
		}
		p.Done = (float64(r.index) + min(1, p.Done)) / float64(r.of)
		r.config.Progress(p)
	}
	stopped := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for ticks := time.Tick(250 * time.Millisecond); ; {
			select {
			case <-ticks:
				report()
			case <-stopped:
				report()
				return
			}
		}
	})
	return func() { close(stopped); reporter.Wait() }
}

func (r *row) result(cutShort bool) crashresult.Target {
	if cutShort {
		r.doubt("the campaign was cut short")
	}
	for _, text := range r.findings.doubts(r.config.Known) {
		r.doubt(text)
	}
	if r.tally.stateCount() > 0 && !r.tally.acknowledged.Load() {
		r.doubt("the store acknowledged no append, so it promised nothing")
	}
	if refusal := r.tally.refusal.Load(); refusal != nil {
		r.doubt(*refusal)
	}
	s := r.subject
	quick, _ := r.series(false)
	slow, _ := r.series(true)
	campaign := crashresult.Target{
		Store: s.spec.Name, Promise: string(s.promise), Disk: s.disk, Faults: s.faults, Workload: r.config.Workload.Name,
		Seed: r.config.Seed, Shard: fmt.Sprintf("%d/%d", r.config.Shard, r.config.Shards),
		States: r.tally.stateCount(), Seconds: r.elapsed.Seconds(), Violations: r.findings.confirmed(), Doubts: r.doubts,
		StoreVersion: s.hello.Version, RanUnder: string(s.ranUnder), Options: s.options, Settings: s.offer().Settings, Claims: s.offer().Claims,
		Scenarios: []crashresult.Series{quick, slow}, NotCovered: s.notCovered(),
	}
	for _, note := range r.notes {
		campaign.NotCovered = append(campaign.NotCovered, "the workload's full size: "+note)
	}
	campaign.Hits, campaign.Failpoints = r.tally.counts()
	return campaign
}

package crash

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/explore"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/keyed"
)

const (
	// A search gives up once one worker has had this many scenarios in a row that
	// failed to run, or that showed no new state.
	maxFailedScenarios = 10
	maxBarrenScenarios = 500

	// After the target's time is up, a call may go on for callGrace, or for slowCallFactor
	// times the slowest that was answered, before it is taken for a hang.
	callGrace      = 3 * time.Second
	slowCallFactor = 10

	// confirmGrace is how long it may take then to diagnose and confirm what has been found.
	confirmGrace = time.Minute
)

// search is the part of a campaign that concerns one target.
type search struct {
	config    Config
	target    *target.Target
	scratch   string
	index, of int // Its place among the campaign's searches.

	generator  generator
	guide      *guide
	large      largeTurns
	scaledDown []string // How the scenarios are smaller than the workload.
	quick      numbering
	slow       numbering

	tally    *tally
	findings *findings
	doubts   doubts
	shared   explore.Shared

	warnings  []string
	exhausted atomic.Bool

	diagnosing atomic.Int64 // The workers have spent so many nanoseconds on diagnoses.
	shrinkJobs chan shrinkJob

	saving       sync.Mutex
	replayOwners map[string]string // It maps the name of each replay file to its signature and cause.

	began   time.Time
	elapsed time.Duration

	// stop starts no more work, but lets the triage of a violation end.
	stop func()
}

func newSearch(c Config, t *target.Target, scratch string) *search {
	s := &search{config: c, target: t, scratch: scratch, tally: newTally(t), findings: newFindings(t, c.Known), replayOwners: map[string]string{}}
	s.generator = scenario.CommandGenerator{Faults: t.ScenarioFaults()}
	if t.Command == nil {
		s.large.generator, s.scaledDown = scenario.NewGenerator(c.Workload, t.ScenarioFaults())
		s.generator = s.large.generator
	}
	s.guide = newGuide(s.generator, t.ScenarioFaults())
	// Quick scenarios have even numbers and slow ones odd, and the shards take
	// turns at both, so that no two workers or shards ever run the same one.
	first, step := 2*uint64(c.Shard-1), 2*uint64(c.Shards)
	s.quick = numbering{first: first, step: step}
	s.slow = numbering{first: first + 1, step: step}
	return s
}

// numbering gives out the numbers of one series of scenarios.
type numbering struct {
	first, step uint64
	taken       atomic.Uint64
}

func (n *numbering) nextSeed(campaignSeed uint64) uint64 {
	number := n.first + n.step*(n.taken.Add(1)-1)
	return keyed.Sum(campaignSeed, binary.LittleEndian.AppendUint64(nil, number))
}

func (n *numbering) series() crashresult.Series {
	return crashresult.Series{First: n.first, Step: n.step, Count: n.taken.Load()}
}

// phases are the contexts that end a search; see the package's comment on time.
type phases struct{ searching, shrinking, calls, confirming context.Context }

// run searches for at most share, if that is not zero, and then lets the calls in flight end.
func (s *search) run(ctx context.Context, share time.Duration) error {
	if len(s.doubts.list()) > 0 {
		return nil
	}
	if !s.tally.hasFaults() {
		s.doubts.add("no fault asked for applies: " + s.target.Exemption(s.target.Faults[0]))
		return nil
	}
	s.began = time.Now()
	defer func() { s.elapsed = time.Since(s.began) }()

	p := phases{shrinking: ctx, calls: ctx, confirming: ctx}
	if share > 0 {
		var cancel context.CancelFunc
		p.shrinking, cancel = context.WithTimeoutCause(ctx, share, errFinished)
		defer cancel()
		p.confirming, cancel = context.WithTimeoutCause(ctx, share+confirmGrace, errFinished)
		defer cancel()
		p.calls, cancel = s.untilCallsAreOverdue(ctx, share)
		defer cancel()
	}
	searching, cancel := context.WithCancelCause(p.shrinking)
	p.searching = session.LetCallsFinish(searching, p.calls)
	s.stop = func() { cancel(errFinished) }
	defer s.stop()

	s.tally.start(s.config.States, s.stop)
	defer s.tally.finish()
	defer s.reportProgress(share)()

	// There is room for every example that can be kept, so no worker waits for the shrinker.
	s.shrinkJobs = make(chan shrinkJob, 2*maxAttempts*maxGroups)
	shrunk := make(chan error)
	go func() { shrunk <- s.shrinkAll(p.shrinking, s.shrinkJobs) }()

	var workers errgroup.Group
	// Slow scenarios mostly sleep, so they get a worker on top of the jobs.
	jobs := s.config.Jobs + 1
	if s.target.Command != nil {
		jobs--
	}
	for job := range jobs {
		workers.Go(func() error {
			err := s.work(p, job == s.config.Jobs)
			if err != nil {
				s.stop()
			}
			return err
		})
	}
	err := workers.Wait()
	close(s.shrinkJobs)
	return errors.Join(err, <-shrunk)
}

// untilCallsAreOverdue returns a context that ends some time after share, when a call that
// is still in flight must be a hang. How long that is depends on how quick the store has been.
func (s *search) untilCallsAreOverdue(ctx context.Context, share time.Duration) (context.Context, context.CancelFunc) {
	calls, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(share, func() {
		grace := s.grace()
		select {
		case <-calls.Done():
		case <-time.After(grace):
			cancel(fmt.Errorf("%s: the driver %w: a call was still waiting %v after the time ran out", s.target.Spec.Name, driver.ErrTimeout, grace))
		}
	})
	return calls, func() {
		timer.Stop()
		cancel(nil)
	}
}

func (s *search) grace() time.Duration {
	return max(callGrace, slowCallFactor*max(s.target.StartTime, s.tally.slowest())).Round(time.Second)
}

// work runs scenarios until the search ends. An error means that the campaign cannot go on.
func (s *search) work(p phases, slow bool) (err error) {
	if p.searching.Err() != nil {
		return nil // An explorer may cost a loop device and a file system.
	}
	explorer, err := explore.New(s.target, s.scratch, &s.shared)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, explorer.Close()) }()
	failed, barren := 0, 0
	for p.searching.Err() == nil {
		statesBefore := s.tally.stateCount()
		err := s.runNext(p, explorer, slow)
		switch {
		case session.Interrupted(p.searching, err):
		case session.Interrupted(p.calls, err) && !errors.Is(err, driver.ErrTimeout):
		case errors.Is(err, session.ErrCannotRun):
			return err
		case err != nil:
			s.doubts.add(err.Error())
			failed++
		default:
			failed = 0
		}
		barren++
		if s.tally.stateCount() > statesBefore {
			barren = 0
		}
		switch {
		case failed == maxFailedScenarios:
			s.stop()
		case s.target.Command != nil:
			if s.commandIsExhausted(barren) {
				s.exhausted.Store(true)
				s.stop()
			}
		case barren == maxBarrenScenarios:
			s.doubts.add(fmt.Sprintf("%d scenarios in a row showed no new state", maxBarrenScenarios))
			s.stop()
		}
	}
	return nil
}

func (s *search) runNext(p phases, explorer *explore.Explorer, slow bool) error {
	if slow {
		return s.runScenario(p, explorer, s.generator.Generate(s.slow.nextSeed(s.config.Seed), true), s.budget())
	}
	seed := s.quick.nextSeed(s.config.Seed)
	if way, due := s.large.begin(s.tally.stateCount(), time.Since(s.began), s.scratch); due {
		return s.runLarge(p, explorer, s.large.generator.GenerateLarge(seed, way))
	}
	if next, guided := s.guide.next(seed, time.Duration(s.config.Jobs)*time.Since(s.began)); guided {
		began := time.Now()
		defer func() { s.guide.spend(time.Since(began)) }()
		return s.runScenario(p, explorer, next, explore.Narrowly)
	}
	return s.runScenario(p, explorer, s.generator.Generate(seed, false), s.budget())
}

func (s *search) budget() explore.Budget {
	// Kills and I/O errors come only from the chains, and a class that never fired
	// leaves the target undecided. So until they have, little time goes on branches.
	if s.tally.lacks(target.Kill, target.IO) {
		return explore.Briefly
	}
	return explore.Broadly(s.tally.stateCount())
}

func (s *search) runScenario(p phases, explorer *explore.Explorer, next scenario.Scenario, budget explore.Budget) error {
	next.FaultyRecoveries = s.guide.faultyRecoveries(next.Seed)
	for found, err := range explorer.Explore(p.searching, next, budget, learner{s.tally, s.guide}) {
		if err != nil {
			return err
		}
		if found.Hang {
			return s.triageHang(p.shrinking, explorer, found)
		}
		if err := s.triage(p, explorer, found); err != nil {
			return err
		}
	}
	return nil
}

// runLarge runs a large scenario. Its violations count like any other, but if it fails
// to run, hangs or meets a limit of the machine, it is only listed as not covered.
func (s *search) runLarge(p phases, explorer *explore.Explorer, large scenario.Scenario) error {
	began := time.Now()
	var misfit, fatal error
	for found, err := range explorer.Explore(p.searching, large, explore.Briefly, s.tally) {
		switch {
		case err != nil:
			misfit = err
		case found.Hang || meetsALimit(found):
			misfit = errors.New(found.Violation.Message)
		default:
			fatal = s.triage(p, explorer, found)
		}
		if misfit != nil || fatal != nil {
			break
		}
	}
	finished := p.searching.Err() == nil
	if !finished {
		misfit = nil
	}
	s.large.end(large.Large, time.Since(began), finished, misfit)
	return fatal
}

// meetsALimit reports whether a store ran out of descriptors or memory with none withheld by us.
func meetsALimit(f *explore.Finding) bool {
	message := strings.ToLower(f.Violation.Message)
	ranOut := strings.Contains(message, syscall.EMFILE.Error()) || strings.Contains(message, syscall.ENOMEM.Error())
	return ranOut && !f.History.HasIOError()
}

// learner is the tally, and also shows the guide what the scenario's own sessions did.
type learner struct {
	*tally
	guide *guide
}

func (l learner) Ran(folder *disk.Folder, d session.Description, outcome session.Outcome) {
	l.tally.Ran(folder, d, outcome)
	index := slices.IndexFunc(d.Scenario.Sessions, func(plan scenario.Session) bool { return plan.Seed == d.Plan.Seed })
	// A scenario that mostly sleeps would be slow to return to.
	if index >= 0 && d.Scenario.Pauses() < time.Second {
		l.guide.learn(d.Scenario, index, outcome.Trace)
	}
}

func (s *search) result(cutShort bool) crashresult.Target {
	if cutShort {
		s.doubts.add("the campaign was cut short")
	}
	s.doubts.add(s.tally.doubts()...)
	s.doubts.add(s.findings.doubts()...)
	if states := s.tally.stateCount(); states < s.config.MinStates {
		s.doubts.add(fmt.Sprintf("only %d states were checked, and --min-states is %d", states, s.config.MinStates))
	}

	t := s.target
	result := crashresult.Target{
		Store: t.Spec.Name, LabelOf: t.Spec.LabelOf, Promise: string(t.Promise), Disk: t.Disk, Faults: t.Faults, Workload: s.config.Workload.Name,
		Seed: s.config.Seed, Shard: fmt.Sprintf("%d/%d", s.config.Shard, s.config.Shards),
		States: s.tally.stateCount(), Seconds: s.elapsed.Seconds(), Violations: s.findings.confirmed(), Doubts: s.doubts.list(),
		StoreVersion: t.Hello.Version, RanUnder: string(t.RanUnder), Options: t.Options, Settings: t.Offer().Settings, Claims: t.Offer().Claims,
		Scenarios: []crashresult.Series{s.quick.series(), s.slow.series()}, NotCovered: t.NotCovered(),
	}
	if t.Command != nil {
		result.Check, result.Exhausted, result.Warnings = t.Command.Check, s.exhausted.Load(), s.warnings
	}
	if t.From != nil {
		result.From = fmt.Sprintf("%016x", t.From.Digest())
	}
	for _, note := range s.scaledDown {
		result.NotCovered = append(result.NotCovered, "the workload's full size: "+note)
	}
	result.NotCovered = append(result.NotCovered, s.large.notCovered()...)
	result.Hang = s.findings.savedHang()
	for _, name := range s.tally.withheldFeatures() {
		result.Notes = append(result.Notes, fmt.Sprintf("the store asked for %s, which the supervisor cannot follow; it was refused, as by a kernel without it", name))
	}
	if s.shared.Isolated() {
		result.Notes = append(result.Notes, "the store can tell whether its earlier process lives, so each crash was given a new one")
	}
	s.tally.report(&result)
	if result.Exhausted && result.Behaviour != nil {
		result.Behaviour.Growing = false // Many runs have since shown nothing new, though they added no state.
	}
	return result
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/keyed"
	"example.com/commitlab/store"
	"example.com/commitlab/workloads"
)

// roundTime is the shortest round.
const roundTime = 2 * time.Second

// setting is what one round of a hunt runs under.
type setting struct {
	promise store.Promise
	model   disk.Model
}

// method is how bugs are hunted. It is the same for every bug of a set.
type method struct {
	settings []setting // They take turns, a round each.
	faults   []string
	// roundTime gives the length of a round, counted from 0, in a hunt of this length.
	roundTime func(round int, limit time.Duration) time.Duration
}

// everything tries each promise and model in short rounds, so that a bug which needs the
// last is not kept waiting. Rounds double in length when each setting has had a turn,
// since a slow machine spends a short one on starting up.
var everything = method{
	settings:  []setting{{store.Power, disk.Linux}, {store.Kill, disk.Posix}, {store.Power, disk.Posix}, {store.Kill, disk.Linux}},
	faults:    target.Classes(),
	roundTime: func(round int, _ time.Duration) time.Duration { return roundTime << (round / 4) },
}

// defaults is `crashtest run` with no flag but a duration, which is what a user would try.
var defaults = method{
	settings:  []setting{{store.Power, disk.Linux}, {store.Kill, disk.Linux}},
	faults:    target.DefaultClasses(),
	roundTime: func(_ int, limit time.Duration) time.Duration { return limit / 2 },
}

func (b bug) method() method {
	if b.set != "" {
		return defaults
	}
	return everything
}

// hunter runs the ordinary campaign against one build of a store.
type hunter struct {
	bug      bug
	program  string
	workload workloads.Workload
	jobs     int
	out      string // receives the replay files
}

// outcome is the result of the rounds with one seed.
type outcome struct {
	bug     bug
	seed    uint64
	states  int64 // up to the first finding
	elapsed time.Duration

	violation *crashresult.Violation // the first, or nil
	setting   setting                // under which it was found
	met       diagnoses              // of that round
	doubt     string                 // trouble in a round, such as a hang

	causes *causeTrial // It is nil unless one was asked for, and the bug was caught.

	tried, fired map[string]bool // settings, and fault classes
}

func newOutcome(b bug, seed uint64) outcome {
	return outcome{bug: b, seed: seed, tried: map[string]bool{}, fired: map[string]bool{}}
}

// hunt runs rounds until the first violation or the limit; the control may stop
// once it has held for enough.
func (h hunter) hunt(ctx context.Context, seed uint64, length, enough, limit time.Duration) (outcome, error) {
	o := newOutcome(h.bug, seed)
	m := h.bug.method()
	began := time.Now()
	for i := 0; o.violation == nil && limit-o.elapsed > roundTime/2 && (o.elapsed < enough || !o.passed()); i++ {
		setting := m.settings[i%len(m.settings)]
		config := h.round(setting, seed, i, min(m.roundTime(i, length), limit-o.elapsed))
		config.FirstOnly = true
		result, met, err := h.runAndDiagnose(ctx, config)
		if err != nil {
			return o, err
		}
		o.elapsed, o.met = time.Since(began), met
		o.add(result)
	}
	return o, nil
}

func (h hunter) round(s setting, seed uint64, number int, duration time.Duration) crash.Config {
	return crash.Config{
		Stores: []driver.Spec{{Name: h.bug.name(), Argv: []string{h.program}}}, Workload: h.workload,
		Promises: []store.Promise{s.promise}, Disk: string(s.model), Faults: h.bug.method().faults,
		Duration: duration, Seed: keyed.Sum(seed, fmt.Append(nil, "round ", number)),
		Shard: 1, Shards: 1, Jobs: h.jobs, OpTimeout: crash.DefaultOpTimeout,
		Unshrunk: true, Out: filepath.Join(h.out, fmt.Sprint("seed-", seed)),
	}
}

func (h hunter) run(ctx context.Context, config crash.Config) (crashresult.Target, error) {
	result, err := crash.Run(ctx, config)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return crashresult.Target{}, fmt.Errorf("%s: %w", h.bug.name(), err)
	}
	return result.Stores[0], nil
}

// add takes in a round. One that is undecided only because it was too short for
// every fault to fire is no trouble: other rounds can make up for it.
func (o *outcome) add(result crashresult.Target) {
	if result.Verdict == crashresult.Violated {
		first := slices.MinFunc(result.Violations, func(a, b crashresult.Violation) int { return cmp.Compare(a.FirstState, b.FirstState) })
		o.violation, o.setting = &first, setting{store.Promise(result.Promise), disk.Model(result.Disk)}
		o.states += first.FirstState
		return
	}
	o.states += result.States
	if len(result.Doubts) > 0 {
		o.doubt = result.Doubts[0]
	}
	if result.States > 0 {
		o.tried[result.Promise+" "+result.Disk] = true
	}
	for class, hits := range result.Hits {
		if hits > 0 {
			o.fired[class] = true
		}
	}
}

// passed reports whether a bug was caught, or the control held.
func (o outcome) passed() bool {
	if m := o.bug.method(); o.bug.number == 0 {
		return o.violation == nil && o.doubt == "" && len(o.tried) == len(m.settings) && len(o.fired) == len(m.faults)
	}
	return o.violation != nil
}

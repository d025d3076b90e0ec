package main

import (
	"context"
	"fmt"
	"path/filepath"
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

// roundTime is short, so that a bug which needs the last setting is not kept waiting.
const roundTime = 2 * time.Second

// settings take turns, a round each. They are the same for every bug.
var settings = []struct {
	promise store.Promise
	model   disk.Model
}{
	{store.Power, disk.Linux},
	{store.Kill, disk.Posix},
	{store.Power, disk.Posix},
	{store.Kill, disk.Linux},
}

// hunter runs the ordinary campaign against one build of refstore.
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
	states  int64
	elapsed time.Duration

	violation *crashresult.Violation // the first, or nil
	promise   string                 // under which it was found
	doubt     string                 // trouble in a round, such as a hang

	tried, fired map[string]bool // settings, and fault classes
}

func newOutcome(b bug, seed uint64) outcome {
	return outcome{bug: b, seed: seed, tried: map[string]bool{}, fired: map[string]bool{}}
}

// hunt runs rounds until the first violation or the limit; the control may stop
// once it has held for enough. Rounds double in length when each setting has had
// a turn, since a slow machine spends a short one on starting up.
func (h hunter) hunt(ctx context.Context, seed uint64, enough, limit time.Duration) (outcome, error) {
	o := newOutcome(h.bug, seed)
	began := time.Now()
	for i := 0; o.violation == nil && limit-o.elapsed > roundTime/2 && (o.elapsed < enough || !o.passed()); i++ {
		setting := settings[i%len(settings)]
		result, err := crash.Run(ctx, crash.Config{
			Stores: []driver.Spec{{Name: h.bug.name(), Argv: []string{h.program}}}, Workload: h.workload,
			Promises: []store.Promise{setting.promise}, Disk: string(setting.model), Faults: target.Classes(),
			Duration: min(roundTime<<(i/len(settings)), limit-o.elapsed), Seed: keyed.Sum(seed, fmt.Append(nil, "round ", i)),
			Shard: 1, Shards: 1, Jobs: h.jobs, OpTimeout: crash.DefaultOpTimeout,
			FirstOnly: true, Unshrunk: true, Out: filepath.Join(h.out, fmt.Sprint("seed-", seed)),
		})
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return o, fmt.Errorf("%s: %w", h.bug.name(), err)
		}
		o.elapsed = time.Since(began)
		o.add(result.Stores[0])
	}
	return o, nil
}

// add takes in a round. One that is undecided only because it was too short for
// every fault to fire is no trouble: other rounds can make up for it.
func (o *outcome) add(row crashresult.Target) {
	o.states += row.States
	if row.Verdict == crashresult.Violated {
		o.violation, o.promise = &row.Violations[0], row.Promise
	} else if len(row.Doubts) > 0 {
		o.doubt = row.Doubts[0]
	}
	if row.States > 0 {
		o.tried[row.Promise+" "+row.Disk] = true
	}
	for class, hits := range row.Hits {
		if hits > 0 {
			o.fired[class] = true
		}
	}
}

// passed reports whether a bug was caught, or the control held.
func (o outcome) passed() bool {
	if o.bug.number == 0 {
		return o.violation == nil && o.doubt == "" && len(o.tried) == len(settings) && len(o.fired) == len(target.Classes())
	}
	return o.violation != nil
}

package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	benchresult "example.com/commitlab/internal/bench/result"
	crashrender "example.com/commitlab/internal/crash/render"
	crashresult "example.com/commitlab/internal/crash/result"
)

// This file keeps a ranking fair. A store that met more kinds of fault had more chances
// to fail, so the stores of one comparison are judged only on what all of them met.

// fewPromiseStates is the least that a ranking needs of the fault that the promise is
// about, however many states the other faults gave.
const fewPromiseStates = 100

// commonFaults is what all the crash-tested stores of a comparison met.
type commonFaults struct {
	classes []string
	posix   bool // All were tested on the posix model, which can lose more than the others.
}

// statesUnder returns the states that a fault class gave, or its hits in a result from
// before states were counted by class.
func (t Target) statesUnder(class string) int64 {
	if t.ByFault == nil {
		return t.Hits[class]
	}
	return t.ByFault[class].States
}

// fired lists the fault classes that reached the store in any of the targets.
func fired(targets ...Target) []string {
	return slices.DeleteFunc(crashresult.FaultClasses(), func(class string) bool {
		return !slices.ContainsFunc(targets, func(t Target) bool { return t.Hits[class] > 0 })
	})
}

// Fired lists the fault classes that reached the store, which may be fewer than were asked for.
func (t Target) Fired() []string { return fired(t) }

// faultsInCommon leaves out a store whose promise was never put to the test. It cannot
// be ranked, so it must not narrow what the others are judged on.
func faultsInCommon(entries []Entry) commonFaults {
	common, anyTested := commonFaults{crashresult.FaultClasses(), true}, false
	for _, entry := range entries {
		if !slices.ContainsFunc(entry.evidence, Target.testsPromise) {
			continue
		}
		anyTested = true
		met := fired(entry.evidence...)
		common.classes = slices.DeleteFunc(common.classes, func(class string) bool { return !slices.Contains(met, class) })
		common.posix = common.posix && slices.ContainsFunc(entry.evidence, func(t Target) bool { return t.Disk == "posix" })
	}
	if !anyTested {
		return commonFaults{}
	}
	return common
}

func (c commonFaults) lacks(class string) bool { return !slices.Contains(c.classes, class) }

// narrow returns the target as if it had met no other faults.
func (c commonFaults) narrow(t Target) Target {
	hadViolations := len(t.Violations) > 0
	t.Violations = slices.DeleteFunc(slices.Clone(t.Violations), func(v crashresult.Violation) bool {
		return slices.ContainsFunc(v.Faults, c.lacks) || v.Needs == "posix" && !c.posix
	})
	if hadViolations && len(t.Violations) == 0 {
		t.Verdict = crashresult.Held
		if len(t.Doubts) > 0 {
			t.Verdict, t.Reason = crashresult.Undecided, t.Doubts[0]
		}
	}
	if slices.ContainsFunc(t.Fired(), c.lacks) {
		t.States = 0
		for _, class := range c.classes {
			t.States += t.statesUnder(class)
		}
	}
	t.Hits = maps.Clone(t.Hits)
	maps.DeleteFunc(t.Hits, func(class string, _ int64) bool { return c.lacks(class) })
	return t
}

// judge returns the status by which an entry is ranked.
func (c commonFaults) judge(entry Entry, bench benchresult.Bench) CrashStatus {
	if !slices.ContainsFunc(entry.evidence, Target.testsPromise) {
		return entry.CrashStatus
	}
	var narrowed []Target
	var states, promiseStates int64
	for _, whole := range entry.evidence {
		t := c.narrow(whole)
		if len(whole.Fired()) > 0 && len(t.Fired()) == 0 && len(t.Violations) == 0 {
			continue // It tried only faults that others were spared.
		}
		narrowed = append(narrowed, t)
		states += t.States
		promiseStates += t.statesUnder(t.promiseFault())
	}
	status := crashStatusOf(entry.BenchSummary, bench, narrowed)
	if status.Verdict == Held && (crashresult.Caveat(states) != "" || promiseStates < fewPromiseStates) {
		status.Verdict = Undecided
		status.Detail = fmt.Sprintf("too thin to rank on: %s states, %s of them from the fault that its promise is about",
			humanize.Comma(states), humanize.Comma(promiseStates))
	}
	return status
}

// Basis says on which faults the comparison's stores are ranked. It is empty if none was crash-tested.
func (c Comparison) Basis() string {
	if len(c.common.classes) == 0 {
		return ""
	}
	var names []string
	for _, class := range c.common.classes {
		names = append(names, crashrender.FaultName(class))
	}
	return strings.Join(names, ", ")
}

// Beyond says what the store did under faults that are no part of its ranking, if that was worse.
func (e Entry) Beyond() string {
	if e.CrashStatus.Verdict != Violated || e.Ranked.Verdict == Violated {
		return ""
	}
	return "under faults that not all met, it " + e.CrashStatus.Detail
}

package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	benchresult "example.com/commitlab/internal/bench/result"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/store"
)

// Verdict is what the evidence says of a store's promise. Only Held means that it was kept.
type Verdict string

// The verdicts.
const (
	Held      Verdict = "held"
	Violated  Verdict = "violated"
	Undecided Verdict = "undecided"
	Untested  Verdict = "untested"
	WriteOnly Verdict = "write-only" // nothing can be read back, so there is no promise to test
)

// Label returns the verdict with a sign, so that colour never tells it alone.
func (v Verdict) Label() string {
	return map[Verdict]string{
		Held:      "✓ held",
		Violated:  "✗ violated",
		Undecided: "? undecided",
		Untested:  "not crash-tested",
		WriteOnly: "machine's limit",
	}[v]
}

// CrashStatus is what the crash tests say of a store's settings, and why.
type CrashStatus struct {
	Verdict Verdict
	Detail  string
	Anchor  string // of the target that decided it, if one did
}

// CrashStatus returns the target's verdict as evidence about the store. That is
// stricter than a gate in CI, which passes on known findings and on one shard.
func (t Target) CrashStatus() CrashStatus {
	status := CrashStatus{Undecided, t.Reason, t.ID}
	switch {
	case len(t.Violations) > 0:
		status.Verdict, status.Detail = Violated, t.breaches()
	case t.Verdict == crashresult.Violated:
		status.Verdict = Violated
	case t.Verdict != crashresult.Held:
	case t.Result.Partial != "":
		status.Detail = "ended early: " + t.Result.Partial
	case t.States <= 0:
		status.Detail = "no crash state was checked"
	case t.Shard != "1/1":
		status.Detail = "only shard " + t.Shard + ": merge the shards first"
	default:
		status.Verdict = Held
		status.Detail = "no violation in " + humanize.Comma(t.States) + " states" + crashresult.Caveat(t.States)
	}
	return status
}

func (t Target) breaches() string {
	var invariants []string
	known, posixOnly := true, true
	for _, v := range t.Violations {
		invariants = appendNew(invariants, v.Invariant)
		known = known && v.Known
		posixOnly = posixOnly && v.Needs == "posix"
	}
	text := "broke " + strings.Join(invariants, ", ")
	if posixOnly {
		text += ", on the posix model only"
	}
	if known {
		text += " (known)"
	}
	return text
}

// promiseFault returns the fault class that the promise is about. A store that never
// syncs passes any number of kills.
func (t Target) promiseFault() string {
	if store.Promise(t.Promise) != store.None {
		return t.Promise
	}
	if slices.Contains(t.Claims, string(store.NoPowerSafety)) {
		return "kill"
	}
	return "power"
}

func (t Target) testsPromise() bool { return t.Hits[t.promiseFault()] > 0 }

// evidenceFor returns the targets that ran with the settings that were measured: those
// that judged its promise, or else those that judged the stronger one that it ran under.
// If there are none, nearMiss may say what was tested instead.
// Effective settings are not compared, as campaigns shrink files and intervals.
func evidenceFor(measured benchresult.BenchSummary, targets []Target) (evidence []Target, nearMiss string) {
	var stronger []Target
	for _, t := range targets {
		switch {
		case cmp.Or(t.LabelOf, t.Store) != cmp.Or(measured.LabelOf, measured.Store) || t.RanUnder != measured.RanUnder:
		case t.StoreVersion != measured.StoreVersion:
			nearMiss = cmp.Or(nearMiss, "only another version was tested")
		case !maps.Equal(t.Options, measured.Options):
			nearMiss = "only other options were tested"
		case t.Promise == measured.Promise:
			evidence = append(evidence, t)
		case t.Promise == measured.RanUnder:
			stronger = append(stronger, t)
		}
	}
	if len(evidence) == 0 {
		return stronger, nearMiss
	}
	return evidence, nearMiss
}

// crashStatusOf returns what the targets say of the settings that were measured.
func crashStatusOf(measured benchresult.BenchSummary, bench benchresult.Bench, targets []Target) CrashStatus {
	for _, other := range bench.Summaries {
		if other.Verdict == benchresult.BenchViolated && other.Store == measured.Store && other.RanUnder == measured.RanUnder {
			return CrashStatus{Verdict: Violated, Detail: "lost or changed messages with no crash, in " + other.Workload}
		}
	}
	if isWriteOnly(measured) {
		return CrashStatus{Verdict: WriteOnly}
	}
	evidence, nearMiss := evidenceFor(measured, targets)
	if len(evidence) == 0 {
		return CrashStatus{Verdict: Untested, Detail: nearMiss}
	}
	status := weigh(evidence)
	if evidence[0].Promise == measured.Promise {
		return status
	}
	// To keep a stronger promise is to keep this one. To break it says nothing of this one.
	status.Detail = fmt.Sprintf("under %s: %s", measured.RanUnder, status.Detail)
	if status.Verdict == Violated {
		status.Verdict = Undecided
		status.Detail += "; not tested under " + measured.Promise
	}
	return status
}

func isWriteOnly(measured benchresult.BenchSummary) bool {
	return measured.Verdict == benchresult.BenchUnchecked || slices.Contains(measured.Claims, string(store.WriteOnly))
}

// weigh returns the worst status of targets that judged one store and promise.
func weigh(targets []Target) CrashStatus {
	for _, verdict := range []Verdict{Violated, Undecided} {
		for _, t := range targets {
			if status := t.CrashStatus(); status.Verdict == verdict {
				return status
			}
		}
	}
	i := slices.IndexFunc(targets, Target.testsPromise)
	if i < 0 {
		return CrashStatus{Undecided, "no fault that tests this promise was tried", targets[0].ID}
	}
	var states int64
	var disks []string
	for _, t := range targets {
		states += t.States
		disks = appendNew(disks, t.Disk)
	}
	detail := fmt.Sprintf("%s states (%s) on %s", humanize.Comma(states), strings.Join(fired(targets...), ", "), strings.Join(disks, " and "))
	return CrashStatus{Held, detail + crashresult.Caveat(states), targets[i].ID}
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

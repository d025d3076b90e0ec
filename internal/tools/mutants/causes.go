package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/commitlab/internal/crash"
	crashresult "example.com/commitlab/internal/crash/result"
)

// causeTrial is what a user of --known would do with one bug: make a list of its causes,
// and then run a gate with that list and a new seed.
type causeTrial struct {
	accepted, seen []string
	verdict        crashresult.Verdict // It is that of the gate.

	// met is what the gate diagnosed. If that was nothing, it is what the run which caught the bug did.
	met diagnoses
}

// diagnoses has, for each finding of a run, the causes of which any one would accept it.
// A report names only one of them, so reports alone would show too few bugs as hidden.
type diagnoses [][]string

const (
	// listFactor is how many times longer than the gate a run for the list is. If such a run
	// finds nothing new, about one gate in that many still does.
	listFactor = 15
	// maxListRuns ends a list that keeps growing. The gate then shows that it is incomplete.
	maxListRuns = 30
	// retryFactor is how many times longer the gate runs again, if some fault had no time to fire.
	retryFactor = 4

	// No hunt has so many rounds, so the seeds are new.
	firstListRound = 1000
	gateRound      = 2000
)

// listCauses does as docs/ci.md says: it accepts what a run finds, and runs again, until a run finds nothing new.
func listCauses(first string, run func(number int, known []string) ([]crashresult.Violation, error)) ([]string, error) {
	known := []string{first}
	for number := range maxListRuns {
		violations, err := run(number, known)
		if err != nil {
			return nil, err
		}
		grown := slices.Compact(slices.Sorted(slices.Values(append(causesOf(violations), known...))))
		if len(grown) == len(known) {
			break
		}
		known = grown
	}
	return known, nil
}

// tryCauses makes the list and runs the gate, both under the setting that caught the bug.
func (h hunter) tryCauses(ctx context.Context, caught outcome, duration time.Duration) (*causeTrial, error) {
	accepted, err := listCauses(caught.violation.Cause, func(number int, known []string) ([]crashresult.Violation, error) {
		config := h.round(caught.setting, caught.seed, firstListRound+number, listFactor*duration)
		config.Known, config.FirstOnly = known, true // A new cause means another run anyway.
		result, err := h.run(ctx, config)
		return result.Violations, err
	})
	if err != nil {
		return nil, err
	}
	trial := &causeTrial{accepted: accepted}
	config := h.round(caught.setting, caught.seed, gateRound, duration)
	config.Known = trial.accepted
	gate, met, err := h.runAndDiagnose(ctx, config)
	if err == nil && gate.Verdict == crashresult.Undecided && slices.Contains(slices.Collect(maps.Values(gate.Hits)), 0) {
		// It was too short for every fault to fire, which says nothing about causes.
		config.Duration *= retryFactor
		gate, met, err = h.runAndDiagnose(ctx, config)
	}
	trial.seen, trial.verdict, trial.met = causesOf(gate.Violations), gate.Verdict, met
	if len(trial.seen) == 0 {
		trial.met = caught.met
	}
	return trial, err
}

func (h hunter) runAndDiagnose(ctx context.Context, config crash.Config) (crashresult.Target, diagnoses, error) {
	var mu sync.Mutex
	var met diagnoses
	config.Diagnosed = func(causes []string) {
		mu.Lock()
		defer mu.Unlock()
		met = append(met, causes)
	}
	result, err := h.run(ctx, config)
	return result, met, err
}

func causesOf(violations []crashresult.Violation) []string {
	var causes []string
	for _, v := range violations {
		causes = append(causes, v.Cause)
	}
	slices.Sort(causes)
	return slices.Compact(causes)
}

// hides reports whether accepting one bug's causes would have passed all that the other's run met.
func (t *causeTrial) hides(other *causeTrial) bool {
	isAccepted := func(cause string) bool { return slices.Contains(t.accepted, cause) }
	return !slices.ContainsFunc(other.met, func(causes []string) bool { return !slices.ContainsFunc(causes, isAccepted) })
}

// causeRemarks gives the two rates. A gate that did not meet its bug
// passes whatever the list is, so it does not count in the first.
func (r report) causeRemarks() (remarks []string) {
	tried := slices.DeleteFunc(slices.Clone(r), func(o outcome) bool { return o.causes == nil })
	if len(tried) == 0 {
		return nil
	}
	var gates, passed, pairs, failed int
	for _, o := range tried {
		switch {
		case len(o.causes.seen) == 0:
		case o.causes.verdict == crashresult.Held:
			gates++
			passed++
		default:
			gates++
			remarks = append(remarks, fmt.Sprintf("%s was %s with its own causes accepted.", o.bug.name(), o.causes.verdict))
		}
		for _, other := range tried {
			if other.bug.number == o.bug.number {
				continue
			}
			pairs++
			if o.causes.hides(other.causes) {
				remarks = append(remarks, fmt.Sprintf("The causes of %s hide %s.", o.bug.name(), other.bug.name()))
			} else {
				failed++
			}
		}
	}
	return append(remarks, fmt.Sprintf("With one bug's causes accepted, it passed on a new seed in %d of %d cases, and another bug failed in %d of %d.",
		passed, gates, failed, pairs))
}

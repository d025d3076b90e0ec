package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	crashresult "example.com/commitlab/internal/crash/result"
)

// causeTrial is what a user of --known would do with one bug: accept the causes that one
// campaign found, and run another with a new seed.
type causeTrial struct {
	accepted, seen []string
	verdict        crashresult.Verdict // It is that of the second campaign.
}

// acceptFactor is how much longer the first campaign is. The docs tell users to take their list from a long run.
const acceptFactor = 4

// tryCauses runs both campaigns under the setting that caught the bug.
func (h hunter) tryCauses(ctx context.Context, caught outcome, duration time.Duration) (*causeTrial, error) {
	const firstRound = 1000 // No hunt has so many rounds, so the seeds are new.
	first, err := h.run(ctx, h.round(caught.setting, caught.seed, firstRound, acceptFactor*duration))
	if err != nil {
		return nil, err
	}
	trial := &causeTrial{accepted: causesOf(append(first.Violations, *caught.violation))}
	config := h.round(caught.setting, caught.seed, firstRound+1, duration)
	config.Known = trial.accepted
	second, err := h.run(ctx, config)
	if err == nil && second.Verdict == crashresult.Undecided && slices.Contains(slices.Collect(maps.Values(second.Hits)), 0) {
		// It was too short for every fault to fire, which says nothing about causes.
		config.Duration *= acceptFactor
		second, err = h.run(ctx, config)
	}
	trial.seen, trial.verdict = causesOf(second.Violations), second.Verdict
	return trial, err
}

func causesOf(violations []crashresult.Violation) []string {
	var causes []string
	for _, v := range violations {
		causes = append(causes, v.Cause)
	}
	slices.Sort(causes)
	return slices.Compact(causes)
}

// hides reports whether accepting one bug's causes would have passed the other's second campaign.
func (t *causeTrial) hides(other *causeTrial) bool {
	return !slices.ContainsFunc(other.seen, func(cause string) bool { return !slices.Contains(t.accepted, cause) })
}

// causeRemarks gives the two rates. A bug that the second campaign did not meet says
// nothing about causes, so it counts in neither.
func (r report) causeRemarks() (remarks []string) {
	tried := slices.DeleteFunc(slices.Clone(r), func(o outcome) bool { return o.causes == nil || len(o.causes.seen) == 0 })
	if len(tried) == 0 {
		return nil
	}
	var passed, pairs, failed int
	for _, o := range tried {
		if o.causes.verdict == crashresult.Held {
			passed++
		} else {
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
		passed, len(tried), failed, pairs))
}

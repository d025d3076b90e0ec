package explore

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
)

// ShrinkLimit is the longest time worth spending on one violation.
const ShrinkLimit = time.Minute

// Shrink returns a finding with the same signature and cause that is as small as it
// could make it. An error on the way only rules out that candidate, because the violation
// already stands.
func (e *Explorer) Shrink(ctx context.Context, f *Finding, limit time.Duration) *Finding {
	if f.Hang {
		ctx = session.WithPatience(ctx, min(e.target.OpTimeout, max(2*time.Second, 10*f.slowestCall)))
	}
	shrinking, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	steps := e.shrinkOperations(shrinking, f)
	cutShort := shrinking.Err() != nil

	// These checks are outside the limit: cut short, they would call a steady failure unreliable.
	ctx, cancel = context.WithTimeout(ctx, ShrinkLimit)
	defer cancel()
	smallest := *f
	// Each step has a new crash state, and only shrinking that shows whether the cause is still the same.
	for _, step := range slices.Backward(steps) {
		if ctx.Err() != nil {
			break
		}
		if !f.Hang {
			step = e.diagnoseState(ctx, step)
		}
		if !step.sameAs(f) || step.Diagnosis.Cause != f.Diagnosis.Cause {
			continue
		}
		if shown, _ := e.showsAfresh(ctx, step, step.Case.Tries()); shown {
			smallest = *step
			if len(f.Diagnosis.Simpler) == 0 {
				smallest.Diagnosis.Simpler = nil // The fault has been shown to be needed, and a new diagnosis does not know that.
			}
			break
		}
	}
	smallest.Repeats = e.repeats(ctx, &smallest)
	smallest.ShrinkingCutShort = cutShort || ctx.Err() != nil
	return &smallest
}

// ShrinkState takes losses out of the finding's power cut for as long as it still fails. A
// loss that only makes the judge call the store dishonest, and not lossy, is taken out too.
func (e *Explorer) ShrinkState(ctx context.Context, f *Finding) *Finding {
	if f.cut == nil {
		return f
	}
	return descend(f, func(f *Finding) *Finding {
		// What is run on a state depends on the store's threads. If it happens to hold once,
		// that is no proof that a loss is needed.
		tries := 1
		if len(f.cut.followUp) > 0 {
			tries = 4
		}
		for range tries {
			if found := e.withFewerLosses(ctx, f); found != nil {
				return found
			}
		}
		return nil
	})
}

func (e *Explorer) withFewerLosses(ctx context.Context, f *Finding) *Finding {
	for state := range f.cut.state.Smaller() {
		if ctx.Err() != nil {
			break
		}
		lesser := modelledCut{f.cut.moment, state, f.cut.followUp}
		found, _ := e.Check(ctx, lesser.testCase(&f.Operations))
		if found.comesFrom(f) && !f.AsksLessThan(found.Demand(e.target), e.target) {
			found.Operations, found.cut, found.EndedChain = f.Operations, &lesser, f.EndedChain
			return found
		}
	}
	return nil
}

// shrinkOperations leaves operations out for as long as some crash state still fails. It
// returns the findings on the way, each smaller than the one before.
func (e *Explorer) shrinkOperations(ctx context.Context, original *Finding) (steps []*Finding) {
	// Each success starts a new list of candidates, whose first entries are often the same again.
	tried := map[string]bool{}
	descend(original, func(f *Finding) *Finding {
		for candidate := range f.Operations.Smaller() {
			if ctx.Err() != nil {
				break
			}
			key, _ := json.Marshal(candidate) // Plain data cannot fail.
			if tried[string(key)] || len(candidate.Sessions) == 0 {
				continue
			}
			tried[string(key)] = true
			isLike := func(found *Finding) bool { return found.sameAs(f) && found.mayBeLike(original) }
			if found := e.findInPlaceOf(ctx, original, candidate, isLike); found != nil {
				steps = append(steps, found)
				return found
			}
		}
		return nil
	})
	return steps
}

// findInPlaceOf runs a scenario for a finding that is wanted, and that can take f's place.
// The first to show often asks more of the disk than it needs to, so the search goes on.
func (e *Explorer) findInPlaceOf(ctx context.Context, f *Finding, s scenario.Scenario, wanted func(*Finding) bool) *Finding {
	var first *Finding
	for found, err := range e.Explore(ctx, s, Closely, Uncounted{}) {
		if err != nil || !wanted(found) {
			continue
		}
		if f.givesWayTo(found, e.target) {
			return found
		}
		first = cmp.Or(first, found)
	}
	if first != nil {
		first = e.ShrinkState(ctx, first)
	}
	if f.givesWayTo(first, e.target) {
		return first
	}
	return nil
}

// descend applies smaller until it finds nothing.
func descend(f *Finding, smaller func(*Finding) *Finding) *Finding {
	for {
		next := smaller(f)
		if next == nil {
			return f
		}
		f = next
	}
}

// repeats reports whether the finding's operations show it at least every other time.
func (e *Explorer) repeats(ctx context.Context, f *Finding) bool {
	const decisive = 3
	shown, missed := 0, 0
	for try := uint64(0); shown < decisive && missed < decisive && ctx.Err() == nil; try++ {
		if e.Reproduce(ctx, Varied(f.Operations, try), f.Violation.Signature) != nil {
			shown++
		} else {
			missed++
		}
	}
	return shown == decisive
}

// Varied returns the scenario with other moments and states picked in its last session.
func Varied(s scenario.Scenario, try uint64) scenario.Scenario {
	s.Sessions = slices.Clone(s.Sessions)
	s.Sessions[len(s.Sessions)-1].Seed += try
	return s
}

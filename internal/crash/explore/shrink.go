package explore

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
)

// ShrinkLimit is the longest time worth spending on one violation.
const ShrinkLimit = time.Minute

// Shrink returns a smaller finding with the same signature, or f itself, and
// whether running its operations again reliably shows it. An error on the way
// only rules out that candidate, because the violation already stands.
//
// The state is shrunk first, which is quick and helps even if time then runs out.
// Shrinking the operations finds a new crash state, so that is shrunk in its turn.
func (e *Explorer) Shrink(ctx context.Context, f *Finding, limit time.Duration) (smallest *Finding, repeats bool) {
	if f.Hang {
		ctx = session.WithPatience(ctx, min(e.target.OpTimeout, max(2*time.Second, 10*f.slowestCall)))
	}
	began := time.Now()
	until := func(share float64, shrink func(context.Context, *Finding) *Finding, f *Finding) *Finding {
		phase, cancel := context.WithDeadline(ctx, began.Add(time.Duration(share*float64(limit))))
		defer cancel()
		return shrink(phase, f)
	}
	f = until(0.2, e.ShrinkState, f)
	smallest = until(0.85, e.shrinkOperations, f)
	if smallest != f {
		smallest = until(1, e.ShrinkState, smallest)
	}
	// These checks are outside the limit: cut short, they would call a steady failure unreliable.
	ctx, cancel := context.WithTimeout(ctx, ShrinkLimit)
	defer cancel()
	if shown, _ := e.showsAfresh(ctx, smallest, smallest.Case.Tries()); !shown {
		smallest = f
	}
	return smallest, e.repeats(ctx, smallest)
}

// ShrinkState takes losses out of the finding's power cut for as long as it still fails.
func (e *Explorer) ShrinkState(ctx context.Context, f *Finding) *Finding {
	if f.cut == nil {
		return f
	}
	return descend(f, func(f *Finding) *Finding {
		for state := range f.cut.state.Smaller() {
			if ctx.Err() != nil {
				break
			}
			lesser := modelledCut{f.cut.moment, state, f.cut.followUp}
			found, _ := e.Check(ctx, lesser.testCase(&f.Operations))
			if found.sameAs(f) && !f.AsksLessThan(found.Demand(e.target), e.target) {
				found.Operations, found.cut = f.Operations, &lesser
				return found
			}
		}
		return nil
	})
}

// shrinkOperations leaves operations out for as long as some crash state still fails.
func (e *Explorer) shrinkOperations(ctx context.Context, f *Finding) *Finding {
	// Each success starts a new list of candidates, whose first entries are often the same again.
	tried := map[string]bool{}
	return descend(f, func(f *Finding) *Finding {
		for candidate := range f.Operations.Smaller() {
			if ctx.Err() != nil {
				break
			}
			key, _ := json.Marshal(candidate) // Plain data cannot fail.
			if tried[string(key)] || len(candidate.Sessions) == 0 {
				continue
			}
			tried[string(key)] = true
			// A smaller example is no gain if it proves less, or asks more of the disk.
			found := e.reproduce(ctx, candidate, f)
			if found != nil && found.Unprovable() == "" && !f.AsksLessThan(found.Demand(e.target), e.target) {
				return found
			}
		}
		return nil
	})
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

func (e *Explorer) reproduce(ctx context.Context, s scenario.Scenario, f *Finding) *Finding {
	for found, err := range e.Explore(ctx, s, Closely, Uncounted{}) {
		if err == nil && found.sameAs(f) {
			return found
		}
	}
	return nil
}

// repeats reports whether the finding's operations show it at least every other time.
func (e *Explorer) repeats(ctx context.Context, f *Finding) bool {
	const decisive = 3
	shown, missed := 0, 0
	for try := uint64(0); shown < decisive && missed < decisive && ctx.Err() == nil; try++ {
		if e.reproduce(ctx, Varied(f.Operations, try), f) != nil {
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

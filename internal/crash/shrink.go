package crash

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/property"
)

// tries returns how often to run a trial before it counts as holding. One with
// steps depends on the store's threads; a bare recovery should not.
func (t trial) tries() int {
	if len(t.sessions) > 0 {
		return 20
	}
	return 2
}

// confirm reports whether a violation shows again in a fresh process.
func (w *worker) confirm(ctx context.Context, f *failure) (bool, error) {
	w.retire()
	if f.Invariant == property.Opens {
		// If the store cannot open an empty folder either, the machine is at fault.
		if _, err := w.check(ctx, &f.operations, trial{folder: &disk.Folder{}}); err != nil {
			return false, err
		}
	}
	for range f.trial.tries() {
		again, err := w.check(ctx, &f.operations, f.trial)
		if err != nil {
			return false, err
		}
		if again != nil && again.Signature == f.Signature {
			return true, nil
		}
	}
	return false, nil
}

// shrink returns a smaller failure with the same signature, or f itself, and
// whether running its operations again reliably shows it. An error on the way
// only rules out that candidate: the violation already stands.
func (w *worker) shrink(ctx context.Context, f *failure, budget time.Duration) (smallest *failure, repeats bool) {
	began := time.Now()
	until := func(share float64) (context.Context, context.CancelFunc) {
		return context.WithDeadline(ctx, began.Add(time.Duration(share*float64(budget))))
	}
	phase, cancel := until(0.2)
	f = w.loseLess(phase, f)
	cancel()
	phase, cancel = until(0.85)
	smallest = w.doLess(phase, f)
	cancel()
	if smallest != f {
		phase, cancel = until(1)
		smallest = w.loseLess(phase, smallest)
		cancel()
	}
	// These checks are outside the budget: cut short, they would call a steady failure unreliable.
	phase, cancel = context.WithTimeout(ctx, shrinkLimit)
	defer cancel()
	if confirmed, _ := w.confirm(phase, smallest); !confirmed && smallest != f {
		smallest = f
	}
	return smallest, w.repeats(phase, smallest)
}

// loseLess takes losses out of the failure's power cut for as long as it still fails.
func (w *worker) loseLess(ctx context.Context, f *failure) *failure {
	for improved := f.cut != nil; improved; {
		improved = false
		for state := range f.cut.state.Smaller() {
			if ctx.Err() != nil {
				break
			}
			lesser := cut{f.cut.moment, state, f.cut.sequel}
			found, _ := w.check(ctx, &f.operations, lesser.trial())
			if improved = found != nil && found.Signature == f.Signature; improved {
				found.operations, found.cut = f.operations, &lesser
				f = found
				break
			}
		}
	}
	return f
}

// doLess leaves operations out for as long as some crash state still fails.
func (w *worker) doLess(ctx context.Context, f *failure) *failure {
	tried := map[string]bool{}
	for improved := true; improved; {
		improved = false
		for candidate := range f.operations.Smaller() {
			if ctx.Err() != nil {
				break
			}
			// Success restarts the list, and its first entries are often the same again.
			key, _ := json.Marshal(candidate) // plain data cannot fail
			if tried[string(key)] || len(candidate.Sessions) == 0 {
				continue
			}
			tried[string(key)] = true
			found := w.reproduce(ctx, candidate, f.Signature)
			if improved = found != nil && !found.past.unprovable() && !f.past.needsLessThan(found.past.needs(w.subject), w.subject); improved {
				f = found
				break
			}
		}
	}
	return f
}

func (w *worker) reproduce(ctx context.Context, s scenario.Scenario, signature string) *failure {
	for found, err := range w.explore(ctx, s, closely) {
		if err == nil && found.Signature == signature {
			return found
		}
	}
	return nil
}

// repeats reports whether the failure's operations show it at least every other time.
func (w *worker) repeats(ctx context.Context, f *failure) bool {
	const decisive = 3
	shown, missed := 0, 0
	for try := uint64(0); shown < decisive && missed < decisive && ctx.Err() == nil; try++ {
		if w.reproduce(ctx, varied(f.operations, try), f.Signature) != nil {
			shown++
		} else {
			missed++
		}
	}
	return shown == decisive
}

// varied returns the scenario with other moments and states picked in its last session.
func varied(s scenario.Scenario, try uint64) scenario.Scenario {
	s.Sessions = slices.Clone(s.Sessions)
	s.Sessions[len(s.Sessions)-1].Seed += try
	return s
}

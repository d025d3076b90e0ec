package crash

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"example.com/commitlab/faults/damage"
	"example.com/commitlab/faults/disk"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
)

// effort says how hard to look at the states that branch off one scenario.
type effort struct {
	fewest, most int // states

	// worth stops between those bounds, once the states have taken this many
	// times as long as the chain: with a slow store, new scenarios find more.
	worth time.Duration

	// density is about how many system calls become moments, each time that a session's length doubles.
	density int

	// focused looks only at the last session, and runs the sequel on every state.
	focused bool
}

var (
	briefly = effort{fewest: 8, most: 8, density: 2}
	broadly = effort{fewest: 16, most: 250, worth: 6, density: 10}
	closely = effort{fewest: 24, most: 120, worth: 4, density: 30, focused: true}
)

// explore runs a scenario from an empty folder, then checks states that branch
// off it. It yields each violation, and ends at an error.
func (w *worker) explore(ctx context.Context, s scenario.Scenario, e effort) iter.Seq2[*failure, error] {
	return func(yield func(*failure, error) bool) {
		began := time.Now()
		c := &chain{worker: w, scenario: &s, recorded: w.subject.supervised(), density: e.density, onKernel: w.kernel != nil}
		found, err := c.run(ctx, trial{folder: &disk.Folder{}, sessions: s.Sessions})
		if found != nil {
			found.endedChain = true
			if len(found.operations.Sessions) == 0 { // the very first open showed it
				found.operations.Sessions = []scenario.Session{{}}
			}
		}
		if (found != nil || err != nil) && (!yield(found, err) || err != nil) {
			return
		}
		if e.focused {
			c.forks = slices.DeleteFunc(c.forks, func(f fork) bool { return f.session < len(s.Sessions)-1 })
		}
		deadline := time.Now().Add(e.worth * (time.Since(began) - s.Pauses()))
		checked := 0
		for b := range w.branches(&s, c.forks, e.focused) {
			if !e.focused && !w.tally.firstCheck(s.Seed, b.trial) {
				continue
			}
			found, err := w.check(ctx, &s, b.trial)
			if found != nil {
				found.branchAt(s.Sessions[:b.session+1], found.operations.Sessions)
				if found.cut = b.cut; b.cut != nil {
					found.cut.sequel = slices.Concat(found.operations.Sequels...)
				}
			}
			if (found != nil || err != nil) && (!yield(found, err) || err != nil) {
				return
			}
			if checked++; checked == e.most || checked >= e.fewest && time.Now().After(deadline) {
				return
			}
		}
	}
}

// branch is a crash state on the side of a chain.
type branch struct {
	trial
	session int
	cut     *cut // nil for damage
}

// branches lets the forks' moments take turns, so that stopping early leaves none out.
func (w *worker) branches(s *scenario.Scenario, forks []fork, focused bool) iter.Seq[branch] {
	rng := rand.New(rand.NewPCG(s.Seed, s.Sessions[len(s.Sessions)-1].Seed))
	var sources []iter.Seq[branch]
	for _, f := range forks {
		if f.folder != nil && w.subject.uses(FaultDamage) {
			// Damage gets several turns, or the many moments would crowd it out.
			for range 1 + len(f.moments)/2 {
				sources = append(sources, w.damages(s, f, rng))
			}
		}
		if w.subject.disk == DiskKernel {
			continue
		}
		for _, m := range f.moments {
			// Under io alone, the power is cut only to see what an error did.
			if w.subject.uses(FaultPower) || m.past.has(property.SyncFailed, property.WriteFailed) {
				sources = append(sources, w.cuts(s, f.session, m, rng, focused))
			}
		}
	}
	if slices.Reverse(sources); !focused {
		rng.Shuffle(len(sources), func(i, j int) { sources[i], sources[j] = sources[j], sources[i] })
	}
	return inTurns(sources)
}

func (w *worker) cuts(s *scenario.Scenario, session int, m moment, rng *rand.Rand, focused bool) iter.Seq[branch] {
	return func(yield func(branch) bool) {
		// Few states are taken from each moment, so some moments skip to the rarer kinds.
		stride := 1
		if !focused && m.AtRisk() > 3 {
			stride = []int{1, 1, 3, 10}[rng.IntN(4)]
		}
		for state := range m.States(disk.Model(w.subject.disk), rng.Uint64()) {
			// What lies beyond a gap does its harm only once new writes have filled the gap.
			gap := state.HasGap()
			if rng.IntN(stride) > 0 && !gap {
				continue
			}
			c := &cut{moment: m, state: state}
			if len(s.Sequels) > 0 && (focused || gap || rng.IntN(5) == 0) {
				c.sequel = s.Sequels[rng.IntN(len(s.Sequels))]
			}
			if !yield(branch{c.trial(), session, c}) {
				return
			}
		}
	}
}

func (w *worker) damages(s *scenario.Scenario, f fork, rng *rand.Rand) iter.Seq[branch] {
	return func(yield func(branch) bool) {
		bodies := servedBodies(s, f.past)
		harm := damage.FlipInside
		if w.subject.claims(store.FullChecksums) {
			harm = damage.Anywhere
		}
		for range broadly.most {
			folder, act, ok := harm(f.folder, rng.Uint64(), bodies)
			if !ok {
				return
			}
			file, _ := f.folder.File(act.File)
			loss := crashresult.Loss{Kind: act.Kind, File: act.File, Offset: act.Offset, Length: act.Length, FileBytes: file.Size(), Text: act.String()}
			damaged := f.past.with(property.Event{Kind: property.Damaged}, blow{losses: []crashresult.Loss{loss}})
			if !yield(branch{trial: trial{folder: folder, past: damaged}, session: f.session}) {
				return
			}
		}
	}
}

// servedBodies returns the bodies of the acknowledged messages, for damage to aim at.
func servedBodies(s *scenario.Scenario, p past) [][]byte {
	acknowledged := map[int]bool{}
	for _, event := range p.history {
		if event.Kind == property.Acknowledged {
			acknowledged[event.Append] = true
		}
	}
	const shortest = 16 // a shorter one could be matched by chance
	var bodies [][]byte
	for _, a := range scenario.Appends(s.Sessions) {
		if acknowledged[a.ID] && a.Size >= shortest {
			for _, m := range a.Messages(s.Seed) {
				bodies = append(bodies, m.Body)
			}
		}
	}
	return bodies
}

// inTurns takes one item from each source in turn, until all have ended.
func inTurns[T any](sources []iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		var waiting []func() (T, bool)
		for _, source := range sources {
			next, stop := iter.Pull(source)
			defer stop()
			waiting = append(waiting, next)
		}
		for len(waiting) > 0 {
			next := waiting[0]
			waiting = waiting[1:]
			if item, ok := next(); ok {
				if !yield(item) {
					return
				}
				waiting = append(waiting, next)
			}
		}
	}
}

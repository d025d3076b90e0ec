package explore

import (
	"iter"
	"math/rand/v2"
	"slices"

	"example.com/commitlab/faults/damage"
	"example.com/commitlab/faults/disk"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
)

// branch is a crash state on the side of a chain.
type branch struct {
	testCase TestCase
	session  int          // The index of the session that it branches off.
	cut      *modelledCut // It is nil for a kill, and for damage.
	novel    bool         // Few states like it have been checked.
	resends  bool         // See [Explorer.checkWithResend].
	whole    *CrashState  // For damage, it is the folder before that.
}

// branches lets the moments take turns, so that stopping early leaves none of them out.
func (e *Explorer) branches(s *scenario.Scenario, points []branchPoint, focused bool) iter.Seq[branch] {
	rng := rand.New(rand.NewPCG(s.Seed, s.Sessions[len(s.Sessions)-1].Seed))
	type source struct {
		branches iter.Seq[branch]
		tried    int // So many states have come from moments like its own.
	}
	var sources []source
	// Under the promise power a store owes as much after a cut as after a kill, and the
	// cut leaves it less to work with. So most kills would only repeat an easier test.
	killOneIn := 1
	if e.target.Uses(target.Power) && e.target.Promise == store.Power && !focused {
		killOneIn = 4
	}
	for _, point := range points {
		if point.synced != nil && e.target.Uses(target.Damage) {
			// Damage gets several turns, or the many moments would crowd it out.
			for range 1 + len(point.moments)/2 {
				sources = append(sources, source{e.damages(s, point, rng), 0})
			}
		}
		for _, moment := range point.moments {
			tried := e.shared.novelty.count(momentClass(moment))
			// Under io alone, the power is cut only to see what an error did.
			if e.target.Uses(target.Power) || e.target.CutsPower() && moment.History.HasIOError() {
				sources = append(sources, source{e.cuts(s, point.session, moment, rng, focused), tried})
			}
			if e.target.Uses(target.Kill) && rng.IntN(killOneIn) == 0 {
				sources = append(sources, source{e.kill(s, point.session, moment, rng, focused), tried})
			}
		}
	}
	// A scenario that was cut down to its violation most likely shows it at its end.
	slices.Reverse(sources)
	if !focused {
		rng.Shuffle(len(sources), func(i, j int) { sources[i], sources[j] = sources[j], sources[i] })
		slices.SortStableFunc(sources, func(a, b source) int { return a.tried - b.tried })
	}
	turns := make([]iter.Seq[branch], len(sources))
	for i, source := range sources {
		turns[i] = source.branches
	}
	return inTurns(turns)
}

// consider makes the branch for a state, or for a kill at the moment if state is nil.
func (e *Explorer) consider(s *scenario.Scenario, index int, moment session.Moment, state *disk.State, rng *rand.Rand, focused bool) branch {
	b := branch{session: index, novel: true}
	// Stale bytes beyond a gap do their harm only once new writes have filled the gap to
	// the very byte. A class cannot tell where that is so, and so no such state waits.
	gap := state != nil && state.HasGap()
	if !focused && !gap {
		_, b.novel = e.shared.novelty.take(moment, state, rng)
	}
	// A follow-up workload triples a state's cost, so of the others few get one.
	const followUpOneIn, resendOneIn = 10, 4
	var followUp []scenario.Session
	if len(s.FollowUps) > 0 && (focused || rng.IntN(followUpOneIn) == 0) {
		followUp = s.FollowUps[rng.IntN(len(s.FollowUps))]
	}
	if len(s.FaultyRecoveries) > 0 && !focused && rng.Float64() < faultyRecoveryChance(moment.History) {
		followUp = s.FaultyRecoveries[rng.IntN(len(s.FaultyRecoveries))]
	}
	// A scenario that is being shrunk has its follow-up workload spelled out.
	b.resends = state != nil && !focused && e.target.Command == nil && followUp == nil && (gap || rng.IntN(resendOneIn) == 0)
	if state == nil {
		b.testCase = TestCase{Scenario: s, Folder: moment.Disk.Live(), History: moment.AfterKill(), Sessions: followUp}
		return b
	}
	b.cut = &modelledCut{moment, state, followUp}
	b.testCase = b.cut.testCase(s)
	return b
}

// faultyRecoveryChance is higher the more a recovery has to get right. Each such recovery costs a process.
func faultyRecoveryChance(history session.History) float64 {
	switch {
	case !history.Has(property.Acknowledged), history.HasIOError():
		return 0
	case history.Has(property.Expiring, property.Truncated):
		return 0.12
	}
	return 0.03
}

func (e *Explorer) cuts(s *scenario.Scenario, index int, moment session.Moment, rng *rand.Rand, focused bool) iter.Seq[branch] {
	return func(yield func(branch) bool) {
		states := e.cutter.States(moment, rng.Uint64())
		if !focused {
			states = startingLater(states, rng)
		}
		for state := range states {
			if !yield(e.consider(s, index, moment, state, rng, focused)) {
				return
			}
		}
	}
}

// startingLater puts a random few of a moment's first states at the end. Most moments get
// only one or two turns, and would otherwise all spend them on losing everything. A state
// with a gap is never put off, since few moments have one.
func startingLater(states iter.Seq[*disk.State], rng *rand.Rand) iter.Seq[*disk.State] {
	const mostSkipped, fromTheStartOneIn = 10, 4
	return func(yield func(*disk.State) bool) {
		toSkip := 0
		if rng.IntN(fromTheStartOneIn) > 0 {
			toSkip = 1 + rng.IntN(mostSkipped)
		}
		var skipped []*disk.State
		for state := range states {
			if len(skipped) < toSkip && !state.HasGap() {
				skipped = append(skipped, state)
				continue
			}
			toSkip = 0
			if !yield(state) {
				return
			}
		}
		rng.Shuffle(len(skipped), func(i, j int) { skipped[i], skipped[j] = skipped[j], skipped[i] })
		for _, state := range skipped {
			if !yield(state) {
				return
			}
		}
	}
}

// kill yields the folder that a kill at the moment would have left. Every thread was
// stopped for the moment, so this is that very kill, for the price of one recovery.
func (e *Explorer) kill(s *scenario.Scenario, index int, moment session.Moment, rng *rand.Rand, focused bool) iter.Seq[branch] {
	return func(yield func(branch) bool) {
		yield(e.consider(s, index, moment, nil, rng, focused))
	}
}

func (e *Explorer) damages(s *scenario.Scenario, point branchPoint, rng *rand.Rand) iter.Seq[branch] {
	return func(yield func(branch) bool) {
		whole := point.synced
		bodies := acknowledgedBodies(s, whole.History)
		harm := damage.FlipInside
		if e.target.Claims(store.FullChecksums) {
			harm = damage.Anywhere
		}
		const mostActs = 250
		for range mostActs {
			folder, act, ok := harm(whole.Folder, rng.Uint64(), bodies)
			if !ok {
				return
			}
			file, _ := whole.Folder.File(act.File) // A stray file was not there, and its size is then 0.
			loss := crashresult.Loss{Kind: act.Kind, File: act.File, Offset: act.Offset, Length: act.Length, FileBytes: file.Size(), Text: act.String()}
			history := whole.History.With(property.Event{Kind: property.Damaged}, session.FaultEffect{Losses: []crashresult.Loss{loss}})
			if !yield(branch{testCase: TestCase{Scenario: s, Folder: folder, History: history}, session: point.session, novel: true, whole: whole}) {
				return
			}
		}
	}
}

// acknowledgedBodies returns what damage aims at, to find the records in a format that it does not know.
func acknowledgedBodies(s *scenario.Scenario, history session.History) [][]byte {
	acknowledged := map[int]bool{}
	for _, event := range history.Events {
		if event.Kind == property.Acknowledged {
			acknowledged[event.Append] = true
		}
	}
	const shortest = 16 // A shorter body could be matched by chance.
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

// novelFirst puts off the familiar branches until no novel one is left, or until so many
// wait that looking further is not worth it. The chain has been paid for by then, and
// they still differ from all others in their bytes.
func novelFirst(branches iter.Seq[branch], mostWaiting int) iter.Seq[branch] {
	return func(yield func(branch) bool) {
		var waiting []branch
		for b := range branches {
			if !b.novel {
				waiting = append(waiting, b)
				if len(waiting) <= mostWaiting {
					continue
				}
				b, waiting = waiting[0], waiting[1:]
			}
			if !yield(b) {
				return
			}
		}
		for _, b := range waiting {
			if !yield(b) {
				return
			}
		}
	}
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

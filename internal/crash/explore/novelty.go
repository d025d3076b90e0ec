package explore

import (
	"hash/maphash"
	"math/rand/v2"
	"sync"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/property"
)

// novelty steers a search toward what it has not tried, as Pathfinder does by
// testing one representative of each group of crash states.
//
// A store does the same few things over and over, and the thousandth cut in the middle
// of the same write finds nothing that the first ten did not. So moments and states are
// sorted into classes, and the chance of taking one falls with the number that its class
// has had. A bug makes the store do something unusual, or leaves something at risk that
// seldom is. Either makes a new class, which is taken at once.
//
// The zero value has tried nothing. It is safe for concurrent use.
type novelty struct {
	mu    sync.Mutex
	tried map[uint64]int
}

// maxClasses bounds memory. Past it the counts start again, which costs only some repeats.
const maxClasses = 1 << 18

var classSeed = maphash.MakeSeed()

// count returns how often a class has been tried.
func (n *novelty) count(class uint64) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.tried[class]
}

func (n *novelty) add(classes ...uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.tried == nil || len(n.tried) >= maxClasses {
		n.tried = map[uint64]int{}
	}
	for _, class := range classes {
		n.tried[class]++
	}
}

// weight scales the chance of taking a moment of this kind. It never falls below 1,
// since a class is only a guess at what is alike.
func (n *novelty) weight(kind string) float64 {
	return 1 + 3/float64(1+n.count(kindClass(kind)))
}

// take decides whether a state counts as novel, and returns how many like it have.
// A nil state is the folder that a kill leaves.
func (n *novelty) take(moment session.Moment, state *disk.State, rng *rand.Rand) (earlier int, taken bool) {
	ofMoment := momentClass(moment)
	ofState := stateClass(ofMoment, state)
	earlier = n.count(ofState)
	if rng.Float64() >= 1/float64(1+earlier*earlier) {
		return earlier, false
	}
	n.add(kindClass(moment.Kind), ofMoment, ofState)
	return earlier, true
}

func kindClass(kind string) uint64 { return maphash.String(classSeed, kind) }

// momentClass is equal for moments of one kind, in stores that have recovered from the
// same kind of crash, and have last met the same error.
func momentClass(moment session.Moment) uint64 {
	class := struct {
		kind, failure string
		crash         property.Kind
	}{kind: moment.Kind}
	for _, event := range moment.History.Events {
		switch event.Kind {
		case property.Killed, property.Closed:
			class.crash = event.Kind
		case property.PowerCut:
			class.crash, class.failure = event.Kind, ""
		case property.SyncFailed, property.WriteFailed, property.CallFailed:
			class.failure = event.Detail
		}
	}
	class.failure = session.FileKind(class.failure)
	return maphash.Comparable(classSeed, class)
}

// stateClass is equal for states that lose the same kinds of thing, from the same kinds
// of file, at the same class of moment. Its parts are summed, so their order is of no account.
func stateClass(ofMoment uint64, state *disk.State) uint64 {
	type loss struct{ kind, file string }
	if state == nil {
		return ofMoment + 1
	}
	class := ofMoment + 2
	seen := map[loss]bool{}
	for _, lost := range state.Losses() {
		kind := loss{lost.Kind, session.FileKind(lost.File)}
		if !seen[kind] {
			seen[kind] = true
			class += maphash.Comparable(classSeed, kind)
		}
	}
	return class
}

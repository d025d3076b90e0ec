package explore

import (
	"sync/atomic"
	"time"
)

// Budget says how hard to look at the states that branch off one scenario.
//
// A chain costs as much as dozens of states, and for some stores hundreds. Taking few
// states from each wastes that cost. Taking many leaves little time for other scenarios,
// and a store that is slow to open would spend a whole run on the first. So a budget
// divides the time, whatever the store's speed.
type Budget struct {
	fewest, most int // These bound the number of states.

	// Between those bounds, states are checked until they have taken timeFactor times
	// as long as the chains. A search adds that up over all its scenarios.
	timeFactor float64

	// density is about how many system calls become moments, each time that a
	// session's length doubles.
	density int

	// focused looks only at the last session, and runs a follow-up workload on
	// every state. It suits a scenario that has been cut down to a violation.
	focused bool
}

// The budgets.
var (
	Briefly = Budget{fewest: 8, most: 8, density: 2}
	Closely = Budget{fewest: 24, most: 120, timeFactor: 4, density: 30, focused: true}
)

// mostPutOff bounds the states that are built, and then passed over for more novel ones.
const mostPutOff = 24

// Broadly returns the budget for a search that has come so far. Most bugs show in the
// first few states of the right scenario, so a search begins with few from each.
func Broadly(states int64, elapsed time.Duration) Budget {
	const fewest, most = 8, 400
	// A slow store would take long to get past the beginning by its states alone.
	progress := max(states, int64(100*elapsed.Seconds()))
	limit := int(min(fewest+progress/4, most))
	return Budget{fewest: fewest, most: limit, timeFactor: 3, density: min(2+limit/32, 8)}
}

// Halved returns the budget for a scenario that differs from an earlier one in only a
// few moments. What time it leaves goes to the states of other scenarios.
func (b Budget) Halved() Budget {
	b.timeFactor /= 2
	return b
}

// timeSpent adds up the time of chains, and of the states that branch off them.
type timeSpent struct{ chains, branches atomic.Int64 }

// allows reports whether one more state is to be checked, after so many of this scenario.
func (b Budget) allows(checked int, spent *timeSpent) bool {
	inCredit := float64(spent.branches.Load()) < b.timeFactor*float64(spent.chains.Load())
	return checked < b.most && (checked < b.fewest || inCredit)
}

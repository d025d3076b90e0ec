package explore

import (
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
	// as long as the chain.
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
	// Narrowly suits a scenario that differs from an earlier one in only a few moments.
	Narrowly = Budget{fewest: 6, most: 16, timeFactor: 0.7, density: 4}
	Closely  = Budget{fewest: 24, most: 120, timeFactor: 4, density: 30, focused: true}
)

// mostPutOff bounds the states that are built, and then passed over for more novel ones.
const mostPutOff = 24

// Broadly returns the budget for a search that has checked so many states. Many bugs show
// in the first few states of the right scenario, so a search begins with few from each.
func Broadly(states int64) Budget {
	const fewest, most = 12, 400
	return Budget{fewest: fewest, most: int(min(fewest+states/8, most)), timeFactor: 4, density: 10}
}

// allows reports whether to check one more state, after so many that took so long.
func (b Budget) allows(checked int, states, chain time.Duration) bool {
	return checked < b.most && (checked < b.fewest || states.Seconds() < b.timeFactor*chain.Seconds())
}

package scenario

import "math/rand/v2"

// FaultyRecovery returns a follow-up workload whose recovery meets an error at a site.
//
// What an overlooked error costs depends on what the folder holds: a checkpoint that cannot
// be read does no harm until a file has expired. As a follow-up, the error meets crash states
// from all scenarios, and each for far less than the cost of a chain.
func FaultyRecovery(site Site, failure FailingCall, seed uint64) []Session {
	d := &draft{rng: rand.New(rand.NewPCG(seed, 4))}
	// A store may forgive an error in its newest file and not in an older one, or the other way round.
	first, last := site.Numbers[0], site.Numbers[len(site.Numbers)-1]
	fault := &IOError{Call: failure, At: site.Kind, InOpen: true, Count: lastingError, OneSite: true}
	fault.Skip = oneOf(d.rng, first, first, first, oneOf(d.rng, site.Numbers...), last, 1+d.few(2)) - 1
	return []Session{{Error: fault, End: Kill}}
}

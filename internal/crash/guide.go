package crash

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
)

// guide makes some of a search's scenarios from what the store has been seen to do.
//
// Chance alone spends its faults on a store's commonest calls, and seldom returns to a
// corner that it once stumbled into. So the guide keeps a site for each place in the
// store's code that makes a call, as far as it can tell them apart, and for each pair of
// kinds of call in a row. Its scenarios go back to the site that has had the least
// attention: to inject a fault there, each once at every site before any twice, as
// SQLite's I/O error tests do; or to go on from there in another way. It is safe for
// concurrent use.
type guide struct {
	generator generator
	faults    scenario.Faults

	mu       sync.Mutex
	sites    map[siteKey]*scenario.Site
	families map[familyKey]*int
	aims     []*visit
	spent    time.Duration
	varies   []*visit

	recoveryFaults []*visit
}

// generator makes a store's scenarios, or a command's.
type generator interface {
	Generate(seed uint64, slow bool) scenario.Scenario
	Vary(site scenario.Site, seed uint64) scenario.Scenario
	Aim(site scenario.Site, fault scenario.Fault, round int, seed uint64) scenario.Scenario
}

// siteKey has a kind and a stack, or else a pair of kinds.
type siteKey struct {
	kind, previous string
	stack          uint64
}

func keyOf(call *session.Call) siteKey { return siteKey{kind: call.Kind, stack: call.Stack.ID()} }

// visit is one thing to do at a site, and how often it has been done.
type visit struct {
	site   *scenario.Site
	fault  scenario.Fault
	rounds int

	// family counts the rounds of all aims of this fault at calls that differ only in
	// the step that they came in. Those are likely to be one line of the store's code.
	family *int
}

// before reports whether v is to be done before other: each family gets a round before
// any gets two, and within a family each kind of call does.
func (v *visit) before(other *visit) bool {
	return cmp.Or(cmp.Compare(*v.family, *other.family), cmp.Compare(v.rounds, other.rounds)) < 0
}

type familyKey struct {
	calls  string
	origin uint64
	fault  scenario.Fault
}

// maxSites bounds memory and the time to choose, should a store give each file a name
// that is like no other.
const maxSites = 4096

func newGuide(generator generator, faults scenario.Faults) *guide {
	return &guide{generator: generator, faults: faults, sites: map[siteKey]*scenario.Site{}, families: map[familyKey]*int{}}
}

// learn takes in the calls of one of a scenario's own sessions.
func (g *guide) learn(s *scenario.Scenario, index int, trace []*session.Call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	cost := costOf(s, index)
	previous := "nothing"
	for i, call := range trace {
		if call.AfterError {
			break // A scenario that is aimed or varied has lost that error, and would not come here.
		}
		site := func(key siteKey) (known *scenario.Site, isNew bool) {
			known = g.sites[key]
			if known != nil || len(g.sites) == maxSites {
				return known, false
			}
			g.sites[key] = new(siteOf(s, index, trace[i:]))
			return g.sites[key], true
		}
		if known, isNew := site(keyOf(call)); isNew {
			g.addAims(known, call)
		} else if known != nil && firstOfItsKind(trace, i) && movesTo(known, cost) {
			*known = siteOf(s, index, trace[i:])
		}
		if !call.Changes() {
			continue
		}
		if known, isNew := site(siteKey{kind: call.Kind, previous: previous}); isNew {
			g.varies = append(g.varies, &visit{site: known, family: new(0)})
		}
		previous = call.Kind
	}
}

// movesTo reports whether a site should move to a session with this cost. Each visit
// runs all that leads to the site again, so it moves to a cheaper one. Among cheap ones
// it also moves now and then, so that the faults at one kind of call meet different folders.
func movesTo(site *scenario.Site, cost int) bool {
	const cheap, replaceOneIn = 50, 4
	if site.Cost > cheap {
		return cost < site.Cost
	}
	return cost <= cheap && rand.IntN(replaceOneIn) == 0
}

// costOf is about the number of appends that it takes to come to the end of a session.
func costOf(s *scenario.Scenario, session int) int {
	const appendsPerOpen = 10
	return len(scenario.Appends(s.Sessions[:session+1])) + appendsPerOpen*session
}

// firstOfItsKind looks only a little way back, so that learning stays linear in the trace.
func firstOfItsKind(trace []*session.Call, i int) bool {
	const lookBack = 16
	key := keyOf(trace[i])
	return !slices.ContainsFunc(trace[max(0, i-lookBack):i], func(c *session.Call) bool { return keyOf(c) == key })
}

// siteOf describes the first call of a trace.
func siteOf(s *scenario.Scenario, index int, trace []*session.Call) scenario.Site {
	site := scenario.Site{Scenario: *s, Session: index, Step: trace[0].Step, Kind: trace[0].Kind, Cost: costOf(s, index)}
	key := keyOf(trace[0])
	for _, call := range trace {
		if call.Step != site.Step {
			break
		}
		if keyOf(call) == key {
			site.Numbers, site.Answered = append(site.Numbers, call.Number), append(site.Answered, call.Answered)
		}
	}
	return site
}

func (g *guide) addAims(site *scenario.Site, call *session.Call) {
	add := func(fault scenario.Fault, roundsToWait int) {
		key := familyKey{call.Family(), call.Stack.Origin(), fault}
		if g.families[key] == nil {
			g.families[key] = new(roundsToWait)
		}
		g.aims = append(g.aims, &visit{site: site, fault: fault, family: g.families[key]})
	}
	// A creation can fail in an empty folder too, but there is nothing yet to lose.
	wait := 0
	if call.Phase == session.FirstOpen {
		wait = 2
	}
	if g.faults.IO {
		add(scenario.Fault{Failure: call.Failure()}, wait)
		if call.Op == supervisor.Write {
			add(scenario.Fault{Failure: scenario.ShortWrite}, wait)
		}
		if call.Op == supervisor.Sync && call.Step >= 0 && g.faults.CutsPower {
			add(scenario.Fault{Failure: call.Failure(), Reopens: true}, wait)
		}
		if call.Phase == session.Recovery {
			g.recoveryFaults = append(g.recoveryFaults, &visit{site: site, fault: scenario.Fault{Failure: call.Failure()}, family: new(0)})
		}
		if call.Op == supervisor.Sync && call.MayRace() {
			add(scenario.Fault{Failure: call.Failure(), Stall: true}, 0)
		}
	}
	if call.MayRace() && call.Changes() && call.Op != supervisor.Write {
		add(scenario.Fault{Stall: true}, 0)
	}
	// The folder that a kill at this call leaves is also checked as a branch, at far
	// less cost. A real kill adds only what follows it, so it waits a round.
	if g.faults.Kill && call.Changes() {
		add(scenario.Fault{}, wait+1)
	}
}

// The guide gets a part of the workers' time. Its scenarios have few states each, and
// only fresh ones find new sites and new mixes of messages. But the first tries of a fault
// at a line of code are worth far more than any later one, so it gets more until those are done.
const (
	earlyShare  = 0.45
	laterShare  = 0.2
	earlyRounds = 2
)

func (g *guide) share() float64 {
	for _, rounds := range g.families {
		if *rounds < earlyRounds {
			return earlyShare
		}
	}
	return laterShare
}

// triedAll reports whether each fault has had its early rounds at each site.
func (g *guide) triedAll() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !slices.ContainsFunc(g.aims, func(v *visit) bool { return v.rounds < earlyRounds })
}

// next returns the scenario for a seed, if it is the guide's turn now that the workers
// have had so much time between them. The caller must report its time to spend.
func (g *guide) next(seed uint64, workerTime time.Duration) (scenario.Scenario, bool) {
	const varyOneIn = 6
	rng := rand.New(rand.NewPCG(seed, 3))
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.spent.Seconds() >= g.share()*workerTime.Seconds():
	case len(g.aims) > 0 && rng.IntN(varyOneIn) > 0:
		v := leastVisited(g.aims, rng)
		return g.generator.Aim(*v.site, v.fault, v.rounds-1, seed), true
	case len(g.varies) > 0:
		return g.generator.Vary(*leastVisited(g.varies, rng).site, seed), true
	}
	return scenario.Scenario{}, false
}

// faultyRecoveries returns a few, at the sites whose turn it is.
func (g *guide) faultyRecoveries(seed uint64) (followUps [][]scenario.Session) {
	rng := rand.New(rand.NewPCG(seed, 5))
	g.mu.Lock()
	defer g.mu.Unlock()
	for range min(8, len(g.recoveryFaults)) {
		v := leastVisited(g.recoveryFaults, rng)
		if !v.fault.Failure.OnlyReads() {
			*v.family += 5 // Stores seldom overlook a failed change, and often a failed look.
		}
		followUps = append(followUps, scenario.FaultyRecovery(*v.site, v.fault.Failure, rng.Uint64()))
	}
	return followUps
}

func (g *guide) spend(took time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.spent += took
}

// leastVisited picks at random among those with the fewest rounds, and counts one more for it.
func leastVisited(visits []*visit, rng *rand.Rand) *visit {
	start := rng.IntN(len(visits))
	least := visits[start]
	for i := range visits {
		if v := visits[(start+i)%len(visits)]; v.before(least) {
			least = v
		}
	}
	least.rounds++
	*least.family++
	return least
}

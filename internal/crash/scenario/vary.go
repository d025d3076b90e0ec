package scenario

import (
	"math/rand/v2"
	"slices"

	"example.com/commitlab/faults/disk"
)

// Site is a kind of system call that one session of a scenario was seen to make.
type Site struct {
	Scenario Scenario
	Session  int
	Step     int // The first such call came in this step, or in the open if it is -1.

	Kind string
	Cost int // It grows with the work that it takes to come there.

	// Numbers says which of the session's calls of that kind, from 1, came from the site in that step.
	Numbers []int
	// Answered says, for each of them, how many of the step's appends had been answered.
	Answered []int
}

// resume returns a draft that goes on in a scenario's style, and the scenario up to and
// including one session. The sessions before that one stay as they are, since they
// built the folder in which the store did something of interest.
func (g *Generator) resume(s Scenario, session int, seed uint64) (*draft, Scenario) {
	d := g.newDraft(s.Seed)
	d.rng = rand.New(rand.NewPCG(seed, 1))
	s.Sessions = slices.Clone(s.Sessions[:session+1])
	d.nextID = nextID(s.Sessions)
	s.Repeated, s.FaultyRecoveries = session, nil
	last := &s.Sessions[session]
	last.Stall = nil
	last.Seed = d.rng.Uint64()
	last.Steps = slices.Clone(last.Steps)
	return d, s
}

// Vary returns a scenario that reaches a site as before, and then goes on differently.
func (g *Generator) Vary(site Site, seed uint64) Scenario {
	d, s := g.resume(site.Scenario, site.Session, seed)
	last := &s.Sessions[site.Session]
	last.Steps = last.Steps[:site.Step+1]
	if !last.Closes() {
		for range d.rng.IntN(3) {
			last.Steps = append(last.Steps, d.steps()...)
		}
		last.End, last.Kill, last.Error = Leave, nil, nil
		d.slowDownOverlaps(last)
		d.finish(last, site.Session > 0)
	}
	// A chain that is varied again and again must not grow without end.
	const longest = 3
	if len(s.Sessions) < longest && d.chance(0.7) {
		s.Sessions = append(s.Sessions, d.session(true))
	}
	return d.complete(s)
}

// Fault is what [Generator.Aim] does to a call. With no part set, it kills the store there.
type Fault struct {
	Failure FailingCall
	Stall   bool

	// Reopens follows the failure with a kill and a recovery, to which what it left looks sound.
	Reopens bool
}

// Aim returns a scenario that reaches a site as before, and brings a fault on a call
// there. The round counts the earlier times: the first error is a passing one, which
// is the kind that gets overlooked.
func (g *Generator) Aim(site Site, fault Fault, round int, seed uint64) Scenario {
	d, s := g.resume(site.Scenario, site.Session, seed)
	last := &s.Sessions[site.Session]
	last.Steps = last.Steps[:site.Step+1]
	last.End, last.Kill, last.Error = oneOf(d.rng, d.crashes()...), nil, nil
	chosen := d.aim(last, site, fault, round)
	// The rest of the step would often repair the harm of an error, by doing the failed work again.
	stopsThere := chosen < len(site.Answered) && site.Step >= 0 && d.chance(0.6) && last.Steps[site.Step].stopAfter(site.Answered[chosen]+1)
	if fault.Reopens {
		last.End = Kill
		if stopsThere {
			// Later writes would mend the last page, so the failure has to reach an earlier one.
			appends := last.Steps[site.Step].Producers[0]
			a := &appends[len(appends)-1]
			a.Size = max(a.Size, min(disk.PageSize, int(s.LogFileBytes)/4)/a.Count)
		}
	}
	// The harm of an error that was overlooked shows in what the store vouches for next.
	if !last.Closes() && !fault.Reopens {
		last.Steps = append(last.Steps, d.afterError(last.Steps), Step{Op: Sync})
	}
	// And that of a store which gave up shows in what its next recovery takes for durable.
	next := Session{Seed: d.rng.Uint64(), Steps: []Step{d.write(1+d.few(2), 1), {Op: Sync}}, End: Copy}
	if d.faults.CutsPower {
		next.End = Power
	}
	if last.End == Kill {
		s.Sessions = append(s.Sessions, next)
	}
	return d.complete(s)
}

// afterError draws a write to follow some steps. Other sizes take other paths: a small record
// may fit where the failed one did not, and many of them may reach the offsets of a file that was left.
func (d *draft) afterError(steps []Step) Step {
	d.style.uniform = nil
	appends := 2 + d.few(3)
	if d.chance(0.5) {
		d.style.uniform, d.style.batches, appends = &Append{Size: idBytes}, d.chance(0.5), 1+d.few(oneOf(d.rng, 1.0, 6))
	}
	write := d.write(appends, d.style.producers)
	if len(steps) == 0 || d.chance(0.3) {
		return write
	}
	// Most errors harm only the queue that was being worked on.
	last := steps[len(steps)-1]
	if sent := Appends([]Session{{Steps: steps}}); last.Op != Truncate && len(sent) > 0 {
		return onQueue(sent[len(sent)-1].Queue, write)
	}
	return onQueue(last.Queue, write)
}

// stopAfter cuts a write down to its first appends, if they come in a known order.
func (s *Step) stopAfter(appends int) bool {
	if len(s.Producers) != 1 || len(s.Maintenance) > 0 {
		return false
	}
	s.Producers = [][]Append{slices.Clone(s.Producers[0][:min(appends, len(s.Producers[0]))])}
	return true
}

// aim gives a session its fault, and returns which of the site's calls gets it.
func (d *draft) aim(s *Session, site Site, fault Fault, round int) (chosen int) {
	// In a loop, the first pass and the last are the likeliest to be handled in a way of their own.
	calls := len(site.Numbers)
	chosen = oneOf(d.rng, 0, 0, calls-1, d.rng.IntN(calls), d.rng.IntN(calls))
	call := &Trigger{Call: site.Numbers[chosen], At: site.Kind}
	if fault == (Fault{}) {
		s.End, s.Kill = Kill, call
	}
	if fault.Stall {
		s.Stall = call
	}
	if fault.Failure != "" {
		s.Error = &IOError{Call: fault.Failure, At: call.At, Skip: call.Call - 1, Count: 1, InOpen: site.Step < 0}
		if round > 0 {
			s.Error.Count = oneOf(d.rng, 1, 1, 3, lastingError)
		}
		if calls > 1 && fault.Failure != ShortWrite && d.chance(0.3) {
			s.Error.Count, s.Error.OneSite = lastingError, true
		}
	}
	return chosen
}

package scenario

import (
	"math/rand/v2"
	"slices"
)

// Large is a way in which a scenario is far larger than the usual ones. Such a
// scenario has few states, each of them slow, and may not fit the machine.
type Large string

// The ways to be large.
const (
	ManyQueues   Large = "hundreds of queues and files"
	BigRecords   Large = "records and batches of up to 1 MiB"
	DefaultFiles Large = "the store's default file sizes"
)

// AllLarge lists the ways to be large, the cheapest first.
func AllLarge() []Large { return []Large{BigRecords, ManyQueues, DefaultFiles} }

// GenerateLarge returns a scenario of two sessions, the first of which builds a large folder.
func (g *Generator) GenerateLarge(seed uint64, way Large) Scenario {
	d := g.newDraft(seed)
	d.rng = rand.New(rand.NewPCG(seed, 2))
	d.style.oddities, d.style.outsized = false, false
	s := d.emptyScenario(seed)
	s.Large = way
	var building Step
	switch way {
	case ManyQueues:
		queues := d.doublings(130, 400)
		for i := range s.Topics {
			s.Topics[i].Queues = (queues + len(s.Topics) - 1) / len(s.Topics)
		}
		d.style.queues, d.style.spread = d.rng.Perm(s.Queues()), true
		building = d.write(2*queues, d.style.producers)
	case BigRecords:
		d.style.logFileBytes = 2 << 20
		s.LogFileBytes, s.QueueFileEntries = d.style.logFileBytes, 1000
		building = d.bigRecords()
	case DefaultFiles:
		d.style.logFileBytes = 1 << 20 // Hardly a store has smaller files by default.
		s.LogFileBytes, s.QueueFileEntries = 0, 0
		building = d.write(50, d.style.producers)
	}
	first := d.session(false)
	first.Steps = slices.Insert(first.Steps, 0, building)
	first.Kill, first.Error, first.SyncMicros = nil, nil, 0 // A fault would end the session before the folder was large.
	s.Sessions = []Session{first, d.session(true)}
	return d.complete(s)
}

func (d *draft) bigRecords() Step {
	const largest = 1_000_000 // Several stores refuse a message of a whole MiB.
	var appends []Append
	for range 4 {
		a := d.append()
		bytes := d.doublings(64<<10, largest)
		if slices.Max(d.generator.workload.BatchSizes) > 1 && d.chance(0.5) {
			a.Count = max(1, min(bytes/(a.Size+recordOverhead), 1100))
		} else {
			a.Size, a.Count = bytes, 1
		}
		d.nextID = a.ID + a.Count
		appends = append(appends, a, d.append())
	}
	return d.share(appends, d.style.producers)
}

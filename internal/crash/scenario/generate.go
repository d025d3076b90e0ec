package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"example.com/commitlab/workloads"
)

// An ordinary scenario must stay small enough to build and check its states by the thousand.
const (
	maxTopics         = 4
	maxQueuesPerTopic = 4
	maxProducers      = 4
	maxBodyBytes      = 16 << 10
	maxBatch          = 8
)

// Faults says which faults scenarios may use.
type Faults struct {
	Kill, Power, IO, Damage bool
	CutsPower               bool // A session may end in a power cut, which IO alone may want too.
	Failpoints              []string
	Supervised              bool // A kill can be aimed at a system call.
	Overlap, Truncate       bool // The store claims these.
}

// Generator makes scenarios in the shape of a workload.
type Generator struct {
	workload workloads.Workload
	sampler  *workloads.Sampler
	faults   Faults
}

// NewGenerator also returns notes on how the workload was scaled down.
func NewGenerator(w workloads.Workload, faults Faults) (g *Generator, notes []string) {
	limit := func(what string, value, most int) int {
		if value > most {
			notes = append(notes, fmt.Sprintf("%s scaled from %d to %d", what, value, most))
		}
		return min(value, most)
	}
	w.Topics = limit("topics", w.Topics, maxTopics)
	w.BatchTopics = min(w.BatchTopics, w.Topics)
	w.QueuesPerTopic = limit("queues per topic", w.QueuesPerTopic, maxQueuesPerTopic)
	w.Producers = limit("producers", w.Producers, maxProducers)
	limit("largest batch", slices.Max(w.BatchSizes), maxBatch)
	limit("largest body", slices.MaxFunc(w.Sizes, func(a, b workloads.SizeRange) int { return a.Max - b.Max }).Max, maxBodyBytes)
	return &Generator{workload: w, sampler: w.Sampler(), faults: faults}, notes
}

// Generate returns the scenario for a seed. A slow one spreads its steps over
// seconds, for the bugs that live in a store's timers.
func (g *Generator) Generate(seed uint64, slow bool) Scenario {
	d := g.newDraft(seed)
	s := d.emptyScenario(seed)
	sessions := oneOf(d.rng, 1, 1, 2, 2, 2, 3)
	if !g.faults.Supervised {
		sessions = 3 + d.rng.IntN(6) // No states branch off, so a longer chain makes better use of a driver's start.
	}
	for i := range sessions {
		if slow && i == 0 {
			s.Sessions = append(s.Sessions, d.slowSession())
		} else {
			s.Sessions = append(s.Sessions, d.session(i > 0))
		}
	}
	return d.complete(s)
}

// draft is a scenario being made.
type draft struct {
	generator *Generator
	faults    Faults
	rng       *rand.Rand
	style     style
	nextID    int
}

func (g *Generator) newDraft(seed uint64) *draft {
	d := &draft{generator: g, faults: g.faults, rng: rand.New(rand.NewPCG(seed, 0)), nextID: 1}
	d.chooseStyle()
	return d
}

func (d *draft) emptyScenario(seed uint64) Scenario {
	return Scenario{
		Seed: seed, Topics: d.generator.workload.StoreTopics(),
		LogFileBytes: d.style.logFileBytes, QueueFileEntries: oneOf(d.rng, 2, 4, 4, 8, 16, 16, 64, 1000),
	}
}

// complete gives a scenario that has its sessions an ending, and its follow-up workloads.
func (d *draft) complete(s Scenario) Scenario {
	if d.faults.Power && s.Sessions[len(s.Sessions)-1].End == Kill {
		// What the killed process left unsynced is still at risk during the recovery, and after it.
		last := Session{End: Power, Seed: d.rng.Uint64()}
		if d.chance(0.5) {
			last.Steps = []Step{d.write(1+d.few(1), 1)}
		}
		s.Sessions = append(s.Sessions, last)
	}
	s.FollowUps = nil
	for range 8 {
		s.FollowUps = append(s.FollowUps, d.followUp())
	}
	return s
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func (d *draft) chance(p float64) bool { return d.rng.Float64() < p }

// few draws a small number from 0 up, with the given mean.
func (d *draft) few(mean float64) int { return int(d.rng.ExpFloat64() * (mean + 0.5)) }

func (d *draft) session(recovers bool) Session {
	s := Session{Seed: d.rng.Uint64(), SyncMicros: oneOf(d.rng, 0, 0, 0, 0, 300, 1500)}
	if !recovers || d.chance(0.8) {
		s.Steps = append(s.Steps, d.burst())
	}
	for range d.rng.IntN(4) {
		s.Steps = append(s.Steps, d.steps()...)
	}
	d.slowDownOverlaps(&s)
	for i, step := range s.Steps {
		// A slow disk is a consumer's chance to read what is not yet synced.
		if step.Op == Write && s.SyncMicros > 0 && d.style.consumers && d.chance(0.7) {
			s.Steps[i].Consume = true
		}
	}
	d.finish(&s, recovers)
	return s
}

func (d *draft) slowSession() Session {
	s := Session{Seed: d.rng.Uint64()}
	for range 4 + d.rng.IntN(4) {
		s.Steps = append(s.Steps, d.burst())
		if d.chance(0.5) {
			s.Steps = append(s.Steps, d.steps()...)
		}
		s.Steps = append(s.Steps, Step{Op: Pause, Millis: 500 + d.rng.IntN(1500)})
	}
	d.finish(&s, false)
	s.Kill, s.Error = nil, nil // Either would end the session before the store's timers had fired.
	return s
}

// followUp writes a little to a recovered store and looks again. New records
// that end inside the old tail are what brings stale ones back, and a store
// trusts more of what it finds after a clean close. Only a second power cut shows
// whether what the recovery repaired, and then built on, was made durable.
func (d *draft) followUp() []Session {
	s := Session{Steps: []Step{d.write(1+d.few(oneOf(d.rng, 1.0, 5, 12)), 1)}}
	if d.chance(0.15) {
		s.Steps = append(s.Steps, d.steps()...)
	}
	switch n := d.rng.IntN(16); {
	case n < 4:
		s.Steps = append(s.Steps, Step{Op: Close})
	case n < 5 && d.faults.Power && d.faults.Supervised:
		s.End, s.Seed = Power, d.rng.Uint64()
	default:
		s.Steps = append(s.Steps, Step{Op: Sync})
		s.End = Copy
	}
	return []Session{s}
}

// Resend returns a follow-up workload that sends new messages in the shapes of some
// earlier appends. It ends with a close, or else as a kill would.
func (s Scenario) Resend(appends []Append, closes bool) []Session {
	appends = slices.Clone(appends)
	id := nextID(s.Sessions)
	for i := range appends {
		appends[i].ID = id
		id += appends[i].Count
	}
	var steps []Step
	if len(appends) > 0 {
		steps = append(steps, Step{Op: Write, Producers: [][]Append{appends}})
	}
	if closes {
		return []Session{{Steps: append(steps, Step{Op: Close})}}
	}
	return []Session{{Steps: append(steps, Step{Op: Sync}), End: Copy}}
}

func nextID(sessions []Session) int {
	id := 1
	for _, a := range Appends(sessions) {
		id = max(id, a.ID+a.Count)
	}
	return id
}

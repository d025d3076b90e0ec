package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/workloads"
)

// A crash state must stay small enough to build and check by the thousand.
const (
	maxTopics         = 4
	maxQueuesPerTopic = 4
	maxProducers      = 4
	maxBodyBytes      = 16 << 10
	maxBatch          = 8
)

// lastingError is how many calls fail when the disk stays broken for the whole session.
const lastingError = 1000

// Faults says which faults scenarios may use.
type Faults struct {
	Kill, Power, IO, Damage bool
	Failpoints              []string
	Supervised              bool // whether a kill can be aimed at a system call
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

// Generate returns the scenario for a seed. A slow one spreads its writes over
// seconds, for the bugs that live in a store's timers.
func (g *Generator) Generate(seed uint64, slow bool) Scenario {
	d := &draft{Generator: g, rng: rand.New(rand.NewPCG(seed, 0)), nextID: 1}
	d.chooseStyle()
	s := Scenario{
		Seed: seed, Topics: g.workload.StoreTopics(),
		LogFileBytes: d.logFileBytes, QueueFileEntries: oneOf(d.rng, 2, 2, 4, 4, 8, 16, 64, 1000),
	}
	sessions := oneOf(d.rng, 1, 2, 2, 3, 3, 4)
	if !g.faults.Power {
		sessions = 3 + d.rng.IntN(6) // No states branch off, so a longer chain makes better use of a driver's start.
	}
	for i := range sessions {
		if slow && i == 0 {
			s.Sessions = append(s.Sessions, d.slowSession())
		} else {
			s.Sessions = append(s.Sessions, d.session(i > 0))
		}
	}
	if g.faults.Power && s.Sessions[sessions-1].End == Kill {
		// What the killed process left unsynced is still at risk during the recovery, and after it.
		s.Sessions = append(s.Sessions, Session{End: Power, Seed: d.rng.Uint64()})
	}
	for range 4 {
		s.FollowUps = append(s.FollowUps, d.followUp())
	}
	return s
}

// draft is a scenario being made. Each scenario has a style of its own, since a
// feature that is always on hides the bugs that need it off.
type draft struct {
	*Generator
	rng    *rand.Rand
	nextID int

	logFileBytes int64
	uniform      *Append // if set, all records have this size and shape
	batches      bool
	oddities     bool // empty bodies, and bodies too large for a file
	producers    int
	queues       []int // maps the workload's ranking of queues to this scenario's
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func (d *draft) chance(p float64) bool { return d.rng.Float64() < p }

// few draws a small number from 0 up, with the given mean.
func (d *draft) few(mean float64) int { return int(d.rng.ExpFloat64() * (mean + 0.5)) }

func (d *draft) size() int { return min(d.sampler.Size(d.rng), maxBodyBytes) }

func (d *draft) chooseStyle() {
	d.queues = d.rng.Perm(d.workload.Queues())
	d.producers = oneOf(d.rng, 1, d.workload.Producers)
	d.batches, d.oddities = d.chance(0.5), d.chance(0.3)
	largest := max(d.size(), d.size(), d.size())
	if d.chance(0.5) {
		d.uniform = &Append{Size: largest, Tag: d.sampler.Tag(d.rng), Keyed: d.chance(0.7)}
	}
	d.logFileBytes = oneOf[int64](d.rng, 1, 2, 2, 4, 4, 8, 16) * disk.PageSize
	for d.logFileBytes < 4*int64(largest) {
		d.logFileBytes *= 2
	}
}

func (d *draft) append() Append {
	a := Append{Size: d.size(), Tag: d.sampler.Tag(d.rng), Keyed: d.workload.Keys != workloads.NoKeys && d.chance(0.7)}
	if d.uniform != nil {
		a = *d.uniform
	}
	a.ID, a.Queue, a.Count = d.nextID, d.queues[d.sampler.Queue(d.rng)], 1
	if d.batches {
		const headerRoom = 256
		fits := int(d.logFileBytes) / (a.Size + headerRoom)
		a.Count = max(1, min(d.sampler.Batch(d.rng), maxBatch, fits))
	}
	if d.oddities && d.chance(0.1) {
		a.Size, a.Count = oneOf(d.rng, 0, 0, int(d.logFileBytes)+1), 1
	}
	d.nextID += a.Count
	return a
}

func (d *draft) write(appends, producers int) Step {
	step := Step{Op: Write, Producers: make([][]Append, min(producers, appends))}
	step.Consume = d.workload.ConsumerGroups > 0 && d.chance(0.4)
	for i := range appends {
		producer := i % len(step.Producers)
		step.Producers[producer] = append(step.Producers[producer], d.append())
	}
	return step
}

func (d *draft) burst() Step { return d.write(1+d.few(oneOf(d.rng, 2.0, 8, 20)), d.producers) }

func (d *draft) expire() Step { return Step{Op: Expire, Share: oneOf(d.rng, 1, 1, d.rng.Float64())} }

func (d *draft) session(recovers bool) Session {
	s := Session{Seed: d.rng.Uint64(), SyncMicros: oneOf(d.rng, 0, 0, 0, 0, 300, 1500)}
	if !recovers || d.chance(0.9) {
		s.Steps = append(s.Steps, d.burst())
	}
	for range d.rng.IntN(5) {
		switch n := d.rng.IntN(20); {
		case n < 9:
			s.Steps = append(s.Steps, d.burst())
		case n < 13:
			s.Steps = append(s.Steps, Step{Op: Sync})
		case n < 16:
			s.Steps = append(s.Steps, d.expire())
		case n < 17:
			s.Steps = append(s.Steps, Step{Op: Scan})
		default:
			s.Steps = append(s.Steps, Step{Op: Pause, Millis: 1 + d.few(8)})
		}
	}
	for i, step := range s.Steps {
		// A slow disk is a consumer's chance to read what is not yet synced.
		s.Steps[i].Consume = step.Consume || step.Op == Write && s.SyncMicros > 0 && d.workload.ConsumerGroups > 0 && d.chance(0.7)
	}
	d.finish(&s, recovers)
	return s
}

func (d *draft) slowSession() Session {
	s := Session{Seed: d.rng.Uint64()}
	for range 4 + d.rng.IntN(4) {
		s.Steps = append(s.Steps, d.burst(), Step{Op: Pause, Millis: 500 + d.rng.IntN(1500)})
	}
	d.finish(&s, false)
	s.Kill, s.Error = nil, nil // Either would end the session before the store's timers had fired.
	return s
}

// finish gives a session its faults and its end.
func (d *draft) finish(s *Session, recovers bool) {
	var ends []End
	if d.faults.Kill {
		ends = append(ends, Kill, Kill)
	}
	if d.faults.Power || d.faults.IO {
		ends = append(ends, Power, Power, Power)
	}
	switch {
	case d.faults.Damage && (len(ends) == 0 || d.chance(0.3)):
		// Damage is judged only where the store has vouched for everything.
		s.End = oneOf(d.rng, Leave, Kill)
		if s.End == Kill {
			s.Steps = append(s.Steps, Step{Op: Sync})
		} else {
			s.Steps = append(s.Steps, Step{Op: Close})
		}
		return
	case d.chance(0.15):
		s.Steps = append(s.Steps, Step{Op: Close})
		ends = append(ends, Leave)
	}
	s.End = oneOf(d.rng, ends...)
	if s.End == Kill && d.chance(0.85) || s.End == Power && d.faults.Kill && d.chance(0.2) {
		d.aimKill(s, recovers)
	}
	if d.faults.IO && (!d.faults.Power || d.chance(0.3)) {
		s.Error = &IOError{
			Call: oneOf(d.rng, FailedSync, FailedSync, FailedWrite, ShortWrite),
			Skip: d.few(4), Count: oneOf(d.rng, 1, 1, 3, lastingError), InOpen: d.chance(0.2),
		}
	}
}

func (d *draft) aimKill(s *Session, recovers bool) {
	switch {
	case len(d.faults.Failpoints) > 0 && d.chance(0.6):
		d.aimAtFailpoint(s, recovers)
	case d.faults.Supervised && d.chance(0.5):
		s.Kill = &Trigger{Call: 1 + d.few(20)}
	case d.chance(0.25):
		s.Kill = &Trigger{Opening: 1 - d.rng.Float64()}
	default:
		s.Kill = &Trigger{Acks: 1 + d.rng.IntN(1+len(Appends([]Session{*s})))}
	}
}

// aimAtFailpoint arms a failpoint, and adds the step that its area needs.
func (d *draft) aimAtFailpoint(s *Session, recovers bool) {
	point := oneOf(d.rng, d.faults.Failpoints...)
	s.Kill = &Trigger{Failpoint: point, Skip: oneOf(d.rng, 0, d.few(1), d.few(6))}
	area, _, _ := strings.Cut(point, "/")
	switch {
	case area == "expire":
		s.Steps = slices.Insert(s.Steps, 0, d.write(20, d.producers), d.expire())
	case area == "close" && !s.Closes():
		s.Steps = append(s.Steps, Step{Op: Close})
	case area == "recover" && !recovers:
		s.Kill.Skip = 0
	}
}

// followUp writes a little to a recovered store and looks again. New records
// that end inside the old tail are what brings stale ones back, and a store
// trusts more of what it finds after a clean close.
func (d *draft) followUp() []Session {
	write := d.write(1+d.few(oneOf(d.rng, 1.0, 5, 12)), 1)
	if d.chance(0.3) {
		return []Session{{Steps: []Step{write, {Op: Close}}}}
	}
	return []Session{{Steps: []Step{write, {Op: Sync}}, End: Copy}}
}

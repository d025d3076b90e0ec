package scenario

import (
	"math"
	"slices"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/workloads"
)

// style is what all of one scenario's steps have in common. Each scenario draws its own,
// as in swarm testing: a feature that is always on hides the bugs that need it off,
// and one that is always rare never comes often enough in a row.
type style struct {
	logFileBytes int64
	uniform      *Append // If it is set, all records have this size and shape.
	batches      bool
	oddities     bool // Some bodies are empty, and some bodies and batches too large for a file.
	outsized     bool // Some batches and bodies are many times the workload's.
	consumers    bool
	producers    int

	queues  []int // It maps the workload's ranking of queues to this scenario's.
	oneBusy bool  // One queue gets nearly everything, so that its own files roll.
	spread  bool  // All queues are equally busy.

	// A store with files for each queue starts a new one only once a single queue has had enough.
	fillsOne, fillsFast bool // A fill goes to one queue; and it has few, large records.

	// kinds holds each kind of step as often as it is to be drawn.
	kinds []func(*draft) []Step
}

// The sizes of outsized appends. Stores take other paths above thresholds of their own,
// which are mostly powers of two, so each doubling up to these is equally likely.
const (
	outsizedBatch     = 256
	outsizedBodyBytes = 128 << 10
)

// recordOverhead is more than a store adds to a body.
const recordOverhead = 256

func (d *draft) chooseStyle() {
	w := d.generator.workload
	d.style = style{
		queues: d.rng.Perm(w.Queues()), oneBusy: d.chance(0.25), producers: oneOf(d.rng, 1, w.Producers),
		batches: d.chance(0.5), oddities: d.chance(0.3), outsized: d.chance(0.1), consumers: w.ConsumerGroups > 0,
		fillsOne: d.chance(0.6), fillsFast: d.chance(0.6),
	}
	largest := max(d.size(), d.size(), d.size())
	if d.chance(0.5) {
		d.style.uniform = &Append{Size: largest, Tag: d.generator.sampler.Tag(d.rng), Keyed: d.chance(0.7)}
	}
	pages := oneOf[int64](d.rng, 1, 1, 2, 2, 4, 4, 8, 16)
	if d.style.outsized {
		pages = oneOf[int64](d.rng, 16, 16, 32, 64)
	}
	d.style.logFileBytes = pages * disk.PageSize
	for d.style.logFileBytes < 4*int64(largest) {
		d.style.logFileBytes *= 2
	}
	d.chooseKindsOfStep()
}

func (d *draft) chooseKindsOfStep() {
	add := func(steps func(*draft) []Step, weights ...int) {
		d.style.kinds = append(d.style.kinds, slices.Repeat([]func(*draft) []Step{steps}, oneOf(d.rng, weights...))...)
	}
	add(func(d *draft) []Step { return []Step{d.burst()} }, 6, 9)
	add(func(*draft) []Step { return []Step{{Op: Sync}} }, 0, 3, 6)
	add(func(*draft) []Step { return []Step{{Op: Scan}} }, 0, 1)
	add(func(d *draft) []Step { return []Step{{Op: Pause, Millis: 1 + d.few(8)}} }, 0, 1, 3)
	add(func(d *draft) []Step { return []Step{d.expire()} }, 0, 2, 4)
	// Most stores expire whole files, so an expiry does nothing until some have filled.
	add(func(d *draft) []Step { return []Step{d.fill(), d.expire()} }, 0, 0, 1, 5)
	if d.faults.Overlap {
		add((*draft).overlap, 0, 0, 2, 8)
	}
	if d.faults.Truncate {
		add((*draft).truncate, 0, 4, 10)
	}
}

// steps draws one step, or a few that belong together.
func (d *draft) steps() []Step { return oneOf(d.rng, d.style.kinds...)(d) }

func (d *draft) size() int { return min(d.generator.sampler.Size(d.rng), maxBodyBytes) }

// doublings draws a number from low up to high, with each doubling as likely as the next.
func (d *draft) doublings(low, high int) int {
	return int(float64(low) * math.Pow(float64(high)/float64(low), d.rng.Float64()))
}

func (d *draft) queue() int {
	switch {
	case d.style.spread:
		return oneOf(d.rng, d.style.queues...)
	case d.style.oneBusy && d.chance(0.85):
		return d.style.queues[0]
	}
	return d.style.queues[d.generator.sampler.Queue(d.rng)]
}

func (d *draft) append() Append {
	w, sampler := d.generator.workload, d.generator.sampler
	a := Append{Size: d.size(), Tag: sampler.Tag(d.rng), Keyed: w.Keys != workloads.NoKeys && d.chance(0.7)}
	if d.style.uniform != nil {
		a = *d.style.uniform
	}
	a.ID, a.Queue, a.Count = d.nextID, d.queue(), 1
	fileBytes := int(d.style.logFileBytes)
	if d.style.batches {
		a.Count = min(sampler.Batch(d.rng), maxBatch)
	}
	if d.style.outsized && d.chance(0.2) {
		if slices.Max(w.BatchSizes) > 1 && d.chance(0.6) {
			a.Count = d.doublings(maxBatch, outsizedBatch)
		} else {
			a.Size, a.Count = min(d.doublings(2<<10, outsizedBodyBytes), fileBytes/2), 1
		}
	}
	a.Count = max(1, min(a.Count, fileBytes/(a.Size+recordOverhead)))
	if d.style.oddities && d.chance(0.1) {
		a.Size, a.Count = oneOf(d.rng, 0, 0, fileBytes+1), 1
	} else if d.style.oddities && d.style.batches && !d.style.outsized && slices.Max(w.BatchSizes) > 1 && d.chance(0.1) {
		a.Count = min(2+fileBytes/max(1, a.Size), outsizedBatch)
	}
	d.nextID += a.Count
	return a
}

func (d *draft) write(appends, producers int) Step {
	list := make([]Append, appends)
	for i := range list {
		list[i] = d.append()
	}
	return d.share(list, producers)
}

// share deals appends out to the producers of one write step.
func (d *draft) share(appends []Append, producers int) Step {
	step := Step{Op: Write, Producers: make([][]Append, min(producers, len(appends)))}
	step.Consume = d.style.consumers && d.chance(0.4)
	for i, a := range appends {
		producer := i % len(step.Producers)
		step.Producers[producer] = append(step.Producers[producer], a)
	}
	return step
}

func (d *draft) burst() Step { return d.write(1+d.few(oneOf(d.rng, 2.0, 8, 20)), d.style.producers) }

// fill writes enough for one to three log files, if a few dozen appends can.
func (d *draft) fill() Step {
	const mostAppends = 24
	var appends []Append
	left := int(float64(d.style.logFileBytes) * (1 + 2*d.rng.Float64()))
	for left > 0 && len(appends) < mostAppends {
		a := d.append()
		if d.style.fillsFast {
			a.Size = max(a.Size, min(int(d.style.logFileBytes)/5, maxBodyBytes)/a.Count)
		}
		if d.style.fillsOne {
			a.Queue = d.style.queues[0]
		}
		appends = append(appends, a)
		left -= a.Count * a.Size
	}
	return d.share(appends, d.style.producers)
}

func (d *draft) expire() Step {
	step := Step{Op: Expire, Share: oneOf(d.rng, 1, 1, d.rng.Float64())}
	if d.chance(0.2) {
		step.Spare = 1 + d.queue() // In a shared log, one queue's reader then holds all the files.
	}
	return step
}

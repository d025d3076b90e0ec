package scenario

import (
	"fmt"
	"slices"
)

// This file has the steps that only a store which makes a claim gets.

// Task is a Sync or an Expire that is made while a Write goes on.
type Task struct {
	Op    Op      `json:"op"`
	After int     `json:"after,omitempty"` // It begins once so many of the step's appends have been answered.
	Share float64 `json:"share,omitempty"` // Expire: how much of what each queue held before the step may go
	Spare int     `json:"spare,omitempty"` // Expire: as in a Step
}

// maxFileTasks limits a step that is read from a file.
const maxFileTasks = 1000

func (s Session) validateClaims(queues int) error {
	wrong := func(t Task) bool { return t.Op != Sync && t.Op != Expire || t.After < 0 || t.Share < 0 || t.Share > 1 }
	for i, step := range s.Steps {
		switch {
		case step.Queue < 0 || step.Queue >= queues || step.Cut < 0 || step.Cut > maxFileMessages:
			return fmt.Errorf("step %d: its queue or cut is out of range", i+1)
		case len(step.Maintenance) > 0 && step.Op != Write:
			return fmt.Errorf("step %d has maintenance, and is not a write", i+1)
		case len(step.Maintenance) > maxFileTasks:
			return fmt.Errorf("step %d has more than the limit of %d tasks", i+1, maxFileTasks)
		case slices.ContainsFunc(step.Maintenance, wrong):
			return fmt.Errorf("step %d has a task that is no sync or expiry, or is out of range", i+1)
		}
	}
	return nil
}

// withoutTasks yields scenarios in which less overlaps with a write.
func (s Scenario) withoutTasks(yield func(Scenario) bool) {
	_, sessions := s.editable()
	for i, session := range sessions {
		for j, step := range session.Steps {
			for from, to := range halvings(len(step.Maintenance)) {
				smaller, copies := s.editable()
				copies[i].Steps[j].Maintenance = slices.Concat(step.Maintenance[:from], step.Maintenance[to:])
				if !yield(*smaller) {
					return
				}
			}
		}
	}
}

// overlap draws a write with syncs or expiries beside it, and what gives them work.
func (d *draft) overlap() []Step {
	var steps []Step
	ops := oneOf(d.rng, []Op{Sync}, []Op{Sync}, []Op{Expire}, []Op{Sync, Expire})
	expires := slices.Contains(ops, Expire)
	write := d.write(3+d.few(oneOf(d.rng, 3.0, 12)), d.style.producers)
	if expires {
		steps = append(steps, d.fill())
		if d.chance(0.5) {
			write = d.fill() // New files are then started while old ones are removed.
		}
		// A consumer that had not read the earlier step is there to be overtaken.
		steps[0].Consume, write.Consume = false, d.style.consumers && d.chance(0.7)
	}
	appends := len(Appends([]Session{{Steps: []Step{write}}}))
	for range 1 + d.rng.IntN(3) {
		// A later append often makes up for a race, so many tasks meet the very last ones.
		task := Task{Op: oneOf(d.rng, ops...), After: oneOf(d.rng, d.rng.IntN(appends), max(0, appends-1-d.rng.IntN(2)))}
		if task.Op == Expire {
			expiry := d.expire()
			task.Share, task.Spare = expiry.Share, expiry.Spare
		}
		write.Maintenance = append(write.Maintenance, task)
	}
	slices.SortStableFunc(write.Maintenance, func(a, b Task) int { return a.After - b.After })
	steps = append(steps, write)
	if d.chance(0.6) {
		// A store that took the overlapping appends for synced has nothing left to do here.
		steps = append(steps, Step{Op: Sync})
	}
	return steps
}

// slowDownOverlaps often gives a session with tasks a slow disk, so that appends fall inside them.
func (d *draft) slowDownOverlaps(s *Session) {
	overlaps := slices.ContainsFunc(s.Steps, func(step Step) bool { return len(step.Maintenance) > 0 })
	if overlaps && d.chance(0.6) {
		s.SyncMicros = oneOf(d.rng, 300, 1500)
	}
}

// truncate draws a cut of one queue, with writes to that queue around it. Most harm
// shows only once new messages lie where the old ones were.
func (d *draft) truncate() []Step {
	cut := Step{Op: Truncate, Queue: d.queue(), Cut: 1}
	switch d.rng.IntN(5) {
	case 0, 1:
		cut.Cut += d.few(2)
	case 2, 3:
		cut.Share = d.rng.Float64()
	default:
		cut.Share = 1
	}
	if d.style.fillsOne && d.chance(0.5) {
		cut.Queue = d.style.queues[0]
	}
	var steps []Step
	if d.chance(0.8) {
		// After a fill, a long cut crosses the boundaries of files.
		steps = append(steps, onQueue(cut.Queue, oneOf(d.rng, d.burst, d.fill)()))
		if d.chance(0.3) {
			steps = append(steps, Step{Op: Sync})
		}
	}
	steps = append(steps, cut)
	if d.chance(0.8) {
		steps = append(steps, onQueue(cut.Queue, oneOf(d.rng, d.burst, d.burst, d.burst, d.fill)()))
	}
	return steps
}

// onQueue sends all of a write's appends to one queue.
func onQueue(queue int, write Step) Step {
	for _, appends := range write.Producers {
		for i := range appends {
			appends[i].Queue = queue
		}
	}
	return write
}

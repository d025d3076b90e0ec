package store

import (
	"fmt"
	"slices"
	"sync"

	"example.com/commitlab/store/protocol"
)

// maintenance ties the thread that makes a run's syncs and expiries to the others.
type maintenance struct {
	mu       sync.Mutex
	changed  sync.Cond
	answered int64 // appends, of all producers
	done     bool  // no more will be answered

	expiring sync.Mutex // held during an expiry, so that a consumer can wait for its end
}

func newMaintenance() *maintenance {
	m := &maintenance{}
	m.changed.L = &m.mu
	return m
}

func (m *maintenance) countAnswer() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.answered++
	m.changed.Signal()
}

func (m *maintenance) producersDone() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done = true
	m.changed.Signal()
}

func (m *maintenance) awaitAnswers(count int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.answered < count && !m.done {
		m.changed.Wait()
	}
}

func checkTasks(tasks []protocol.Task, queues int) error {
	for i, task := range tasks {
		switch {
		case task.Op != protocol.OpSync && task.Op != protocol.OpExpire:
			return fmt.Errorf("task %d: %q is neither sync nor expire", i, task.Op)
		case task.Op == protocol.OpExpire && len(task.Before) != queues:
			return fmt.Errorf("task %d has %d offsets for %d queues", i, len(task.Before), queues)
		}
	}
	return nil
}

// maintain makes the run's tasks in turn.
func (r *runner) maintain() error {
	for i, task := range r.Maintenance {
		r.tasks.awaitAnswers(task.After)
		if r.failure.Load() != nil {
			return nil
		}
		if r.Stream {
			if err := r.performWithEvents(i); err != nil {
				return err
			}
		} else if err := r.perform(task); err != nil {
			return fmt.Errorf("task %d, %s: %w", i, task.Op, err)
		}
	}
	return nil
}

// performWithEvents returns an error only if an event could not be written. Every
// ack event ahead of the first one is of an append that returned before the task began.
func (r *runner) performWithEvents(index int) error {
	if err := writeLine(r.events, protocol.Event{Kind: protocol.EventBegin, Task: index}); err != nil {
		return err
	}
	end := protocol.Event{Kind: protocol.EventEnd, Task: index}
	if err := r.perform(r.Maintenance[index]); err != nil {
		end.Error = errorText(err)
	}
	return writeLine(r.events, end)
}

func (r *runner) perform(task protocol.Task) error {
	if task.Op == protocol.OpSync {
		return r.store.Sync()
	}
	r.tasks.expiring.Lock()
	defer r.tasks.expiring.Unlock()
	return expire(r.store, task.Before)
}

// expiredPast reports whether one of the run's expiries has taken the offset that
// a consumer could not read, and returns the lowest offset that is left.
func (r *runner) expiredPast(queue int, offset int64) (low int64, overtaken bool) {
	covers := func(task protocol.Task) bool { return task.Op == protocol.OpExpire && offset < task.Before[queue] }
	if !slices.ContainsFunc(r.Maintenance, covers) {
		return 0, false
	}
	// A store may remove messages first and move its bounds afterwards.
	r.tasks.expiring.Lock()
	defer r.tasks.expiring.Unlock()
	low, _, err := r.store.Bounds(queue)
	return low, err == nil && low > offset
}

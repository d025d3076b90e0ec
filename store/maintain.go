package store

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/commitlab/store/protocol"
)

// maintenance ties the thread that makes a run's syncs and expiries to the others.
type maintenance struct {
	mu       sync.Mutex
	changed  sync.Cond
	answered int64 // appends, of all producers
	done     bool  // no more will be answered

	stopped chan struct{} // closed when done is set

	expiring sync.Mutex // held during an expiry, so that a consumer can wait for its end

	retained atomic.Pointer[[]int64] // the offsets of retention's latest expiry; nil before the first
}

func newMaintenance() *maintenance {
	m := &maintenance{stopped: make(chan struct{})}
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
	close(m.stopped)
	m.changed.Signal()
}

func (m *maintenance) awaitAnswers(count int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.answered < count && !m.done {
		m.changed.Wait()
	}
}

func checkMaintenance(run protocol.Run, queues int) error {
	if run.Retention != nil && len(run.Retention.Keep) != queues {
		return fmt.Errorf("retention has %d counts for %d queues", len(run.Retention.Keep), queues)
	}
	for i, task := range run.Maintenance {
		switch {
		case task.Op != protocol.OpSync && task.Op != protocol.OpExpire:
			return fmt.Errorf("task %d: %q is neither sync nor expire", i, task.Op)
		case task.Op == protocol.OpExpire && len(task.Before) != queues:
			return fmt.Errorf("task %d has %d offsets for %d queues", i, len(task.Before), queues)
		}
	}
	return nil
}

// retain expires all but the newest messages, at once and then after each pause.
func (r *runner) retain() error {
	for {
		before := make([]int64, len(r.Retention.Keep))
		for queue, keep := range r.Retention.Keep {
			_, end, err := r.store.Bounds(queue)
			if err != nil {
				return fmt.Errorf("retention: queue %d: %w", queue, err)
			}
			before[queue] = max(end-keep, 0)
		}
		r.tasks.retained.Store(&before)
		if err := r.perform(protocol.Task{Op: protocol.OpExpire, Before: before}); err != nil {
			return fmt.Errorf("retention: %w", err)
		}
		select {
		case <-r.tasks.stopped:
			return nil
		case <-time.After(time.Duration(r.Retention.PauseNS)):
		}
	}
}

// maintain makes the run's tasks in turn, or else sees to its retention.
func (r *runner) maintain() error {
	if r.Retention != nil {
		return r.retain()
	}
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
	if !r.mayExpire(queue, offset) {
		return 0, false
	}
	// A store may remove messages first and move its bounds afterwards.
	r.tasks.expiring.Lock()
	defer r.tasks.expiring.Unlock()
	low, _, err := r.store.Bounds(queue)
	return low, err == nil && low > offset
}

func (r *runner) mayExpire(queue int, offset int64) bool {
	if r.Retention != nil {
		before := r.tasks.retained.Load()
		return before != nil && offset < (*before)[queue]
	}
	return slices.ContainsFunc(r.Maintenance, func(task protocol.Task) bool {
		return task.Op == protocol.OpExpire && offset < task.Before[queue]
	})
}

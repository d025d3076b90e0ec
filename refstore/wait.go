package refstore

import (
	"context"
	"slices"
	"sync"
)

var waiters = sync.Pool{New: func() any { return make(chan struct{}, 1) }}

// Wait returns once the queue's max is above offset, or with an error once ctx
// ends or the store is closed or fails.
func (s *Store) Wait(ctx context.Context, topic string, queueID int32, offset int64) error {
	q := s.queues.find(topic, queueID)
	if q == nil {
		var err error
		q, err = s.waitForQueue(ctx, queueName{topic, queueID}, offset)
		if q == nil {
			return err
		}
	}
	grown := waiters.Get().(chan struct{})
	defer waiters.Put(grown)
	q.addWaiter(grown)
	defer q.removeWaiter(grown)
	// Appends from before the waiter was added are found by lookUp.
	_, x, err := s.lookUp(topic, queueID)
	for err == nil && x.Max <= offset {
		err = s.await(ctx, grown)
		x = q.extent()
	}
	return err
}

// waitForQueue waits for an append to make a queue, and leaves nothing behind if none
// does. It returns no queue if the wait is over without one.
func (s *Store) waitForQueue(ctx context.Context, name queueName, offset int64) (*queue, error) {
	if err := checkQueueName(name.topic, name.id); err != nil {
		return nil, err
	}
	if s.closed.Load() {
		return nil, ErrClosed
	}
	if offset < 0 {
		return nil, nil // even an empty queue's max is above it
	}
	expected := s.queues.expect(name)
	defer s.queues.stopExpecting(name)
	// The queue may have been made just before it was expected.
	if q := s.queues.find(name.topic, name.id); q != nil {
		return q, nil
	}
	if err := s.await(ctx, expected); err != nil {
		return nil, err
	}
	return s.queues.find(name.topic, name.id), nil
}

func (s *Store) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-s.disk.Done():
		return s.disk.Err()
	}
}

func (q *queue) addWaiter(waiter chan struct{}) {
	q.awaited.Add(1)
	q.live.Lock()
	defer q.live.Unlock()
	q.live.waiters = append(q.live.waiters, waiter)
}

func (q *queue) removeWaiter(waiter chan struct{}) {
	q.awaited.Add(-1)
	q.live.Lock()
	defer q.live.Unlock()
	i := slices.Index(q.live.waiters, waiter)
	q.live.waiters = slices.Delete(q.live.waiters, i, i+1)
}

// An expectation stands for the calls of Wait on one queue that does not exist yet.
type expectation struct {
	made    chan struct{} // closed when the queue is made
	waiters int
}

func (t *table) expect(name queueName) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.expected[name]
	if e == nil {
		e = &expectation{made: make(chan struct{})}
		t.expected[name] = e
	}
	e.waiters++
	return e.made
}

func (t *table) stopExpecting(name queueName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.expected[name]
	e.waiters--
	if e.waiters == 0 {
		delete(t.expected, name)
	}
}

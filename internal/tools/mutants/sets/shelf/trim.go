package main

import (
	"errors"
	"fmt"
	"slices"
)

// expire drops the segments that lie wholly below before.
func (q *queue) expire(before int64) error {
	q.flushing.Lock()
	defer q.flushing.Unlock()
	all, n, err := q.planExpiry(before)
	if err != nil || n == 0 {
		return err
	}
	if err := q.settle(all[n].base); err != nil {
		return err
	}
	q.mu.Lock()
	q.segments = q.segments[n:]
	q.mu.Unlock()
	// The removals need no sync: recovery removes again whatever is below the checkpoint.
	var failures []error
	for _, s := range all[:n] {
		failures = append(failures, s.close(), removeSegment(q.dir, s.base))
	}
	return q.fail(errors.Join(failures...))
}

// planExpiry returns the segments, and how many of the first can go. If every
// message can, it rolls, so that a segment is left to take appends.
func (q *queue) planExpiry(before int64) (all []*segment, n int, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.failure == nil && q.active().size() > 0 && q.active().end() <= before {
		q.failure = q.roll(q.active().end())
	}
	return slices.Clone(q.segments), q.find(before), q.failure
}

// truncate makes end the next offset. No other call overlaps with it.
func (q *queue) truncate(end int64) error {
	q.flushing.Lock()
	defer q.flushing.Unlock()
	if err := q.flush(); err != nil {
		return err
	}
	if end < q.saved.low || end > q.visible {
		return fmt.Errorf("offset %d is outside the bounds %d to %d", end, q.saved.low, q.visible)
	}
	// With the recovery point at the cut, recovery neither misses what is about to
	// go, nor takes the front of a divided batch for a torn one.
	if err := q.save(checkpoint{low: q.saved.low, point: end}); err != nil {
		return err
	}
	q.synced, q.visible = end, end
	return q.fail(q.cut(end))
}

// cut durably removes the records from end on, the newest first.
func (q *queue) cut(end int64) error {
	for q.active().base > end {
		last := q.active()
		q.segments = q.segments[:len(q.segments)-1]
		if err := errors.Join(last.close(), removeSegment(q.dir, last.base)); err != nil {
			return err
		}
	}
	if err := syncDir(q.dir); err != nil {
		return err
	}
	return q.active().cut(end)
}

package session

import (
	"context"
	"fmt"

	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
)

// requireClaim fails for a saved scenario that was made for a store which claims more
// than this one. Leaving the step out would pass the store on a test that it never took.
func (s *session) requireClaim(claim store.Claim) error {
	if s.target.Claims(claim) {
		return nil
	}
	return fmt.Errorf("%w: the operations need the claim %q, which %s does not make", ErrCannotRun, claim, s.target.Spec.Name)
}

// truncate cuts one queue's tail, and judges what is left. It leaves a damaged store
// alone, since the judge no longer knows which messages lie where.
func (s *session) truncate(ctx context.Context, step scenario.Step) (Ending, error) {
	if err := s.requireClaim(store.Truncate); err != nil || s.damaged() {
		return running, err
	}
	queues, ending, err := s.inspect(ctx)
	if queues == nil || ending != running || err != nil {
		return ending, err
	}
	q := queues[step.Queue]
	tail := unbrokenTail(q)
	cut := min(tail, int64(step.Cut)+int64(step.Share*float64(tail)))
	if cut == 0 {
		return running, nil
	}
	end := q.Max - cut
	s.unread[step.Queue] = min(s.unread[step.Queue], end)
	// The event comes first, because a crash may interrupt the call with its work half done.
	s.history.add(property.Event{Kind: property.Truncating, Queue: step.Queue, Offset: end})
	if err := s.call(ctx, func(ctx context.Context) error { return s.driver.Truncate(ctx, step.Queue, end) }); err != nil {
		return running, err
	}
	s.history.add(property.Event{Kind: property.Truncated})
	_, ending, err = s.inspect(ctx)
	return ending, err
}

// unbrokenTail counts the messages after a queue's last hole. An interrupted expiry
// may leave holes, and a store cannot be asked to end inside one.
func unbrokenTail(q property.Queue) int64 {
	var count int64
	for i := len(q.Served) - 1; i >= 0 && q.Served[i].Offset == q.Max-1-count; i-- {
		count++
	}
	return count
}

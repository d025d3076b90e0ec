package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// step carries out one step. After an injected error the store may refuse a
// step, and the session goes on, to see what it acknowledges next.
func (s *session) step(ctx context.Context, step scenario.Step) (ending Ending, err error) {
	switch step.Op {
	case scenario.Write:
		ending, err = s.writeWithTasks(ctx, step)
	case scenario.Truncate:
		ending, err = s.truncate(ctx, step)
	case scenario.Sync:
		err = s.request(ctx, protocol.OpSync, property.Synced)
	case scenario.Scan:
		_, ending, err = s.inspect(ctx)
	case scenario.Expire:
		ending, err = s.expire(ctx, step)
	case scenario.Pause:
		err = pause(ctx, time.Duration(step.Millis)*time.Millisecond)
	case scenario.Close:
		err = s.request(ctx, protocol.OpClose, property.Closed)
	}
	switch {
	case err == nil:
		return ending, nil
	case !s.explained(err):
		return s.failedUnprovoked(step.Op, err)
	case errors.Is(err, driver.ErrRefused):
		return running, nil
	}
	return Stopped, nil
}

// mustWork reports whether the store has reopened a folder, and has no excuse for
// failing a request. In an empty folder, a failure says nothing about crashes.
func (s *session) mustWork() bool {
	return len(s.History.Events) > 0 && !s.damaged() && !s.faults.struck()
}

// failedUnprovoked puts a step's failure to the judge, if it shows that the store came
// back from a crash unable to work. A store that cannot expire or close still works.
func (s *session) failedUnprovoked(op scenario.Op, err error) (Ending, error) {
	failure, fromDriver := errors.AsType[*driver.Error](err)
	var detail string
	switch {
	case !fromDriver || !s.mustWork():
		return running, err
	case errors.Is(err, driver.ErrDied) && !s.driver.Killed():
		detail = fmt.Sprintf("died\nduring %s: %s\n%s", failure.Op, failure.Detail, failure.Output)
	case errors.Is(err, driver.ErrRefused) && op != scenario.Expire && op != scenario.Close && failure.Op != protocol.OpScan:
		detail = fmt.Sprintf("refused to %s: %s", op, failure.Detail)
	default:
		return running, err
	}
	s.history.add(property.Event{Kind: property.Unavailable, Detail: s.relative(detail)})
	return s.judge()
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *session) do(ctx context.Context, op protocol.Op) error {
	return s.call(ctx, func(ctx context.Context) error { return s.driver.Do(ctx, op) })
}

// request makes a call with no arguments, and records its success as an event.
func (s *session) request(ctx context.Context, op protocol.Op, success property.Kind) error {
	if err := s.do(ctx, op); err != nil {
		return err
	}
	s.isOpen = op != protocol.OpClose
	s.history.add(property.Event{Kind: success})
	return nil
}

// floodLimit bounds the messages of one scan or run, and so the harness's memory.
// A store that serves somewhat more than was sent must still reach the judge.
func (s *session) floodLimit() int {
	const room = 1 << 16
	sent := 0
	for _, event := range s.history.current().Events {
		sent += len(event.Messages)
	}
	return room + 4*sent
}

// scan returns all that the store serves.
func (s *session) scan(ctx context.Context) ([]property.Queue, error) {
	out := filepath.Join(s.home, "scan")
	var bounds []protocol.Queue
	err := s.call(ctx, func(ctx context.Context) (err error) {
		bounds, err = s.driver.Scan(ctx, out, s.Scenario.Queues(), false, false)
		return err
	})
	if err != nil {
		return nil, err
	}
	defer os.Remove(out) // Otherwise a driver that writes nothing would pass on an earlier scan.

	queues := make([]property.Queue, len(bounds))
	for i, q := range bounds {
		queues[i] = property.Queue{Min: q.Min, Max: q.Max, Error: s.relative(q.Error)}
	}
	var nonsense error
	served, limit := 0, s.floodLimit()
	err = driver.ReadScanFile(out, func(m protocol.Scanned) {
		served++
		switch {
		case served > limit:
		case m.Queue >= len(queues):
			nonsense = fmt.Errorf("the scan's output has a message of queue %d, which does not exist", m.Queue)
		default:
			content := property.Fingerprint(store.Message{Body: m.Body, Tag: m.Tag, Key: m.Key})
			queues[m.Queue].Served = append(queues[m.Queue].Served, property.Served{Offset: m.Offset, Message: content})
		}
	})
	if served > limit {
		nonsense = fmt.Errorf("%s: the scan's output has over %d messages, far more than were sent", s.target.Spec.Name, limit)
	}
	return queues, errors.Join(err, nonsense)
}

// relative takes the scratch folder out of a store's text, which then reads the same in every run.
func (s *session) relative(text string) string { return relativeTo(s.Dir, text) }

func relativeTo(dir, text string) string {
	text = strings.ReplaceAll(text, dir+string(filepath.Separator), "")
	return plain.Text(strings.ReplaceAll(text, dir, "."))
}

func anyError(queues []property.Queue) bool {
	return slices.ContainsFunc(queues, func(q property.Queue) bool { return q.Error != "" })
}

// inspect judges what the running store serves. It returns no queues if the
// store, after an injected error, will not say.
func (s *session) inspect(ctx context.Context) ([]property.Queue, Ending, error) {
	if err := s.do(ctx, protocol.OpQuiesce); err != nil {
		return nil, running, err
	}
	queues, err := s.scan(ctx)
	if err != nil || s.faults.struck() && anyError(queues) {
		return nil, running, err
	}
	s.history.add(property.Event{Kind: property.Scanned, Queues: queues})
	ending, err := s.judge()
	return queues, ending, err
}

// expiryLimits returns the offsets below which that share of each queue lies, but none
// of the spared one, which is counted from 1.
func expiryLimits(queues []property.Queue, share float64, spare int) []int64 {
	before := make([]int64, len(queues))
	for i, q := range queues {
		before[i] = q.Min
		if i+1 != spare {
			before[i] += int64(share * float64(q.Max-q.Min))
		}
	}
	return before
}

// skipExpired moves the consumers past what may have been expired.
func (s *session) skipExpired(before []int64) {
	for i := range before {
		s.unread[i] = max(s.unread[i], before[i])
	}
}

// expire lets the store drop a share of each queue, and judges what is left.
func (s *session) expire(ctx context.Context, step scenario.Step) (Ending, error) {
	queues, ending, err := s.inspect(ctx)
	if queues == nil || ending != running || err != nil {
		return ending, err
	}
	before := expiryLimits(queues, step.Share, step.Spare)
	s.skipExpired(before)
	// The event comes first, because a crash may interrupt the call with its work half done.
	s.history.add(property.Event{Kind: property.Expiring, Before: before})
	if err := s.call(ctx, func(ctx context.Context) error { return s.driver.Expire(ctx, before) }); err != nil {
		return running, err
	}
	_, ending, err = s.inspect(ctx)
	return ending, err
}

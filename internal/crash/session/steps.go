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
		ending, err = s.write(ctx, step)
	case scenario.Sync:
		err = s.request(ctx, protocol.OpSync, property.Synced)
	case scenario.Scan:
		_, ending, err = s.inspect(ctx)
	case scenario.Expire:
		ending, err = s.expire(ctx, step.Share)
	case scenario.Pause:
		err = pause(ctx, time.Duration(step.Millis)*time.Millisecond)
	case scenario.Close:
		err = s.request(ctx, protocol.OpClose, property.Closed)
	}
	switch {
	case !s.explained(err):
		return ending, err
	case errors.Is(err, driver.ErrRefused):
		return running, nil
	}
	return Stopped, nil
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
	return finishing(ctx, func(ctx context.Context) error { return s.driver.Do(ctx, op) })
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
	err := finishing(ctx, func(ctx context.Context) (err error) {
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
func (s *session) relative(text string) string {
	text = strings.ReplaceAll(text, s.Dir+string(filepath.Separator), "")
	return plain.Text(strings.ReplaceAll(text, s.Dir, "."))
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
	if err != nil || s.hadIOError() && anyError(queues) {
		return nil, running, err
	}
	s.history.add(property.Event{Kind: property.Scanned, Queues: queues})
	ending, err := s.judge()
	return queues, ending, err
}

// expire lets the store drop this share of each queue, and judges what is left.
func (s *session) expire(ctx context.Context, share float64) (Ending, error) {
	queues, ending, err := s.inspect(ctx)
	if queues == nil || ending != running || err != nil {
		return ending, err
	}
	before := make([]int64, len(queues))
	for i, q := range queues {
		before[i] = q.Min + int64(share*float64(q.Max-q.Min))
		s.unread[i] = max(s.unread[i], before[i])
	}
	// The event comes first, because a crash may interrupt the call with its work half done.
	s.history.add(property.Event{Kind: property.Expiring, Before: before})
	if err := finishing(ctx, func(ctx context.Context) error { return s.driver.Expire(ctx, before) }); err != nil {
		return running, err
	}
	_, ending, err = s.inspect(ctx)
	return ending, err
}

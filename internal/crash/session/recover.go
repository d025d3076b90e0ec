package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/commitlab/internal/driver"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// recover opens the store and judges what it kept.
func (s *session) recover(ctx context.Context) (Ending, error) {
	if err := s.open(ctx); err != nil {
		return s.failedToOpen(err)
	}
	queues, err := s.scan(ctx)
	switch {
	case err == nil && s.faults.struck() && anyError(queues):
		return Stopped, nil
	case errors.Is(err, driver.ErrRefused) && !s.faults.struck() && !s.damaged():
		// A store's errors are reported with their queues, so this is the driver's own.
		return running, err
	case err != nil:
		return s.failedToOpen(err)
	}

	if s.target.From != nil && len(s.History.Events) == 0 && slices.ContainsFunc(queues, func(q property.Queue) bool { return q.Max > 0 }) {
		return running, fmt.Errorf("%w: the folder of --from already has messages in the scenario's queues, which must start empty", ErrCannotRun)
	}
	event := property.Event{Kind: property.Recovered, Queues: queues}
	var indexErr error
	if s.target.Claims(store.RocketMQFormat) && !s.damaged() {
		event.Index, indexErr = property.CompareIndex(s.Dir, s.Scenario.Topics, queues)
	}
	s.history.add(event)
	// If the log cannot be replayed, what the store served may be wrong too, and a
	// violation is better evidence than an error. So the judge speaks first.
	ending, err := s.judge()
	// A store that has kept the promise power has lost nothing, which saves the counting.
	if s.History.EndsIn(property.PowerCut) && (ending == Violated || s.target.Promise != store.Power) {
		s.outcome.Lost = s.history.current().Stake()
	}
	if ending != running || err != nil {
		return ending, err
	}
	if indexErr != nil {
		return running, fmt.Errorf("replaying the CommitLog: %w", indexErr)
	}

	s.outcome.Recovered = true
	for _, q := range queues {
		s.unread = append(s.unread, q.Max)
	}
	if s.watcher != nil {
		s.watcher.storeOpened()
	}
	return running, nil
}

func (s *session) open(ctx context.Context) error {
	began := time.Now()
	err := s.call(ctx, func(ctx context.Context) error {
		_, err := s.driver.Open(ctx, protocol.Open{
			Dir: s.Dir, Promise: string(s.target.RanUnder), Topics: s.Scenario.Topics, Options: s.target.Options,
			LogFileBytes: s.Scenario.LogFileBytes, QueueFileEntries: s.Scenario.QueueFileEntries,
		})
		return err
	})
	if err == nil {
		s.isOpen, s.openTime = true, time.Since(began)
	}
	return err
}

// failedToOpen decides whose fault it is that the store did not open, or could not be read.
func (s *session) failedToOpen(err error) (Ending, error) {
	failure, fromDriver := errors.AsType[*driver.Error](err)
	died := errors.Is(err, driver.ErrDied)
	switch {
	case s.explained(err):
		return Stopped, nil
	case !fromDriver || errors.Is(err, driver.ErrTimeout) || errors.Is(err, driver.ErrNonsense):
		return running, err
	case died && s.driver.Killed():
		return running, fmt.Errorf("something else killed the driver, perhaps for want of memory: %w", err)
	case len(s.history.current().Events) == 0:
		where := "an empty folder"
		if s.target.From != nil {
			where = "a copy of the folder of --from"
		}
		return running, fmt.Errorf("%w: the store fails in %s%s: %w", ErrCannotRun, where, s.refusedFeatures(), err)
	}
	detail := failure.Detail
	if died {
		detail = fmt.Sprintf("the driver died during %s\n%s\n%s", failure.Op, failure.Detail, failure.Output)
	}
	s.history.add(property.Event{Kind: property.OpenFailed, Detail: s.relative(detail)})
	if ending, err := s.judge(); ending != running || err != nil {
		return ending, err
	}
	s.outcome.Recovered = true // The judge passes a refusal only for a damaged folder.
	return Stopped, nil
}

// refusedFeatures names what the supervisor withheld, since a store may be unable to do without it.
func (s *session) refusedFeatures() string {
	if s.watcher == nil || len(s.watcher.supervisor.Refused()) == 0 {
		return ""
	}
	return ", after the supervisor refused it " + strings.Join(s.watcher.supervisor.Refused(), " and ")
}

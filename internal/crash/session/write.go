package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/property"
	"example.com/commitlab/store/protocol"
)

// pendingAppend is an append of a write step that has not been answered.
type pendingAppend struct {
	plan scenario.Append
	sent property.Event
}

// write has the driver's producers make a step's appends, and judges the answers.
//
// The driver does not say when an append begins, and a store may hold a message
// from then on. So a producer's first append counts as sent before the run, and each
// later one as soon as the one before it is answered.
func (s *session) write(ctx context.Context, step scenario.Step, tasks *taskLog) (Ending, error) {
	run, pending, err := s.prepareRun(step)
	if err != nil {
		return running, err
	}
	run.Maintenance = tasks.tasks
	for _, appends := range pending {
		s.history.add(appends[0].sent)
	}
	reads, readLimit := 0, s.floodLimit()+step.Messages()
	onEvent := func(e protocol.Event) error {
		switch e.Kind {
		case protocol.EventAck:
			return s.answered(e, pending)
		case protocol.EventBegin, protocol.EventEnd:
			return tasks.record(e, s.history)
		}
		reads++
		if reads > readLimit {
			return fmt.Errorf("over %d messages seen, far more than were sent", readLimit)
		}
		return s.seen(e)
	}
	err = s.call(ctx, func(ctx context.Context) error {
		_, _, err := s.driver.Run(ctx, run, onEvent)
		return err
	})
	if errors.Is(err, driver.ErrRefused) {
		// The run may have stopped at a consumer's error, which a scan will show for what it is.
		if _, ending, _ := s.inspect(ctx); ending == Violated {
			return Violated, nil
		}
	}
	if err != nil {
		return running, err
	}
	if slices.ContainsFunc(pending, func(left []pendingAppend) bool { return len(left) > 0 }) {
		return running, fmt.Errorf("%s: the driver ended a run without an ack for every append; try `crashtest check-driver`", s.target.Spec.Name)
	}
	return s.judge()
}

// answered records the answer to a producer's first pending append, and takes that off the list.
func (s *session) answered(e protocol.Event, pending [][]pendingAppend) error {
	if e.Producer < 0 || e.Producer >= len(pending) || len(pending[e.Producer]) == 0 {
		return errors.New("an ack for an append that was not asked for")
	}
	done, rest := pending[e.Producer][0], pending[e.Producer][1:]
	pending[e.Producer] = rest

	answer := property.Event{Kind: property.Acknowledged, Append: done.plan.ID, Offset: e.Offset}
	events := []property.Event{answer}
	if e.Error == "" {
		s.outcome.Acknowledged = true
	} else {
		events = s.refused(done.plan, s.relative(e.Error))
	}
	if len(rest) > 0 {
		events = append(events, rest[0].sent)
	}
	s.history.add(events...) // They go in together, so that no moment falls between them.

	s.answers++
	if s.Plan.Kill != nil && s.answers == s.Plan.Kill.Acks {
		s.kill(fmt.Sprintf("as append %d of this session was answered", s.answers))
	}
	return nil
}

// refused returns the events for a refused append. A store that takes nothing must not
// pass for one that loses nothing, so a refusal that nothing excuses is noted: as a
// violation if it follows a recovery, and otherwise as a doubt.
func (s *session) refused(a scenario.Append, why string) []property.Event {
	events := []property.Event{{Kind: property.Refused, Append: a.ID, Detail: why}}
	switch {
	case s.Scenario.MayRefuse(a), s.faults.struck():
	case s.mustWork():
		events = append(events, property.Event{Kind: property.Unavailable, Detail: "refused an append: " + why})
	case s.outcome.Refusal == "":
		s.outcome.Refusal = fmt.Sprintf("the store refused a message of %d bytes, with no fault to explain it: %s", a.Size, why)
	}
	return events
}

func (s *session) seen(e protocol.Event) error {
	if e.Queue < 0 || e.Queue >= len(s.unread) {
		return errors.New("a message seen in a queue that does not exist")
	}
	s.unread[e.Queue] = max(s.unread[e.Queue], e.Offset+1)
	s.history.add(property.Event{Kind: property.Seen, Queue: e.Queue, Offset: e.Offset, CRC: e.CRC})
	return nil
}

// prepareRun writes a step's files, and returns the request and each producer's appends.
func (s *session) prepareRun(step scenario.Step) (protocol.Run, [][]pendingAppend, error) {
	run := protocol.Run{Ops: filepath.Join(s.home, "ops"), Data: filepath.Join(s.home, "data"), Stream: true, Lag: !step.Consume}
	var records []protocol.Record
	var data []byte
	span := func(part []byte) protocol.Span {
		start := len(data)
		data = append(data, part...)
		return protocol.Span{Start: uint32(start), Length: uint32(len(part))}
	}
	pending := make([][]pendingAppend, len(step.Producers))
	for i, appends := range step.Producers {
		first := len(records)
		for _, a := range appends {
			sent := property.Event{Kind: property.Sent, Append: a.ID, Producer: appends[0].ID, Queue: a.Queue}
			for _, m := range a.Messages(s.Scenario.Seed) {
				records = append(records, protocol.Record{
					Queue: uint32(a.Queue), Count: uint32(a.Count), Body: span(m.Body), Tag: span(m.Tag), Key: span(m.Key),
				})
				sent.Messages = append(sent.Messages, property.Fingerprint(m))
			}
			pending[i] = append(pending[i], pendingAppend{a, sent})
		}
		run.Producers = append(run.Producers, protocol.Producer{First: first, Records: len(records) - first, Appends: int64(len(appends))})
	}
	if step.Consume {
		consumer := protocol.Consumer{From: slices.Clone(s.unread)}
		for queue := range s.unread {
			consumer.Queues = append(consumer.Queues, queue)
		}
		run.Consumers = append(run.Consumers, consumer)
	}
	err := errors.Join(os.WriteFile(run.Ops, protocol.EncodeRecords(records), 0o644), os.WriteFile(run.Data, data, 0o644))
	return run, pending, err
}

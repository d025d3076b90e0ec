package crash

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

// phantomRoom is how many messages beyond those sent a store may serve and still be judged.
const phantomRoom = 1 << 16

// floodLimit bounds the messages of one scan or run, and so the harness's memory.
func (s *sitting) floodLimit() int {
	sent := 0
	for _, event := range s.journal.now().history {
		sent += len(event.Messages)
	}
	return phantomRoom + 4*sent
}

// step carries out one step. After an injected error the store may refuse a
// step, and the session goes on, to see what it acknowledges next.
func (s *sitting) step(ctx context.Context, step scenario.Step) error {
	var err error
	switch step.Op {
	case scenario.Write:
		err = s.write(ctx, step)
	case scenario.Sync:
		err = s.do(ctx, protocol.OpSync, property.Synced)
	case scenario.Scan:
		_, err = s.inspect(ctx)
	case scenario.Expire:
		err = s.expire(ctx, step.Share)
	case scenario.Pause:
		select {
		case <-time.After(time.Duration(step.Millis) * time.Millisecond):
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	case scenario.Close:
		err = s.do(ctx, protocol.OpClose, property.Closed)
	}
	switch {
	case !s.explained(err):
		return err
	case errors.Is(err, driver.ErrRefused):
		return nil
	}
	return errOver
}

func (s *sitting) do(ctx context.Context, op protocol.Op, done property.Kind) error {
	err := s.call(ctx, func(ctx context.Context) error { return s.driver.Do(ctx, op) })
	if err == nil {
		s.open = op != protocol.OpClose
		s.journal.add(property.Event{Kind: done})
	}
	return err
}

func (s *sitting) scan(ctx context.Context) ([]property.Queue, error) {
	out := filepath.Join(s.home, "scan")
	var found []protocol.Queue
	err := s.call(ctx, func(ctx context.Context) (err error) {
		found, err = s.driver.Scan(ctx, out, s.scenario.Queues(), false, false)
		return err
	})
	if err != nil {
		return nil, err
	}
	defer os.Remove(out) // a driver that writes nothing must not pass on an earlier scan
	queues := make([]property.Queue, len(found))
	for i, q := range found {
		queues[i] = property.Queue{Min: q.Min, Max: q.Max, Error: s.relative(q.Error)}
	}
	var stray error
	served, limit := 0, s.floodLimit()
	err = driver.ReadScanFile(out, func(m protocol.Scanned) {
		if served++; served > limit {
			return
		}
		if m.Queue >= len(queues) {
			stray = fmt.Errorf("the scan's output has a message of queue %d, which does not exist", m.Queue)
			return
		}
		content := property.Fingerprint(store.Message{Body: m.Body, Tag: m.Tag, Key: m.Key})
		queues[m.Queue].Served = append(queues[m.Queue].Served, property.Served{Offset: m.Offset, Message: content})
	})
	if served > limit {
		stray = fmt.Errorf("%s: the scan's output has over %d messages, far more than were sent", s.subject.spec.Name, limit)
	}
	return queues, errors.Join(err, stray)
}

// relative takes the scratch folder out of a store's text.
func (s *sitting) relative(text string) string {
	text = strings.ReplaceAll(text, s.dir+string(filepath.Separator), "")
	return plain.Text(strings.ReplaceAll(text, s.dir, "."))
}

func anyError(queues []property.Queue) bool {
	return slices.ContainsFunc(queues, func(q property.Queue) bool { return q.Error != "" })
}

// inspect judges what the running store serves. It returns nil queues if the
// store, after an injected error, will not say.
func (s *sitting) inspect(ctx context.Context) ([]property.Queue, error) {
	if err := s.call(ctx, func(ctx context.Context) error { return s.driver.Do(ctx, protocol.OpQuiesce) }); err != nil {
		return nil, err
	}
	queues, err := s.scan(ctx)
	if err != nil || s.faulted() && anyError(queues) {
		return nil, err
	}
	s.journal.add(property.Event{Kind: property.Scanned, Queues: queues})
	return queues, s.judge()
}

func (s *sitting) expire(ctx context.Context, share float64) error {
	queues, err := s.inspect(ctx)
	if err != nil || queues == nil {
		return err
	}
	before := make([]int64, len(queues))
	for i, q := range queues {
		before[i] = q.Min + int64(share*float64(q.Max-q.Min))
		s.unread[i] = max(s.unread[i], before[i])
	}
	s.journal.add(property.Event{Kind: property.Expiring, Before: before})
	if err := s.call(ctx, func(ctx context.Context) error { return s.driver.Expire(ctx, before) }); err != nil {
		return err
	}
	_, err = s.inspect(ctx)
	return err
}

func (s *sitting) write(ctx context.Context, step scenario.Step) error {
	run, sends, err := s.prepareRun(step)
	if err != nil {
		return err
	}
	// A producer's next append may have begun as soon as its last was answered.
	for _, producer := range sends {
		s.journal.add(producer[0])
	}
	reads, limit := 0, s.floodLimit()+step.Messages()
	onEvent := func(e protocol.Event) error {
		if e.Kind == protocol.EventSeen {
			if reads++; reads > limit {
				return fmt.Errorf("over %d messages seen, far more than were sent", limit)
			}
			return s.seen(e)
		}
		if e.Producer < 0 || e.Producer >= len(sends) || len(sends[e.Producer]) == 0 {
			return errors.New("an ack for an append that was not asked for")
		}
		answer := property.Event{Kind: property.Acknowledged, Append: sends[e.Producer][0].Append, Offset: e.Offset}
		if e.Error != "" {
			answer.Kind, answer.Offset, answer.Detail = property.Refused, 0, s.relative(e.Error)
			appends := step.Producers[e.Producer]
			s.refused(appends[len(appends)-len(sends[e.Producer])], answer.Detail)
		} else {
			s.tally.acknowledged.Store(true)
		}
		sends[e.Producer] = sends[e.Producer][1:]
		s.journal.add(append([]property.Event{answer}, sends[e.Producer][:min(1, len(sends[e.Producer]))]...)...)
		if s.answers++; s.Kill != nil && s.answers == s.Kill.Acks {
			s.pullTrigger()
		}
		return nil
	}
	err = s.call(ctx, func(ctx context.Context) error {
		_, _, err := s.driver.Run(ctx, run, onEvent)
		return err
	})
	if errors.Is(err, driver.ErrRefused) {
		// The run may have stopped at a consumer's error, which a scan will show for what it is.
		if _, verdict := s.inspect(ctx); errors.Is(verdict, errOver) {
			return verdict
		}
	}
	if err != nil {
		return err
	}
	if slices.ContainsFunc(sends, func(left []property.Event) bool { return len(left) > 0 }) {
		return fmt.Errorf("%s: the driver ended a run without an ack for every append; try `crashtest check-driver`", s.subject.spec.Name)
	}
	return s.judge()
}

// refused notes a refusal that nothing excuses. It breaks no invariant, but a
// store that takes nothing after a crash must not pass for one that loses nothing.
func (s *sitting) refused(a scenario.Append, why string) {
	mayRefuse := a.Count > 1 || a.Size == 0 || int64(a.Size) > s.scenario.LogFileBytes/4
	if mayRefuse || s.faulted() || s.killed.Load() {
		return
	}
	doubt := fmt.Sprintf("the store refused a message of %d bytes, with no fault to explain it: %s", a.Size, why)
	s.tally.refusal.CompareAndSwap(nil, &doubt)
}

func (s *sitting) seen(e protocol.Event) error {
	if e.Queue < 0 || e.Queue >= len(s.unread) {
		return errors.New("a message seen in a queue that does not exist")
	}
	s.unread[e.Queue] = max(s.unread[e.Queue], e.Offset+1)
	s.journal.add(property.Event{Kind: property.Seen, Queue: e.Queue, Offset: e.Offset, CRC: e.CRC})
	return nil
}

// prepareRun writes a step's files, and returns each producer's Sent events.
func (s *sitting) prepareRun(step scenario.Step) (protocol.Run, [][]property.Event, error) {
	run := protocol.Run{Ops: filepath.Join(s.home, "ops"), Data: filepath.Join(s.home, "data"), Stream: true, Lag: !step.Consume}
	var records []protocol.Record
	var data []byte
	span := func(part []byte) protocol.Span {
		data = append(data, part...)
		return protocol.Span{Start: uint32(len(data) - len(part)), Length: uint32(len(part))}
	}
	sends := make([][]property.Event, len(step.Producers))
	for i, appends := range step.Producers {
		first := len(records)
		for _, a := range appends {
			send := property.Event{Kind: property.Sent, Append: a.ID, Producer: appends[0].ID, Queue: a.Queue}
			for _, m := range a.Messages(s.scenario.Seed) {
				records = append(records, protocol.Record{
					Queue: uint32(a.Queue), Count: uint32(a.Count), Body: span(m.Body), Tag: span(m.Tag), Key: span(m.Key),
				})
				send.Messages = append(send.Messages, property.Fingerprint(m))
			}
			sends[i] = append(sends[i], send)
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
	return run, sends, errors.Join(os.WriteFile(run.Ops, protocol.EncodeRecords(records), 0o644), os.WriteFile(run.Data, data, 0o644))
}

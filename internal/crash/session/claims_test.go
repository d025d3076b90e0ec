package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// keepingDriver is a scriptedDriver that serves what it acknowledged. It begins a run's
// first task after the first append, and ends it after the last.
type keepingDriver struct {
	scriptedDriver
	ignoresCuts, skipsTasks, skipsBegin bool
	taskError                           string

	messages []store.Message
	nextID   int
	asked    []string // Its truncations, expiries and consumers' positions.
}

func (d *keepingDriver) Run(_ context.Context, run protocol.Run, onEvent func(protocol.Event) error) (_, _ int64, err error) {
	for _, consumer := range run.Consumers {
		d.asked = append(d.asked, fmt.Sprint("read from ", consumer.From[0]))
	}
	var events []protocol.Event
	for range run.Producers[0].Appends {
		d.nextID++
		events = append(events, protocol.Event{Kind: protocol.EventAck, Offset: int64(len(d.messages))})
		d.messages = append(d.messages, single(d.nextID).Messages(0)...)
	}
	if len(run.Maintenance) > 0 && !d.skipsTasks {
		d.asked = append(d.asked, fmt.Sprint(run.Maintenance[0]))
		if !d.skipsBegin {
			events = slices.Insert(events, 1, protocol.Event{Kind: protocol.EventBegin})
		}
		events = append(events, protocol.Event{Kind: protocol.EventEnd, Error: d.taskError})
	}
	for _, event := range events {
		err = errors.Join(err, onEvent(event))
	}
	return 0, 0, err
}

func (d *keepingDriver) Scan(_ context.Context, out string, _ int, _, _ bool) ([]protocol.Queue, error) {
	var content []byte
	for offset, m := range d.messages {
		content = protocol.Scanned{Offset: int64(offset), Body: m.Body}.Append(content)
	}
	return []protocol.Queue{{Max: int64(len(d.messages))}}, os.WriteFile(out, content, 0o644)
}

func (d *keepingDriver) Truncate(ctx context.Context, _ int, end int64) error {
	d.asked = append(d.asked, fmt.Sprint("cut to ", end))
	if !d.ignoresCuts {
		d.messages = d.messages[:end]
	}
	return d.Do(ctx, protocol.OpTruncate)
}

func single(id int) scenario.Append { return scenario.Append{ID: id, Count: 1, Size: 20} }

func TestTheStepsOfClaims(t *testing.T) {
	type steps = []scenario.Step
	// write makes two appends, numbered from id.
	write := func(id int, tasks ...scenario.Task) scenario.Step {
		return scenario.Step{Op: scenario.Write, Producers: [][]scenario.Append{{single(id), single(id + 1)}}, Maintenance: tasks}
	}
	consumed := func(step scenario.Step) scenario.Step {
		step.Consume = true
		return step
	}
	cut := func(count int, share float64) scenario.Step {
		return scenario.Step{Op: scenario.Truncate, Cut: count, Share: share}
	}
	sync, expire := scenario.Task{Op: scenario.Sync, After: 1}, scenario.Task{Op: scenario.Expire, Share: 1}
	refusesCuts := scriptedDriver{failOn: protocol.OpTruncate, failure: driver.ErrRefused}

	for name, c := range map[string]struct {
		steps     steps
		before    property.Kind
		driver    keepingDriver
		unclaimed bool

		lastEvents, asked, signature, err string
	}{
		"a short cut":        {steps: steps{write(1), cut(1, 0)}, lastEvents: "scanned truncating truncated scanned", asked: "cut to 1"},
		"a long cut":         {steps: steps{write(1), write(3), cut(1, 0.5)}, asked: "cut to 1"},
		"no more than all":   {steps: steps{write(1), cut(9, 1)}, asked: "cut to 0"},
		"nothing to cut":     {steps: steps{cut(1, 1)}, lastEvents: "recovered scanned"},
		"an ignored cut":     {steps: steps{write(1), cut(1, 0)}, driver: keepingDriver{ignoresCuts: true}, asked: "cut to 1", signature: "stable/truncated-returned"},
		"a refused cut":      {steps: steps{write(1), cut(1, 0)}, driver: keepingDriver{scriptedDriver: refusesCuts}, lastEvents: "truncating", asked: "cut to 1", err: "bad header"},
		"no cut unclaimed":   {steps: steps{write(1), cut(1, 0)}, unclaimed: true, err: `need the claim "truncate"`},
		"no cut once harmed": {steps: steps{write(1), cut(1, 0)}, before: property.Damaged, lastEvents: "acknowledged"},
		"a refused cut after a crash": {
			steps: steps{write(1), cut(1, 0)}, before: property.Killed, driver: keepingDriver{scriptedDriver: refusesCuts},
			asked: "cut to 1", signature: "live/refused-to-truncate-bad-header",
		},
		"a consumer goes back to the cut": {
			steps: steps{write(1), {Op: scenario.Expire, Share: 1}, cut(1, 0), consumed(write(3))}, asked: "cut to 1, read from 1",
		},

		"a sync": {steps: steps{write(1, sync)}, lastEvents: "acknowledged sent sync-began acknowledged sync-ended", asked: "{sync 1 []}"},
		"an expiry covers what was there, and may overtake the consumer": {
			steps: steps{write(1), consumed(write(3, expire)), consumed(write(5))}, asked: "read from 0, {expire 0 [2]}, read from 2",
		},
		"an expiry is judged": {steps: steps{write(1, expire)}, lastEvents: "expiring acknowledged scanned", asked: "{expire 0 [0]}"},
		"a failed sync covers nothing": {
			steps: steps{write(1, sync)}, driver: keepingDriver{taskError: "broken"}, lastEvents: "sync-began acknowledged", asked: "{sync 1 []}", err: "sync: broken",
		},
		"a failed sync after a crash": {
			steps: steps{write(1, sync)}, before: property.Killed, driver: keepingDriver{taskError: "broken"},
			asked: "{sync 1 []}", signature: "live/refused-to-sync-broken",
		},
		"a failed expiry after a crash": {
			steps: steps{write(1, expire)}, before: property.Killed, driver: keepingDriver{taskError: "broken"}, asked: "{expire 0 [0]}", err: "expire: broken",
		},
		"a task that is left out": {steps: steps{write(1, sync)}, driver: keepingDriver{skipsTasks: true}, err: "before its maintenance"},
		"an end with no begin":    {steps: steps{write(1, sync)}, driver: keepingDriver{skipsBegin: true}, asked: "{sync 1 []}", err: "out of turn"},
		"no task unclaimed":       {steps: steps{write(1, sync)}, unclaimed: true, err: `need the claim "overlap"`},
	} {
		t.Run(name, func(t *testing.T) {
			d := Description{Scenario: &scenario.Scenario{Topics: []store.Topic{{Name: "t", Queues: 1}}}, Plan: scenario.Session{Steps: c.steps}, Dir: t.TempDir()}
			if c.before != "" {
				d.History.Events = []property.Event{{Kind: c.before}}
			}
			claiming := &target.Target{Promise: store.Power, RanUnder: store.Power}
			if !c.unclaimed {
				claiming.Hello.Promises = map[string]protocol.Offer{"power": {Claims: []string{"overlap", "truncate"}}}
			}
			outcome, err := newSession(d, claiming, &c.driver, t.TempDir()).run(t.Context())
			if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
				t.Errorf("got the error %v, want %q", err, c.err)
			}
			var events []string
			for _, event := range outcome.History.Events {
				events = append(events, string(event.Kind))
			}
			if got := strings.Join(events, " "); !strings.HasSuffix(got, c.lastEvents) {
				t.Errorf("the history is %q, want it to end in %q", got, c.lastEvents)
			}
			if got := strings.Join(c.driver.asked, ", "); got != c.asked {
				t.Errorf("the driver was asked %q, want %q", got, c.asked)
			}
			if v := outcome.Violation; (v == nil) != (c.signature == "") || v != nil && v.Signature != c.signature {
				t.Errorf("got the violation %+v, want %q", v, c.signature)
			}
		})
	}
}

func TestACutStopsAtAHole(t *testing.T) {
	q := property.Queue{Max: 5, Served: []property.Served{{Offset: 0}, {Offset: 3}, {Offset: 4}}}
	if got := unbrokenTail(q); got != 2 {
		t.Errorf("got %d, want 2", got)
	}
}

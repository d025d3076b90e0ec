package session

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// scriptedDriver is a store of one queue that acknowledges appends and never serves
// one. It fails the request named in failOn.
type scriptedDriver struct {
	failOn   protocol.Op
	failure  error // One of package driver's kinds.
	bySignal bool  // The failure is a death by SIGKILL.
	refusal  string

	dead, killed bool
}

func (d *scriptedDriver) Do(_ context.Context, op protocol.Op) error {
	switch {
	case d.dead:
		return &driver.Error{Op: op, Kind: driver.ErrDied}
	case op != d.failOn:
		return nil
	}
	d.dead, d.killed = !errors.Is(d.failure, driver.ErrRefused), d.bySignal
	return &driver.Error{Op: op, Kind: d.failure, Detail: "bad header"}
}

func (d *scriptedDriver) Open(ctx context.Context, _ protocol.Open) (time.Duration, error) {
	return 0, d.Do(ctx, protocol.OpOpen)
}

func (d *scriptedDriver) Run(ctx context.Context, run protocol.Run, onEvent func(protocol.Event) error) (_, _ int64, err error) {
	for offset := int64(0); offset < run.Producers[0].Appends && !d.dead && err == nil; offset++ {
		err = onEvent(protocol.Event{Kind: protocol.EventAck, Offset: offset, Error: d.refusal})
	}
	return 0, 0, errors.Join(err, d.Do(ctx, protocol.OpRun))
}

func (d *scriptedDriver) Scan(ctx context.Context, out string, queues int, _, _ bool) ([]protocol.Queue, error) {
	return make([]protocol.Queue, queues), errors.Join(d.Do(ctx, protocol.OpScan), os.WriteFile(out, nil, 0o644))
}

func (d *scriptedDriver) Expire(ctx context.Context, _ []int64) error {
	return d.Do(ctx, protocol.OpExpire)
}

func (d *scriptedDriver) Truncate(ctx context.Context, _ int, _ int64) error {
	return d.Do(ctx, protocol.OpTruncate)
}

func (d *scriptedDriver) Drain()       {}
func (d *scriptedDriver) Alive() bool  { return !d.dead }
func (d *scriptedDriver) Killed() bool { return d.killed }
func (d *scriptedDriver) KillNow()     { d.dead, d.killed = true, true }
func (d *scriptedDriver) Kill()        { d.KillNow() }

func TestASessionSaysHowItEnded(t *testing.T) {
	type (
		plan  = scenario.Session
		steps = []scenario.Step
	)
	write := scenario.Step{Op: scenario.Write, Producers: [][]scenario.Append{{{ID: 1, Count: 1, Size: 20}, {ID: 2, Count: 1, Size: 20}}}}
	sync, scan, closing := scenario.Step{Op: scenario.Sync}, scenario.Step{Op: scenario.Scan}, scenario.Step{Op: scenario.Close}
	refusesToOpen := scriptedDriver{failOn: protocol.OpOpen, failure: driver.ErrRefused}
	const written = "recovered sent acknowledged sent acknowledged"

	for name, c := range map[string]struct {
		plan   plan
		before property.Kind
		driver scriptedDriver

		ending    Ending
		events    string
		delivered Delivered
		signature string
		refused   bool
		err       string
	}{
		"a close":     {plan: plan{Steps: steps{write, sync, closing}}, ending: Completed, events: written + " synced closed"},
		"a power cut": {plan: plan{Steps: steps{write}, End: scenario.Power}, ending: Completed, events: written},
		"a copy":      {plan: plan{End: scenario.Copy}, ending: Copied, events: "recovered killed"},
		"a kill at the end": {
			plan: plan{Steps: steps{write}, End: scenario.Kill}, ending: Killed, events: written + " killed", delivered: Delivered{Kill: true},
		},
		"a kill at an answer": {
			plan:   plan{Steps: steps{write, sync}, End: scenario.Kill, Kill: &scenario.Trigger{Acks: 1}},
			ending: Killed, events: "recovered sent acknowledged sent killed", delivered: Delivered{Kill: true, Triggered: true},
		},
		"a failpoint": {
			plan:   plan{Steps: steps{sync}, End: scenario.Kill, Kill: &scenario.Trigger{Failpoint: "flush"}},
			driver: scriptedDriver{failOn: protocol.OpSync, failure: driver.ErrDied, bySignal: true},
			ending: Killed, events: "recovered killed", delivered: Delivered{Kill: true, Triggered: true, Failpoint: "flush"},
		},
		"a failpoint that is never hit": {
			plan: plan{End: scenario.Kill, Kill: &scenario.Trigger{Failpoint: "flush"}}, ending: Killed, events: "recovered killed", delivered: Delivered{Kill: true},
		},
		"a lost message": {
			plan: plan{Steps: steps{write, scan, sync}, End: scenario.Kill}, ending: Violated, events: written + " scanned", signature: "durable/acknowledged-lost/clean",
		},
		"no open after a crash": {before: property.Killed, driver: refusesToOpen, ending: Violated, events: "killed open-failed", signature: "opens/bad-header"},
		"no open after damage":  {before: property.Damaged, driver: refusesToOpen, ending: Stopped, events: "damaged open-failed"},
		"no open at all":        {driver: refusesToOpen, err: "cannot run: the store fails in an empty folder"},
		"a refused append": {
			plan: plan{Steps: steps{write}}, driver: scriptedDriver{refusal: "read-only"}, ending: Completed, events: "recovered sent refused sent refused", refused: true,
		},
		"a refusal after a crash": {
			before: property.Killed, plan: plan{Steps: steps{write}}, driver: scriptedDriver{refusal: "read-only"}, ending: Violated,
			events: "killed recovered sent refused unavailable sent refused unavailable", signature: "live/refused-an-append-read-only",
		},
		"a death after a crash": {
			before: property.Killed, plan: plan{Steps: steps{sync}}, driver: scriptedDriver{failOn: protocol.OpSync, failure: driver.ErrDied},
			ending: Violated, events: "killed recovered unavailable", signature: "live/died",
		},
		"a hang": {
			plan: plan{Steps: steps{sync}}, driver: scriptedDriver{failOn: protocol.OpSync, failure: driver.ErrTimeout},
			ending: Hung, events: "recovered", signature: HangSignature,
		},
		"a death with no fault": {plan: plan{Steps: steps{sync}}, driver: scriptedDriver{failOn: protocol.OpSync, failure: driver.ErrDied}, events: "recovered", err: "died"},
		"a kill by another": {
			before: property.Killed, driver: scriptedDriver{failOn: protocol.OpOpen, failure: driver.ErrDied, bySignal: true}, events: "killed", err: "something else killed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := Description{Scenario: &scenario.Scenario{Topics: []store.Topic{{Name: "t", Queues: 1}}, LogFileBytes: 4096}, Plan: c.plan, Dir: t.TempDir()}
			if c.before != "" {
				d.History.Events = []property.Event{{Kind: c.before}}
			}
			outcome, err := newSession(d, &target.Target{Promise: store.Power}, &c.driver, t.TempDir()).run(t.Context())
			if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
				t.Errorf("got the error %v, want %q", err, c.err)
			}
			var events []string
			for _, event := range outcome.History.Events {
				events = append(events, string(event.Kind))
			}
			if got := strings.Join(events, " "); got != c.events || outcome.Ending != c.ending {
				t.Errorf("it ended %v after %q, want %v after %q", outcome.Ending, got, c.ending, c.events)
			}
			signature := ""
			if outcome.Violation != nil {
				signature = outcome.Violation.Signature
			}
			if signature != c.signature || outcome.Delivered != c.delivered || (outcome.Refusal != "") != c.refused || (outcome.Copy != nil) != (c.ending == Copied) {
				t.Errorf("got the violation %q and the outcome %+v", signature, outcome)
			}
		})
	}
}

func TestACallInFlightOutlastsTheSearch(t *testing.T) {
	over := errors.New("over")
	searching, stop := context.WithCancelCause(t.Context())
	searching = LetCallsFinish(searching, t.Context())
	call := func(ctx context.Context) error {
		stop(over)
		return ctx.Err()
	}
	if first, second := finishing(searching, call), finishing(searching, call); first != nil || !errors.Is(second, over) {
		t.Errorf("the call in flight gave %v, and the next %v", first, second)
	}
}

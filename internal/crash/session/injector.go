package session

import (
	"fmt"
	"strings"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/property"
)

// Call is a system call on the store's folder.
type Call struct {
	Op             supervisor.Op
	Path           string
	Offset, Length int64
	Opening        bool // The store had not yet opened and been judged.
}

var callNames = map[supervisor.Op]string{
	supervisor.Sync:     "a sync of",
	supervisor.Write:    "a write to",
	supervisor.Create:   "the creation of",
	supervisor.Mkdir:    "the creation of",
	supervisor.Rename:   "the renaming of",
	supervisor.Remove:   "the removal of",
	supervisor.Truncate: "the truncation of",
	supervisor.Allocate: "an allocation in",
}

func (c Call) String() string { return callNames[c.Op] + " " + c.Path }

// Fault is what becomes of one call. The zero value lets it run.
type Fault struct {
	Answer supervisor.Answer
	Event  property.Event // It tells the judge, and the reader of a timeline.
}

// Injector says what becomes of each call of a session. It is asked about one call
// at a time, so it can count calls with no lock.
type Injector interface {
	Inject(Call) Fault
	fmt.Stringer
}

// InjectorFor returns the injector of a plan's faults at system calls.
func InjectorFor(plan scenario.Session) Injector {
	var injectors FirstOf
	if plan.Kill != nil && plan.Kill.Call > 0 {
		injectors = append(injectors, &killAtCall{number: plan.Kill.Call})
	}
	if plan.Error != nil {
		injectors = append(injectors, &failCalls{plan: *plan.Error})
	}
	return injectors
}

// FirstOf asks its injectors in order, and takes the first fault.
type FirstOf []Injector

// Inject implements [Injector].
func (injectors FirstOf) Inject(call Call) Fault {
	for _, injector := range injectors {
		if fault := injector.Inject(call); fault.Answer != supervisor.Proceed {
			return fault
		}
	}
	return Fault{}
}

func (injectors FirstOf) String() string {
	if len(injectors) == 0 {
		return "no fault"
	}
	parts := make([]string, len(injectors))
	for i, injector := range injectors {
		parts[i] = injector.String()
	}
	return strings.Join(parts, "; ")
}

// killAtCall kills the store as it enters the call with this number, counted from 1.
type killAtCall struct{ number, seen int }

func (k *killAtCall) Inject(call Call) Fault {
	k.seen++
	if k.seen != k.number {
		return Fault{}
	}
	return Fault{supervisor.Kill, property.Event{Kind: property.Killed, Detail: "on entering " + call.String()}}
}

func (k *killAtCall) String() string { return fmt.Sprintf("kill on entering call %d", k.number) }

// failCalls lets some calls of one kind pass, and fails the next ones.
type failCalls struct {
	plan scenario.IOError
	seen int // Calls of the plan's kind.
}

func (f *failCalls) Inject(call Call) Fault {
	if call.Opening && !f.plan.InOpen || !f.aimsAt(call) {
		return Fault{}
	}
	f.seen++
	place := f.seen - f.plan.Skip // The first call to fail has place 1.
	failures := f.plan.Count
	if f.plan.Call == scenario.ShortWrite {
		// Most programs write the rest at once, and it is that write which must fail.
		failures++
	}
	switch {
	case place < 1 || place > failures:
		return Fault{}
	case call.Op == supervisor.Sync:
		return Fault{supervisor.Fail, property.Event{Kind: property.SyncFailed, Detail: call.String() + " failed with EIO"}}
	case f.plan.Call == scenario.ShortWrite && place == 1 && call.Op == supervisor.Write && call.Length > 1:
		return Fault{supervisor.Short, property.Event{Kind: property.WriteFailed, Detail: call.String() + " was cut short"}}
	}
	return Fault{supervisor.Fail, property.Event{Kind: property.WriteFailed, Detail: call.String() + " failed with ENOSPC"}}
}

func (f *failCalls) aimsAt(call Call) bool {
	if f.plan.Call == scenario.FailedSync {
		return call.Op == supervisor.Sync
	}
	return call.Op == supervisor.Write || call.Op == supervisor.Allocate
}

func (f *failCalls) String() string {
	text := fmt.Sprintf("%s error on %d calls after %d", f.plan.Call, f.plan.Count, f.plan.Skip)
	if f.plan.InOpen {
		text += ", counting those of the recovery"
	}
	return text
}

package session

import (
	"fmt"
	"strings"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
)

// Injector says what becomes of each call of a session. It is asked about one call
// at a time, so it can count calls with no lock.
//
// An answer is only a wish. The fault enters the history, and the counts, when the
// supervisor reports that it has reached the store.
type Injector interface {
	Inject(Call) supervisor.Answer
	fmt.Stringer
}

// InjectorFor returns the injector of a plan's faults at system calls.
func InjectorFor(plan scenario.Session) Injector {
	var injectors FirstOf
	if plan.Kill != nil && plan.Kill.Call > 0 {
		injectors = append(injectors, &killAtCall{number: plan.Kill.Call, kind: plan.Kill.At})
	}
	if plan.Error != nil {
		injectors = append(injectors, &failCalls{plan: *plan.Error})
	}
	return injectors
}

// FirstOf asks its injectors in order, and takes the first fault.
type FirstOf []Injector

// Inject implements [Injector].
func (injectors FirstOf) Inject(call Call) supervisor.Answer {
	for _, injector := range injectors {
		if answer := injector.Inject(call); answer != supervisor.Proceed {
			return answer
		}
	}
	return supervisor.Proceed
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

// killAtCall kills the store as it enters the call with this number, counted from 1
// among the calls of this kind, or else among all that change the folder.
type killAtCall struct {
	number, seen int
	kind         string
}

func (k *killAtCall) Inject(call Call) supervisor.Answer {
	if !call.Changes() || k.kind != "" && k.kind != call.Kind {
		return supervisor.Proceed
	}
	k.seen++
	if k.seen != k.number {
		return supervisor.Proceed
	}
	return supervisor.Kill
}

func (k *killAtCall) String() string {
	return fmt.Sprintf("kill on entering call %d", k.number) + ofKind(k.kind)
}

func ofKind(kind string) string {
	if kind == "" {
		return ""
	}
	return fmt.Sprintf(" of the kind %q", kind)
}

// failCalls lets some calls of one kind pass, and fails the next ones.
type failCalls struct {
	plan  scenario.IOError
	seen  int  // Calls of the plan's kind.
	first Call // It is the first that was made to fail.
}

func (f *failCalls) Inject(call Call) supervisor.Answer {
	if call.opening() && !f.plan.InOpen || !f.aimsAt(call) {
		return supervisor.Proceed
	}
	f.seen++
	place := f.seen - f.plan.Skip // The first call to fail has place 1.
	if place == 1 {
		f.first = call
	}
	failures := f.plan.Count
	if f.plan.Call == scenario.ShortWrite {
		// Most programs write the rest at once, and it is that write which must fail.
		failures++
	}
	switch {
	case place < 1 || place > failures:
		return supervisor.Proceed
	case f.plan.Call == scenario.ShortWrite && place == 1 && call.Op == supervisor.Write && call.Length > 1:
		return supervisor.Short
	}
	return supervisor.Fail
}

func (f *failCalls) aimsAt(call Call) bool {
	wanted := f.plan.Call
	if wanted == scenario.ShortWrite {
		wanted = scenario.FailedWrite
	}
	// The kind only says where the trouble starts. A full disk then fails every write.
	begun := f.seen > f.plan.Skip
	if begun && f.plan.OneSite {
		return call.Kind == f.first.Kind && call.Stack.ID() == f.first.Stack.ID()
	}
	return call.Failure() == wanted && (f.plan.At == "" || f.plan.At == call.Kind || begun)
}

func (f *failCalls) String() string {
	text := fmt.Sprintf("%s error on %d calls after %d", f.plan.Call, f.plan.Count, f.plan.Skip) + ofKind(f.plan.At)
	if f.plan.OneSite {
		text += ", all from one site"
	}
	if f.plan.InOpen {
		text += ", counting those of the recovery"
	}
	return text
}

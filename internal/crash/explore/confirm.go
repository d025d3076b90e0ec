package explore

import (
	"context"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/property"
)

// Isolated reports whether the target's processes are ended at every crash.
//
// Starting a process costs more than checking a state, so at first the one that
// "lost power" is kept for the next session. A store can tell, if it keeps a pid
// file: it finds the owner alive, and rightly refuses to open. Once [Explorer.Confirm]
// has caught a store telling, the target's processes die as they really would.
func (s *Shared) Isolated() bool { return s.isolated.Load() }

// Confirmation is what a second look at a finding showed.
type Confirmation uint8

// The confirmations.
const (
	// NotShown means that a fresh process did not show the violation again.
	NotShown Confirmation = iota
	// Confirmed means that it showed with nothing left alive from before the crash.
	Confirmed
	// NeedsSurvivor means that it shows every time while the process from before the
	// crash lives, and never once that has gone. No real crash is like that.
	NeedsSurvivor
	// NeedsNoCrash means that the store fails the same requests in an empty folder.
	NeedsNoCrash
)

// Doubt says why a finding with this confirmation leaves the verdict open, if it does.
func (c Confirmation) Doubt() string {
	switch c {
	case NotShown:
		return "a fresh process did not show it again"
	case NeedsNoCrash:
		return "the store fails in the same way with no crash"
	}
	return ""
}

// Confirm runs a finding's test case again, as it would be after a real crash: in a
// fresh process, with none of the earlier ones alive.
func (e *Explorer) Confirm(ctx context.Context, f *Finding) (Confirmation, error) {
	// A real violation that shows with chance p would pass for one that needs a survivor
	// with chance p³(1-p)²⁰. That is highest for p = 3/23, and is then one in 7,000.
	const withSurvivors, withoutSurvivors = 3, 20

	if f.Violation.Invariant == property.Live {
		if works, err := e.worksWhenEmpty(ctx, f); !works {
			return NeedsNoCrash, err
		}
	}
	steady := false
	if !f.Case.Isolated {
		shown, err := e.showsInARow(ctx, f, withSurvivors)
		if err != nil {
			return NotShown, err
		}
		steady = shown
	}
	tries := f.Case.Tries()
	if steady {
		tries = withoutSurvivors
	}
	shown, err := e.showsAfresh(ctx, f, tries)
	switch {
	case err != nil:
		return NotShown, err
	case shown:
		return Confirmed, nil
	case steady:
		e.shared.isolated.Store(true)
		return NeedsSurvivor, nil
	}
	return NotShown, nil
}

// worksWhenEmpty runs the steps that a recovered store failed at, in an empty folder.
func (e *Explorer) worksWhenEmpty(ctx context.Context, f *Finding) (bool, error) {
	var refusals Refusals
	_, err := e.checker.Check(ctx, TestCase{Scenario: f.Case.Scenario, Folder: &disk.Folder{}, Sessions: f.Case.Sessions}, &refusals)
	return err == nil && refusals.First == "", err
}

// showsInARow reports whether the violation shows each time, with the processes as they are.
func (e *Explorer) showsInARow(ctx context.Context, f *Finding, times int) (bool, error) {
	for range times {
		again, err := e.checker.Check(ctx, f.Case, Uncounted{})
		if err != nil || !again.sameAs(f) {
			return false, err
		}
	}
	return true, nil
}

// showsAfresh reports whether the violation shows at all, once the earlier processes have gone.
func (e *Explorer) showsAfresh(ctx context.Context, f *Finding, tries int) (bool, error) {
	e.sessions.EndProcesses()
	if f.Violation.Invariant == property.Opens {
		// If the store cannot open an empty folder either, the machine is at fault.
		if _, err := e.Check(ctx, TestCase{Scenario: f.Case.Scenario, Folder: &disk.Folder{}}); err != nil {
			return false, err
		}
	}
	isolated := f.Case
	isolated.Isolated = true
	for range tries {
		again, err := e.Check(ctx, isolated)
		if err != nil || again.sameAs(f) {
			return err == nil, err
		}
	}
	return false, nil
}

// sameAs reports whether f, which may be nil, is the same violation as other.
func (f *Finding) sameAs(other *Finding) bool {
	return f != nil && f.Violation.Signature == other.Violation.Signature
}

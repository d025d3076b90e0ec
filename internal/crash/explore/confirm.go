package explore

import (
	"context"
	"errors"

	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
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
	// NeedsCopy means that the store fails on a mere copy of a folder that it closed
	// cleanly, though not on the folder itself. Every crash state is such a copy.
	NeedsCopy
	// NeedsSupervisor means that the store opens an empty folder only under the
	// supervisor. Crash states are recovered without it.
	NeedsSupervisor
)

// Doubt says why a finding with this confirmation leaves the verdict open, if it does.
func (c Confirmation) Doubt() string {
	switch c {
	case NotShown:
		return "a fresh process did not show it again"
	case NeedsNoCrash:
		return "the store fails in the same way with no crash"
	case NeedsCopy:
		return "the store also fails on a copy of a cleanly closed folder, which keeps no path, inode number or block count"
	case NeedsSupervisor:
		return "with no supervisor the store does not even open an empty folder; if statfs tells it of a tmpfs, give --dir a folder on a disk"
	}
	return ""
}

// Confirm runs a finding's test case again, as it would be after a real crash: in a
// fresh process, with none of the earlier ones alive.
func (e *Explorer) Confirm(ctx context.Context, f *Finding) (Confirmation, error) {
	confirmation, err := e.confirm(ctx, f)
	if confirmation != NotShown || err != nil || f.Case.Isolated || len(f.Operations.Sessions) == 0 {
		return confirmation, err
	}
	// The diagnosis may have ended the very process that the violation needs. Running the
	// operations again leaves a new one alive, so that it can be seen to be needed.
	if again := e.Reproduce(ctx, f.Operations, f.Violation.Signature); again != nil && !again.Case.Isolated {
		if second, _ := e.confirm(ctx, again); second == NeedsSurvivor {
			return second, nil
		}
	}
	if e.shared.Isolated() {
		return NeedsSurvivor, nil // Another worker has shown meanwhile that the store can tell.
	}
	return NotShown, nil
}

func (e *Explorer) confirm(ctx context.Context, f *Finding) (Confirmation, error) {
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
	_, noRoom := errors.AsType[*noRoomError](err)
	switch {
	case errors.Is(err, session.ErrCannotRun) && !noRoom && e.target.Supervised():
		return NeedsSupervisor, nil // The chain that led here began by opening an empty folder.
	case err != nil:
		return NotShown, err
	case shown && e.target.Command == nil && e.noticesCopies(ctx, f.Case.Scenario):
		return NeedsCopy, nil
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
	_, err := e.checker.Check(ctx, TestCase{Scenario: f.Case.Scenario, Folder: e.target.Start(), Sessions: f.Case.Sessions}, &refusals)
	return err == nil && refusals.First == "", err
}

// noticesCopies has the store write a message and close, and then open a copy of the
// folder. It reports whether that fails, while opening the folder itself does not.
func (e *Explorer) noticesCopies(ctx context.Context, s *scenario.Scenario) bool {
	write := scenario.Step{Op: scenario.Write, Producers: [][]scenario.Append{{{ID: 1, Count: 1, Size: 50}}}}
	reopen := func(end scenario.End) (*Finding, error) {
		plan := scenario.Session{Steps: []scenario.Step{write, {Op: scenario.Close}}, End: end}
		return e.Check(ctx, TestCase{Scenario: s, Folder: e.target.Start(), Sessions: []scenario.Session{plan}, Isolated: true})
	}
	if onCopy, _ := reopen(scenario.Copy); onCopy == nil {
		return false // An error shows nothing either way, and the violation has been confirmed.
	}
	inPlace, err := reopen(scenario.Leave)
	return inPlace == nil && err == nil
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
		if _, err := e.Check(ctx, TestCase{Scenario: f.Case.Scenario, Folder: e.target.Start()}); err != nil {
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

package repro

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/explore"
	"example.com/commitlab/internal/crash/session"
)

// Held is a store's process that has been stopped as a call returned.
type Held struct {
	Process, Thread int
	Call            string
}

var errReleased = errors.New("the process was released")

// hold brings the store to the guilty call, and keeps it there until wait returns.
func (r *File) hold(ctx context.Context, explorer *explore.Explorer, wait func(Held)) (Outcome, error) {
	if r.Guilty == nil {
		return Outcome{}, errors.New("--hold: this file blames no single call; --keep gives the crashed folder, to open under a debugger")
	}
	ctx, release := context.WithCancelCause(ctx)
	defer release(nil)
	hold := *r.Guilty
	hold.Held = func(process int, call *session.Call, err error) {
		if err != nil {
			release(err)
			return
		}
		// The call must be let go, or the thread could not stop and no debugger could attach.
		go func() {
			wait(Held{Process: process, Thread: call.Thread, Call: call.String()})
			release(errReleased)
		}()
	}
	// The store's threads may take another path, in which there is no such call.
	const tries = 20
	for range tries {
		_, err := explorer.Check(session.WithHold(ctx, hold), r.wayTo(hold.Session))
		if errors.Is(context.Cause(ctx), errReleased) {
			return undecided("The process was held and then ended, so nothing was judged."), nil
		}
		if err != nil {
			return Outcome{}, err
		}
	}
	return undecided(fmt.Sprintf("The store did not make that call again in %d runs.", tries)), nil
}

// wayTo returns the surest way to one of the history's sessions.
func (r *File) wayTo(index int) explore.TestCase {
	testCase := r.testCase()
	if index < r.EarlierSessions {
		sessions := slices.Concat(r.Operations.Sessions, slices.Concat(r.Operations.FollowUps...))
		testCase = explore.TestCase{Scenario: &r.Operations, Folder: cmp.Or(r.From, &disk.Folder{}), Sessions: sessions[:min(index+1, len(sessions))], Isolated: true}
	}
	testCase.Traced = true
	return testCase
}

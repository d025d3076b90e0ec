package explore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
)

// ErrHung marks a rehearsal in which the program or the check never ended.
var ErrHung = errors.New("in an undisturbed run")

// Rehearse runs a command with no fault. A check that fails even then would blame the
// program for every crash, so that is an error. It returns warnings of what weakens a pass.
func (e *Explorer) Rehearse(ctx context.Context) (warnings []string, err error) {
	// Every crash state is a copy, so the check is shown one here too.
	once := scenario.RunOnce(1, scenario.Copy)
	before := TestCase{Scenario: &once, Folder: e.target.Start()}
	if err := e.mustPass(ctx, before, Uncounted{}, "on the folder before the program has run, which is what a crash at its start leaves"); err != nil {
		return nil, err
	}

	whole, run := before, &programRun{}
	whole.Sessions = once.Sessions
	err = e.mustPass(ctx, whole, run, "on a copy of the folder after an undisturbed run")
	switch {
	case errors.Is(err, session.ErrCannotRun):
		return nil, err
	case run.Refusal != "":
		return nil, fmt.Errorf("%s\nit runs in a scratch folder, so name its own files by absolute paths, and give its input with --from", run.Refusal)
	case err != nil:
		return nil, err
	case !slices.ContainsFunc(run.Trace, (*session.Call).Changes):
		return nil, errors.New("the program made no call that changes or syncs its working directory, which is the only folder that is crashed")
	}

	found, err := e.Check(ctx, TestCase{Scenario: &once, Folder: &disk.Folder{}, History: run.History})
	if found == nil && err == nil {
		warnings = append(warnings, "the check passes even on an emptied folder after the program has exited with 0, so it may notice no loss")
	}
	return warnings, err
}

func (e *Explorer) mustPass(ctx context.Context, testCase TestCase, coverage Coverage, where string) error {
	found, err := e.checker.Check(ctx, testCase, coverage)
	switch {
	case found == nil:
		return err
	case found.Hang:
		return fmt.Errorf("%w, %s", ErrHung, found.Violation.Message)
	}
	return fmt.Errorf("the check must pass %s; but %s", where, found.Violation.Message)
}

// programRun keeps the outcome of the session that ran the program.
type programRun struct {
	Uncounted
	session.Outcome
}

func (r *programRun) Ran(_ *disk.Folder, d session.Description, outcome session.Outcome) {
	if d.Plan.RunsProgram() {
		r.Outcome = outcome
	}
}

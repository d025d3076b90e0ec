package repro

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/explore"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/scratch"
	"example.com/commitlab/store"
)

// Config says how to replay a saved violation.
type Config struct {
	Store     driver.Spec
	Command   *target.Command   // It takes the place of Store, for a file from exec.
	Options   map[string]string // They are laid over the saved ones.
	Rerun     bool              // It runs the saved operations again too.
	Known     []string          // The operations may show these causes and signatures.
	OpTimeout time.Duration

	// FileSystem, if set, asks only whether the saved operations show the violation
	// on a real file system of this kind, within KernelCuts cuts. Zero means the default.
	FileSystem string
	KernelCuts int

	// Hold, if set, asks only for the store to be stopped at the guilty call. It is
	// called then, and the process ends once it has returned.
	Hold func(Held)
	// ShrinkInto, if set, asks only for a smaller replay file with this name.
	ShrinkInto string

	Dir string // The scratch folder is made here, or in a tmpfs if it is empty.
}

// Outcome is the result of a replay.
type Outcome struct {
	Verdict    crashresult.Verdict
	Notes      []string // They say what was tried, and how it went.
	Violations []crashresult.Violation
}

func held(note string) Outcome { return Outcome{Verdict: crashresult.Held, Notes: []string{note}} }

func undecided(note string) Outcome {
	return Outcome{Verdict: crashresult.Undecided, Notes: []string{note}}
}

func violated(violation crashresult.Violation, note string) Outcome {
	return Outcome{Verdict: crashresult.Violated, Notes: []string{note}, Violations: []crashresult.Violation{violation}}
}

// Replay has the store recover the saved crash state, and judges it again.
func (r *File) Replay(ctx context.Context, c Config) (Outcome, error) {
	outcome, err := r.replay(ctx, c)
	if errors.Is(err, driver.ErrTimeout) || session.Interrupted(ctx, err) {
		outcome.Verdict = crashresult.Undecided
		outcome.Notes = append(outcome.Notes, err.Error())
		return outcome, nil
	}
	return outcome, err
}

func (r *File) replay(ctx context.Context, c Config) (outcome Outcome, err error) {
	t, err := r.target(ctx, c)
	if err != nil {
		return outcome, err
	}
	dir, remove, err := scratch.New(cmp.Or(c.Dir, scratch.Default()))
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, remove()) }()
	explorer, err := explore.New(t, dir, &explore.Shared{})
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, explorer.Close()) }()

	switch {
	case c.FileSystem != "":
		return r.showOnKernel(ctx, t, explorer, cmp.Or(c.KernelCuts, defaultKernelCuts))
	case c.Hold != nil:
		return r.hold(ctx, explorer, c.Hold)
	case c.ShrinkInto != "":
		return r.shrink(ctx, t, explorer, c.ShrinkInto)
	}
	state := undecided(fmt.Sprintf("The saved crash state was skipped: %s wrote it, and this is %s.", r.DriverName, t.Hello.Name))
	if r.readableBy(t) || !c.Rerun {
		state, err = r.recoverState(ctx, t, explorer)
	}
	if err != nil || !c.Rerun {
		return state, err
	}
	operations, err := r.rerun(ctx, t, explorer, c.Known)
	if err != nil {
		return state, err
	}
	return weigh(state, operations, r.Repeats), nil
}

func (r *File) target(ctx context.Context, c Config) (*target.Target, error) {
	base := target.Target{Spec: c.Store, Options: map[string]string{}, Faults: r.Faults, Disk: r.Disk, FileSystem: r.FileSystem, OpTimeout: c.OpTimeout, From: r.From}
	if c.FileSystem != "" {
		if r.Violation.Needs == explore.NeedsNone {
			return nil, errors.New("--disk kernel: this violation needs no power cut, so no disk model had a part in it")
		}
		base.Disk, base.FileSystem = target.DiskKernel, c.FileSystem
	}
	maps.Copy(base.Options, r.Options)
	maps.Copy(base.Options, c.Options)
	t, err := r.identify(ctx, base, c.Command)
	switch {
	case err != nil:
		return nil, err
	case c.FileSystem != "":
		return t, errors.Join(t.CheckMachine(), supervisor.Check()) // The supervisor kills the store at a call.
	case c.Hold != nil:
		t.Disk, t.OpTimeout = string(disk.Linux), math.MaxInt64 // A debugger's user takes their time.
		return t, supervisor.Check()
	case c.Rerun, c.ShrinkInto != "":
		return t, t.CheckMachine()
	case t.OnKernel():
		t.Disk = string(disk.Linux) // Recovering the saved bytes takes no real disk, and so no root.
	}
	return t, nil
}

func (r *File) identify(ctx context.Context, base target.Target, command *target.Command) (*target.Target, error) {
	if (command == nil) != (r.Command == nil) {
		return nil, errors.New("a file from exec can only be replayed with a command, and any other only with a store")
	}
	if command != nil {
		base.SetCommand(command)
		return &base, nil
	}
	if err := base.Greet(ctx); err != nil {
		return nil, err
	}
	return base.Under(store.Promise(r.Promise))
}

func (r *File) recoverState(ctx context.Context, t *target.Target, explorer *explore.Explorer) (Outcome, error) {
	testCase := r.testCase()
	for range testCase.Tries() {
		found, err := explorer.Check(ctx, testCase)
		if err != nil {
			return Outcome{}, err
		}
		if found == nil {
			continue
		}
		if found.Hang {
			return undecided(found.Violation.Message), nil
		}
		violation := describe(t, found)
		// The file has only the crashed folder, from which these cannot be worked out again.
		violation.Needs, violation.Operations = r.Violation.Needs, r.Violation.Operations
		violation.Assumes, violation.SeenOnRealDisks = r.Violation.Assumes, r.Violation.SeenOnRealDisks
		if violation.Signature != r.Violation.Signature {
			return violated(violation, fmt.Sprintf("The saved crash state fails, but not as %s.", r.Violation.Signature)), nil
		}
		saved := r.Violation
		violation.Cause, violation.Explanation, violation.Site, violation.Trace = saved.Cause, saved.Explanation, saved.Site, saved.Trace
		violation.Faults, violation.ShrinkingCutShort = saved.Faults, saved.ShrinkingCutShort
		return violated(violation, "The saved crash state fails, in the same way."), nil
	}
	return held("The saved crash state holds."), nil
}

// weigh gives one verdict for the saved state and the saved operations.
//
// A fix on the write side cannot mend bytes that the old code left. So operations
// that now hold outweigh a state that still fails, provided that they used to fail
// reliably. Otherwise they may hold by luck.
func weigh(state, operations Outcome, usedToRepeat bool) Outcome {
	both := Outcome{Verdict: operations.Verdict, Notes: append(state.Notes, operations.Notes...), Violations: state.Violations}
	switch {
	case operations.Verdict == crashresult.Violated:
		both.Violations = operations.Violations
	case operations.Verdict == crashresult.Undecided, state.Verdict == crashresult.Held:
	case usedToRepeat:
		both.Violations = nil
		both.Notes = append(both.Notes, "They used to fail reliably, so the store no longer writes its way into that state.")
	default:
		both.Verdict = crashresult.Undecided
		both.Notes = append(both.Notes, "They did not fail reliably before either, so only a new campaign can confirm a fix.")
	}
	return both
}

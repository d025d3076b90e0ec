package crash

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"example.com/commitlab/faults/disk"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/scratch"
	"example.com/commitlab/store"
)

// The operations are run again rerunTries times, or as often as fits in
// rerunLimit, but at least rerunFewest times: a violation that shows every other
// time then slips through once in a thousand.
const (
	rerunTries  = 30
	rerunFewest = 10
	rerunLimit  = 20 * time.Second
)

// ReplayConfig says how to replay a saved violation.
type ReplayConfig struct {
	Store     driver.Spec
	Options   map[string]string // laid over the saved ones
	Rerun     bool              // whether to run the saved operations again too
	Known     []string          // signatures that the operations may show
	OpTimeout time.Duration
	Dir       string // as in Config
}

// Outcome is the result of a replay.
type Outcome struct {
	Verdict    crashresult.Verdict
	Notes      []string // what was tried, and how it went
	Violations []crashresult.Violation
}

// Keep writes the crashed folder to dir, which must be new or empty.
func (r *Replay) Keep(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("--keep: %s is not empty", dir)
	}
	if err := r.Folder.WriteTo(dir); err != nil {
		return fmt.Errorf("--keep: %w", err)
	}
	return nil
}

// Run has the store recover the saved crash state, and judges it again.
func (r *Replay) Run(ctx context.Context, c ReplayConfig) (outcome Outcome, err error) {
	s, err := r.subject(ctx, c)
	if err == nil {
		outcome, err = r.runOn(ctx, s, c)
	}
	if errors.Is(err, driver.ErrTimeout) || interrupted(ctx, err) {
		outcome.Verdict, outcome.Notes, err = crashresult.Undecided, append(outcome.Notes, err.Error()), nil
	}
	return outcome, err
}

func (r *Replay) subject(ctx context.Context, c ReplayConfig) (*subject, error) {
	base := subject{spec: c.Store, options: map[string]string{}, faults: r.Faults, disk: r.Disk, fileSystem: r.FileSystem, opTimeout: c.OpTimeout}
	maps.Copy(base.options, r.Options)
	maps.Copy(base.options, c.Options)
	var err error
	if base.hello, err = driver.Greet(ctx, c.Store, base.helloArguments(), c.OpTimeout); err != nil {
		return nil, err
	}
	s, err := base.under(store.Promise(r.Promise))
	switch {
	case err != nil:
		return nil, err
	case c.Rerun:
		return s, s.checkMachine()
	case s.disk == DiskKernel:
		s.disk = string(disk.Linux) // the saved bytes need no root
	}
	return s, nil
}

func (r *Replay) runOn(ctx context.Context, s *subject, c ReplayConfig) (outcome Outcome, err error) {
	dir, remove, err := scratch.New(scratchParent(c.Dir))
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, remove()) }()
	w, err := newWorker(s, newTally(s, 1), dir)
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, w.close()) }()

	outcome.Verdict = crashresult.Held
	if !r.readableBy(s) && c.Rerun {
		outcome.Notes = append(outcome.Notes, fmt.Sprintf("The saved crash state was skipped: %s wrote it, and this is %s.", r.DriverName, s.hello.Name))
	} else if err := r.replayState(ctx, w, &outcome); err != nil {
		return outcome, err
	}
	if c.Rerun {
		err = r.rerun(ctx, w, c.Known, &outcome)
	}
	return outcome, err
}

func (r *Replay) replayState(ctx context.Context, w *worker, outcome *Outcome) error {
	t := r.trial()
	for range t.tries() {
		found, err := w.check(ctx, &r.Operations, t)
		if err != nil {
			return err
		}
		if found == nil {
			continue
		}
		violation, how := describe(w.subject, found), "in the same way"
		violation.Needs, violation.Operations = r.Violation.Needs, r.Violation.Operations
		if violation.Signature != r.Violation.Signature {
			how = "but not as " + r.Violation.Signature
		}
		outcome.Verdict, outcome.Violations = crashresult.Violated, []crashresult.Violation{violation}
		outcome.Notes = append(outcome.Notes, fmt.Sprintf("The saved crash state fails, %s.", how))
		return nil
	}
	outcome.Notes = append(outcome.Notes, "The saved crash state holds.")
	return nil
}

// rerun runs the saved operations. A fix on the write side cannot mend bytes that
// the old code left, so if the operations now hold they outweigh the saved state,
// provided that they used to fail reliably.
func (r *Replay) rerun(ctx context.Context, w *worker, known []string, outcome *Outcome) error {
	began, complete, doubt := time.Now(), 0, ""
	for try := uint64(0); try < rerunTries && (complete < rerunFewest || time.Since(began) < rerunLimit); try++ {
		complete++
		for found, err := range w.explore(ctx, varied(r.Operations, try), closely) {
			switch {
			case err != nil:
				return err
			case slices.Contains(known, found.Signature):
				if found.endedChain {
					complete--
				}
			case found.past.unprovable():
				doubt = fmt.Sprintf("they show %s, but %s", found.Signature, whyUnprovable)
			default:
				outcome.Verdict, outcome.Violations = crashresult.Violated, []crashresult.Violation{describe(w.subject, w.loseLess(ctx, found))}
				outcome.Notes = append(outcome.Notes, fmt.Sprintf("The saved operations fail, on run %d.", try+1))
				return nil
			}
		}
	}
	if refusal := w.tally.refusal.Load(); refusal != nil {
		doubt = *refusal
	}
	if complete < rerunFewest {
		doubt = fmt.Sprintf("a known violation ended all but %d of their runs", complete)
	}
	if doubt != "" {
		outcome.Verdict = crashresult.Undecided
		outcome.Notes = append(outcome.Notes, fmt.Sprintf("The saved operations cannot confirm a fix: %s.", doubt))
		return nil
	}
	outcome.Notes = append(outcome.Notes, fmt.Sprintf("The saved operations hold, in %d runs.", complete))
	stateHeld := outcome.Verdict == crashresult.Held && r.readableBy(w.subject)
	switch {
	case stateHeld:
	case r.Repeats:
		outcome.Verdict, outcome.Violations = crashresult.Held, nil
		outcome.Notes = append(outcome.Notes, "They used to fail reliably, so the store no longer writes its way into that state.")
	default:
		outcome.Verdict = crashresult.Undecided
		outcome.Notes = append(outcome.Notes, "They did not fail reliably before either, so only a new campaign can confirm a fix.")
	}
	return nil
}

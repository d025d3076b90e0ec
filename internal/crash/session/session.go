package session

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/property"
	"example.com/commitlab/store/protocol"
)

// storeDriver is what a session asks of a [driver.Driver]. Tests script one.
type storeDriver interface {
	Open(context.Context, protocol.Open) (time.Duration, error)
	Run(context.Context, protocol.Run, func(protocol.Event) error) (startNS, endNS int64, err error)
	Scan(ctx context.Context, out string, queues int, digest, stamp bool) ([]protocol.Queue, error)
	Expire(ctx context.Context, before []int64) error
	Truncate(ctx context.Context, queue int, end int64) error
	Do(context.Context, protocol.Op) error
	Drain()

	Alive() bool
	Killed() bool
	KillNow()
	Kill()
}

// session is one session in progress. Its parts return the ending that they have
// reached, which is running if the session goes on, and an error if nothing can be
// said about the store.
type session struct {
	Description
	target  *target.Target
	driver  storeDriver
	home    string // The protocol's files go here.
	history *historyBuilder
	faults  faultLog
	watcher *watcher // It is nil unless the session is supervised.
	outcome Outcome

	// openTime is how long the latest open took in this process, or in the one before.
	openTime time.Duration

	isOpen  bool
	unread  []int64 // Each queue's consumer goes on from here.
	answers int     // Appends that have been answered.
}

func newSession(d Description, t *target.Target, process storeDriver, home string) *session {
	return &session{Description: d, target: t, driver: process, home: home, history: newHistoryBuilder(d.History)}
}

// watch puts the session's system calls under its injector and its sampler.
func (s *session) watch(ctx context.Context, sup *supervisor.Supervisor) {
	s.watcher = newWatcher(ctx, s.Description, s.history, &s.faults, s.driver.Drain)
	s.watcher.supervisor = sup
	sup.Attach(s.watcher.callbacks(s.Recorder))
}

// HangSignature groups the hangs. One is no violation, since a slow machine looks the same.
const HangSignature = "live/hang"

// run carries out the session. It may leave the store open, for the caller to let go.
func (s *session) run(ctx context.Context) (Outcome, error) {
	stopLooking := s.endWithItsServer()
	ending, err := s.perform(ctx)
	stopLooking()
	switch {
	case errors.Is(err, driver.ErrTimeout):
		s.outcome.Violation = &property.Violation{Invariant: property.Live, Signature: HangSignature, Message: s.relative(err.Error())}
		ending, err = Hung, nil
	case err == nil && ending != Violated:
		ending, err = s.conclude(ending)
	}
	err = errors.Join(err, s.stopWatching())
	s.outcome.Ending = ending
	s.outcome.Delivered.IOErrors = s.faults.countIOErrors()
	if ending != Violated {
		s.outcome.History = s.history.current()
	}
	return s.outcome, err
}

func (s *session) stopWatching() (err error) {
	if s.watcher == nil {
		return nil
	}
	if !s.driver.Alive() {
		s.watcher.betweenSteps("before it could start again")
	}
	s.outcome.Moments, s.outcome.Trace, err = s.watcher.stop()
	s.outcome.Withheld = s.watcher.supervisor.Refused()
	if err != nil {
		return fmt.Errorf("%s: the disk model lost track of the store: %w", s.target.Spec.Name, err)
	}
	return nil
}

// perform opens the store and runs the steps, for as long as the store can.
func (s *session) perform(ctx context.Context) (Ending, error) {
	if s.Plan.Kill != nil && s.Plan.Kill.Opening > 0 {
		kill := func() { s.kill("at a random moment of its start") }
		timer := time.AfterFunc(time.Duration(s.Plan.Kill.Opening*float64(s.openTime)), kill)
		defer func() {
			// A timer that has fired may not have killed yet. Killing here too
			// makes sure that the rest of the session knows of it.
			if !timer.Stop() {
				kill()
			}
		}()
	}
	if ending, err := s.recover(ctx); ending != running || err != nil {
		return ending, err
	}
	for i, step := range s.Plan.Steps {
		if s.watcher != nil {
			s.watcher.begin(i, phaseOf(step))
		}
		if ending, err := s.step(ctx, step); ending != running || err != nil {
			return ending, err
		}
		if s.watcher != nil {
			s.watcher.betweenSteps("after the " + string(step.Op))
		}
	}
	return Completed, nil
}

// kill does not wait for the process, so that a callback of the driver may call it.
func (s *session) kill(where string) {
	s.faults.killing(where)
	s.driver.KillNow()
}

func (s *session) hadIOError() bool { return s.faults.sawIOError() }

func (s *session) damaged() bool { return s.History.Has(property.Damaged) }

func (s *session) diedAtFailpoint() bool { return s.Plan.Failpoint() != "" && s.driver.Killed() }

// explained reports whether a failed call is what this session's faults should cause.
func (s *session) explained(err error) bool {
	died := errors.Is(err, driver.ErrDied)
	if died && s.diedAtFailpoint() {
		return true
	}
	// A kill may reach a server an instant before its driver, which then has time to complain.
	return s.faults.struck() && (died || errors.Is(err, driver.ErrRefused))
}

// judge checks the history so far.
func (s *session) judge() (Ending, error) {
	history := s.history.current()
	violation, err := property.Check(s.target.Rules(s.Scenario.Topics), history.Events)
	if violation == nil {
		return running, err
	}
	s.outcome.Violation, s.outcome.History = violation, history
	return Violated, nil
}

// conclude brings about the plan's end, once the steps are done or have been cut
// short. A power cut is not its business: the caller makes that from the moments.
func (s *session) conclude(soFar Ending) (Ending, error) {
	const afterTheSteps = "after its last step"
	switch {
	case s.damaged():
		return soFar, nil
	case s.faults.killed() != "":
		s.outcome.Delivered.Triggered = true
		return s.die(s.faults.killed())
	case s.diedAtFailpoint():
		s.outcome.Delivered.Triggered, s.outcome.Delivered.Failpoint = true, s.Plan.Failpoint()
		return s.die("at the failpoint " + s.Plan.Failpoint())
	case s.hadIOError() && !s.endedAsPlanned():
		return s.die("after the I/O error")
	case s.Plan.End == scenario.Copy:
		folder, err := copyAtRest(s.Dir)
		s.outcome.Copy = folder
		s.history.add(property.Event{Kind: property.Killed, Detail: afterTheSteps})
		return Copied, err
	case s.Plan.End == scenario.Leave, s.Plan.End == scenario.Power && !s.target.OnKernel():
		return soFar, nil
	}
	// A real disk can be cut only once no process has a file open on it.
	return s.die(afterTheSteps)
}

// endedAsPlanned reports whether the store recovered, lives, and is open or closed
// as the steps would leave it.
func (s *session) endedAsPlanned() bool {
	return s.driver.Alive() && s.outcome.Recovered && s.isOpen != s.Plan.Closes()
}

// die makes sure that the process is dead, and records that.
func (s *session) die(where string) (Ending, error) {
	s.driver.Kill()
	s.outcome.Delivered.Kill = s.Plan.End == scenario.Kill
	s.history.add(property.Event{Kind: property.Killed, Detail: where})
	// The last acknowledgements came after the last judgement, and may be wrong in themselves.
	if ending, err := s.judge(); ending != running || err != nil {
		return ending, err
	}
	return Killed, nil
}

// copyAtRest reads a folder until two readings agree, so that the copy shows one instant.
func copyAtRest(dir string) (*disk.Folder, error) {
	const tries = 100
	var last *disk.Folder
	var lastErr error
	for range tries {
		folder, err := disk.ReadFolder(dir)
		if err == nil && last != nil && folder.Digest() == last.Digest() {
			return folder, nil
		}
		last, lastErr = folder, err
	}
	return nil, errors.Join(fmt.Errorf("%s never came to rest", filepath.Base(dir)), lastErr)
}

package crash

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

var (
	// errOver ends a session early with nothing wrong: it was killed, or judged.
	errOver = errors.New("the session is over")
	// errCannotRun marks what makes the whole campaign pointless.
	errCannotRun = errors.New("cannot run")
)

// sitting is one session being carried out.
type sitting struct {
	*worker
	scenario.Session
	scenario *scenario.Scenario
	rig      *rig
	driver   *driver.Driver
	dir      string
	journal  *journal
	density  int    // as in effort
	watch    *watch // nil unless supervised

	open      bool
	unread    []int64     // where each queue's consumer goes on
	answers   int         // appends answered so far
	killed    atomic.Bool // the session's trigger fired
	violation *property.Violation
	judgedAt  past // the history that the violation is in
	recovered bool // the folder's state was judged, and held

	copied *disk.Folder // the folder that a Copy leaves
}

// run carries out the session, and leaves the store closed, abandoned or dead.
// An error means that nothing can be said about the store.
func (s *sitting) run(ctx context.Context, recorder *disk.Recorder) error {
	var env []string
	if s.Kill != nil && s.Kill.Failpoint != "" {
		env = append(env, iohook.KillAt(s.Kill.Failpoint, s.Kill.Skip))
	}
	// A start is simply interrupted: a slow one, as of a JVM under load, is no hang.
	if err := s.rig.ready(ctx, env...); err != nil {
		s.rig.kill()
		return err
	}
	s.driver = s.rig.driver
	if recorder != nil {
		s.watch = newWatch(s, recorder)
	}
	err := s.perform(ctx)
	if errors.Is(err, errOver) {
		err = nil
	}
	if err == nil && s.violation == nil {
		err = s.conclude()
	}
	if s.watch != nil {
		err = errors.Join(err, s.watch.stop())
	}
	spent := err != nil || len(env) > 0 || s.faulted() || s.killed.Load() // it may not have died yet
	if !spent && s.open && s.driver.Alive() {
		err = s.call(ctx, func(ctx context.Context) error { return s.driver.Do(ctx, protocol.OpAbandon) })
		// A store that cannot let go costs a process, and has broken no promise.
		// Nor does its failure undo a violation that is already judged.
		if spent = err != nil; s.violation != nil || errors.Is(err, driver.ErrRefused) || errors.Is(err, driver.ErrDied) {
			err = nil
		}
	}
	if spent {
		s.rig.kill()
	}
	return err
}

func (s *sitting) perform(ctx context.Context) error {
	if s.Kill != nil && s.Kill.Opening > 0 {
		timer := time.AfterFunc(time.Duration(s.Kill.Opening*float64(s.rig.openTime)), s.pullTrigger)
		defer func() {
			if !timer.Stop() {
				s.pullTrigger() // it may be about to
			}
		}()
	}
	if err := s.recover(ctx); err != nil {
		return err
	}
	for _, step := range s.Steps {
		if err := s.step(ctx, step); err != nil {
			return err
		}
		if s.watch != nil {
			s.watch.look("after the " + string(step.Op))
		}
	}
	return nil
}

func (s *sitting) pullTrigger() {
	s.killed.Store(true)
	s.driver.KillNow()
}

func (s *sitting) faulted() bool { return s.watch != nil && s.watch.faulted.Load() }

// recover opens the store and judges what it kept.
func (s *sitting) recover(ctx context.Context) error {
	began := time.Now()
	s.rig.opens++
	err := s.call(ctx, func(ctx context.Context) error {
		_, err := s.driver.Open(ctx, protocol.Open{
			Dir: s.dir, Promise: string(s.subject.ranUnder), Topics: s.scenario.Topics, Options: s.subject.options,
			LogFileBytes: s.scenario.LogFileBytes, QueueFileEntries: s.scenario.QueueFileEntries,
		})
		return err
	})
	if err != nil {
		return s.failedToOpen(err)
	}
	s.open, s.rig.openTime = true, time.Since(began)
	queues, err := s.scan(ctx)
	switch {
	case err == nil && s.faulted() && anyError(queues):
		return errOver
	case errors.Is(err, driver.ErrRefused) && !s.faulted() && !s.journal.now().has(property.Damaged):
		return err // the driver's own failure: a store's errors belong to their queues
	case err != nil:
		return s.failedToOpen(err)
	}
	event := property.Event{Kind: property.Recovered, Queues: queues}
	if s.subject.claims(store.RocketMQFormat) && !s.journal.now().has(property.Damaged) {
		if event.Index, err = property.CompareIndex(s.dir, s.scenario.Topics, queues); err != nil {
			// What the store served may be wrong too, and is the better evidence.
			s.journal.add(event)
			if verdict := s.judge(); verdict != nil {
				return verdict
			}
			return fmt.Errorf("replaying the CommitLog: %w", err)
		}
	}
	s.journal.add(event)
	s.unread = make([]int64, len(queues))
	for i, q := range queues {
		s.unread[i] = q.Max
	}
	if err := s.judge(); err != nil {
		return err
	}
	s.recovered = true
	if s.watch != nil {
		s.watch.opened()
	}
	return nil
}

func (s *sitting) failedToOpen(err error) error {
	failure, ok := errors.AsType[*driver.Error](err)
	switch {
	case s.explained(err):
		return errOver
	case !ok || errors.Is(err, driver.ErrTimeout) || errors.Is(err, driver.ErrNonsense):
		return err
	case errors.Is(err, driver.ErrDied) && s.driver.Killed():
		return fmt.Errorf("something else killed the driver, perhaps for want of memory: %w", err)
	case len(s.journal.now().history) == 0:
		return fmt.Errorf("%w: the store fails in an empty folder: %w", errCannotRun, err)
	}
	detail := failure.Detail
	if errors.Is(err, driver.ErrDied) {
		detail = fmt.Sprintf("the driver died during %s\n%s\n%s", failure.Op, failure.Detail, failure.Output)
	}
	s.journal.add(property.Event{Kind: property.OpenFailed, Detail: s.relative(detail)})
	if err := s.judge(); err != nil {
		return err
	}
	s.recovered = true // refusing a damaged folder passes
	return errOver
}

// explained reports whether a failed call is what this session's faults should cause.
func (s *sitting) explained(err error) bool {
	if errors.Is(err, driver.ErrDied) && (s.killed.Load() || s.atFailpoint()) {
		return true
	}
	return s.faulted() && (errors.Is(err, driver.ErrDied) || errors.Is(err, driver.ErrRefused))
}

func (s *sitting) atFailpoint() bool {
	return s.Kill != nil && s.Kill.Failpoint != "" && s.driver.Killed()
}

// judge checks the history so far, and returns errOver if it breaks an invariant.
func (s *sitting) judge() error {
	s.judgedAt = s.journal.now()
	violation, err := property.Check(s.subject.rules(s.scenario.Topics), s.judgedAt.history)
	if s.violation = violation; violation != nil {
		return errOver
	}
	return err
}

// conclude brings about the session's end, as far as the running store is concerned.
func (s *sitting) conclude() (err error) {
	if s.journal.now().has(property.Damaged) {
		return nil
	}
	where := "after its last step"
	switch {
	case s.killed.Load():
		where = s.describeTrigger()
	case s.atFailpoint():
		where = "at the failpoint " + s.Kill.Failpoint
		s.tally.hitFailpoint(s.Kill.Failpoint)
	case s.faulted() && (!s.driver.Alive() || !s.recovered || s.open == s.Closes()):
		where = "after the I/O error"
	case s.End == scenario.Copy:
		s.copied, err = copyAtRest(s.dir)
		s.journal.add(property.Event{Kind: property.Killed, Detail: where})
		return err
	case s.End == scenario.Leave || s.End == scenario.Power && s.subject.disk != DiskKernel:
		return nil
	}
	s.driver.Kill()
	if s.End == scenario.Kill {
		s.tally.hit(FaultKill)
	}
	s.journal.add(property.Event{Kind: property.Killed, Detail: where})
	if err := s.judge(); !errors.Is(err, errOver) { // the last acknowledgements may be wrong in themselves
		return err
	}
	return nil
}

func (s *sitting) describeTrigger() string {
	switch {
	case s.Kill.Acks > 0:
		return fmt.Sprintf("as append %d of this session was answered", s.Kill.Acks)
	case s.Kill.Call > 0:
		return s.watch.killedAt()
	}
	return "at a random moment of its start"
}

// copyAtRest reads a folder until two readings agree, so that the copy shows one instant.
func copyAtRest(dir string) (*disk.Folder, error) {
	const tries = 100
	var last *disk.Folder
	var err error
	for range tries {
		var folder *disk.Folder
		if folder, err = disk.ReadFolder(dir); err == nil && last != nil && folder.Hash() == last.Hash() {
			return folder, nil
		}
		last = folder
	}
	return nil, errors.Join(fmt.Errorf("%s never came to rest", filepath.Base(dir)), err)
}

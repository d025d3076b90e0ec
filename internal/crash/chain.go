package crash

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/property"
)

// trial is a folder, how it came to be, and the sessions to run on it. After the
// last of them the store is opened and judged once more.
type trial struct {
	folder   *disk.Folder
	past     past
	sessions []scenario.Session
}

// failure is a violation, with all that is needed to show it again.
type failure struct {
	*property.Violation
	past past // up to the violation

	// trial shows it from the last folder that was on disk.
	trial trial

	// operations shows it from an empty folder.
	operations scenario.Scenario

	// cut is the last modelled power cut on the way, if there was one.
	cut *cut

	// endedChain says that it stopped the scenario's own sessions, not a branch off them.
	endedChain bool
}

// cut is one state of a moment, and the sessions that ran on it.
type cut struct {
	moment moment
	state  *disk.State
	sequel []scenario.Session
}

func (c cut) trial() trial { return trial{c.state.Folder(), c.moment.cut(c.state), c.sequel} }

// chain is a trial being run.
type chain struct {
	*worker
	scenario *scenario.Scenario
	recorded bool // whether the disk model follows the folder
	density  int  // as in effort

	dir      string
	folder   *disk.Folder // as it was before the current session
	journal  *journal
	recorder *disk.Recorder
	onKernel bool

	cut      *cut // the latest, in the session with index cutAfter
	cutAfter int
	forks    []fork
}

// fork is where crash states branch off a chain: after one of its sessions.
type fork struct {
	session int
	moments []moment

	// folder is set if damage can be judged here, with this past.
	folder *disk.Folder
	past   past
}

// check runs a trial, and returns its violation if it has one.
func (w *worker) check(ctx context.Context, s *scenario.Scenario, t trial) (*failure, error) {
	c := &chain{worker: w, scenario: s, recorded: slices.ContainsFunc(t.sessions, func(session scenario.Session) bool {
		return session.Error != nil || session.Kill != nil && session.Kill.Call > 0
	})}
	return c.run(ctx, t)
}

func (c *chain) run(ctx context.Context, t trial) (found *failure, err error) {
	defer func() { err = errors.Join(err, c.leave()) }()
	if err := c.enter(t.folder, t.past); err != nil {
		return nil, err
	}
	sessions := t.sessions
	if n := len(sessions); n == 0 || sessions[n-1].End != scenario.Leave || sessions[n-1].Closes() {
		sessions = append(slices.Clip(sessions), scenario.Session{})
	}
	for i, session := range sessions {
		before := c.journal.now()
		s := &sitting{worker: c.worker, Session: session, scenario: c.scenario, rig: c.rig(c.recorded), dir: c.dir, journal: c.journal, density: c.density}
		if err := s.run(ctx, c.recorder); err != nil {
			return nil, err
		}
		if s.recovered || s.violation != nil {
			c.tally.countState(c.folder, before)
		}
		if s.violation != nil {
			return c.failure(s, before, sessions[:i]), nil
		}
		if i < len(sessions)-1 {
			if err := c.advance(s, i); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

func (c *chain) failure(s *sitting, before past, earlier []scenario.Session) *failure {
	var last []scenario.Session
	if s.recovered { // the violation came from the steps, so they are part of it
		session := s.Session
		session.End, session.Kill = scenario.Leave, nil
		last = append(last, session)
	} else if s.faulted() { // it came from an error in the recovery
		last = append(last, scenario.Session{Error: s.Error, Seed: s.Seed, SyncMicros: s.SyncMicros})
	}
	f := &failure{Violation: s.violation, past: s.judgedAt, trial: trial{c.folder, before, last}, operations: *c.scenario}
	sessions := slices.Concat(earlier, last)
	f.operations.Sessions, f.operations.Sequels = sessions, nil
	if c.cut != nil {
		f.branchAt(sessions[:c.cutAfter+1], sessions[c.cutAfter+1:])
		f.cut = &cut{c.cut.moment, c.cut.state, sessions[c.cutAfter+1:]}
	}
	return f
}

// branchAt sets the operations of a failure whose state came from the last of sessions.
func (f *failure) branchAt(sessions, sequel []scenario.Session) {
	f.operations.Sessions, f.operations.Sequels = sessions, nil
	if len(sequel) > 0 {
		f.operations.Sequels = [][]scenario.Session{sequel}
	}
}

// enter moves the chain to a new folder with this content.
func (c *chain) enter(folder *disk.Folder, p past) error {
	if err := c.leave(); err != nil {
		return err
	}
	parent := c.home
	if c.onKernel {
		parent = c.kernel.Dir()
	}
	// A name is never used twice, in case an abandoned store still has work in hand.
	c.folders++
	c.dir, c.folder, c.journal = filepath.Join(parent, fmt.Sprint("store", c.folders)), folder, newJournal(p)
	if err := folder.WriteTo(c.dir); err != nil {
		return err
	}
	if c.onKernel {
		if err := syncDir(parent); err != nil {
			return err
		}
	}
	return c.record()
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (c *chain) record() (err error) {
	if c.recorded {
		c.recorder, err = disk.NewRecorder(c.dir)
	}
	return err
}

func (c *chain) stopRecording() {
	if c.recorder != nil {
		c.recorder.Close()
		c.recorder = nil
	}
}

func (c *chain) leave() error {
	c.stopRecording()
	if c.dir == "" {
		return nil
	}
	if err := os.RemoveAll(c.dir); err != nil {
		return os.RemoveAll(c.dir) // an abandoned store may have just added a file
	}
	return nil
}

// advance takes the chain from the end of a session to the start of the next.
func (c *chain) advance(s *sitting, index int) (err error) {
	branch := fork{session: index}
	if s.watch != nil {
		branch.moments = s.watch.moments()
	}
	defer func() { c.forks = append(c.forks, branch) }()
	switch {
	case s.copied != nil:
		return c.enter(s.copied, c.journal.now())
	case s.End == scenario.Power && c.onKernel:
		return c.cutKernel()
	case s.End == scenario.Power && len(branch.moments) > 0:
		c.cut, c.cutAfter = c.pickCut(branch.moments, s.Seed), index
		next := c.cut.trial()
		return c.enter(next.folder, next.past)
	}
	if c.folder, err = disk.ReadFolder(c.dir); err == nil && c.journal.now().vouchedFor() {
		branch.folder, branch.past = c.folder, c.journal.now()
	}
	return err
}

// pickCut chooses the state with which a chain goes on after a power cut.
func (c *chain) pickCut(moments []moment, seed uint64) *cut {
	rng := rand.New(rand.NewPCG(seed, 1))
	picked := &cut{moment: moments[len(moments)-1]}
	if rng.IntN(2) == 0 {
		picked.moment = moments[rng.IntN(len(moments))]
	}
	const furthest = 24
	considered := 0
	for state := range picked.moment.States(disk.Model(c.subject.disk), seed) {
		if considered++; rng.IntN(considered) == 0 {
			picked.state = state
		}
		if considered == furthest {
			break
		}
	}
	return picked
}

func (c *chain) cutKernel() (err error) {
	c.stopRecording() // it holds the files open
	if err := c.kernel.Cut(); err != nil {
		return err
	}
	if err := c.kernel.Remount(); err != nil {
		return err
	}
	c.journal = newJournal(c.journal.now().with(
		property.Event{Kind: property.PowerCut, Detail: "then, on a real " + c.subject.fileSystem}, blow{}))
	if c.folder, err = disk.ReadFolder(c.dir); err != nil {
		return err
	}
	return c.record()
}

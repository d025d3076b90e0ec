package explore

import (
	"context"
	"errors"
	"slices"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
)

// SessionRunner runs sessions, one at a time. [session.Runner] is the real one.
type SessionRunner interface {
	Run(context.Context, session.Description) (session.Outcome, error)
	// EndProcesses makes the next session start in a new process, with no older one alive.
	EndProcesses()
}

// chain runs a test case's sessions, each on the folder that the one before it left.
// It is used once.
type chain struct {
	sessions   SessionRunner
	cutter     PowerCutter
	coverage   Coverage
	room       *room
	supervised bool
	density    int      // See Budget.
	repeated   int      // So many sessions come before the first whose moments are wanted.
	novelty    *novelty // If it is set, moments of rare kinds are preferred.

	dir      string
	recorder *disk.Recorder // It outlives a kill, so what that left unsynced stays at risk.

	// start is what the current session began with.
	start CrashState

	// cut is the latest modelled cut, which ended the session with index cutSession.
	cut        *modelledCut
	cutSession int
}

// branchPoint is the end of one of a chain's sessions, where crash states branch off.
type branchPoint struct {
	session int
	moments []session.Moment

	// synced is set if the store had synced all that it holds, so that damage can be judged.
	synced *CrashState
}

// run returns the violation that ended the chain, if any, and the branch points before it.
func (c *chain) run(ctx context.Context, testCase TestCase) (found *Finding, points []branchPoint, err error) {
	defer func() { err = errors.Join(c.room.blame(ctx, err), c.leave()) }()
	if err := c.enter(CrashState{Folder: testCase.Folder, History: testCase.History}); err != nil {
		return nil, nil, err
	}
	plans := withLastRecovery(testCase.Sessions)
	for i, plan := range plans {
		description := session.Description{
			Scenario: testCase.Scenario, Plan: plan, Dir: c.dir, History: c.start.History,
			Recorder: c.recorder, Sampler: c.sampler(plan, i < c.repeated),
		}
		if plan.IsBare() && i == len(plans)-1 && !testCase.Traced {
			description.Recorder = nil // Nothing branches off the last recovery, so it need not be watched.
		}
		outcome, err := c.sessions.Run(ctx, description)
		c.coverage.Ran(c.start.Folder, description, outcome)
		if err == nil {
			err = c.room.afterSession(c.dir, plan, outcome)
		}
		switch {
		case err != nil:
			return nil, points, err
		case outcome.Violation != nil:
			found := c.finding(testCase, plans[:i+1], outcome)
			if testCase.Traced {
				found.after, _ = disk.ReadFolder(c.dir) // A diagnosis can do without it.
			}
			return found, points, nil
		case i == len(plans)-1:
			return nil, points, nil
		}
		point, err := c.advance(i, plan, outcome)
		if err != nil {
			return nil, points, err
		}
		points = append(points, point)
		if testCase.Isolated {
			c.sessions.EndProcesses()
		}
	}
	return nil, points, nil
}

func (c *chain) sampler(plan scenario.Session, repeated bool) session.Sampler {
	switch {
	case !c.cutter.UsesMoments(), repeated && plan.End != scenario.Power:
		return session.NoMoments{}
	case plan.RunsProgram() && plan.End == scenario.Kill && plan.Kill != nil:
		return session.NoMoments{} // Other scenarios have the same ones, with no kill in their history.
	case plan.RunsProgram():
		return session.FirstOfEachKind(session.RandomMoments(plan.Seed, programDensity, nil))
	case repeated:
		return session.RandomMoments(plan.Seed, 0, nil) // The cut needs a moment, and nothing else does.
	case plan.Error != nil && plan.Error.At != "":
		return afterError{session.RandomMoments(plan.Seed, afterErrorDensity, nil)}
	case c.novelty == nil:
		return session.RandomMoments(plan.Seed, c.density, nil)
	}
	return session.RandomMoments(plan.Seed, c.density, c.novelty.weight)
}

// programDensity takes most of a short program's calls, since every run makes the same ones.
const programDensity = 30

// afterError spends a session's moments at calls on what follows its aimed error, since
// an earlier scenario has covered what comes before.
type afterError struct{ session.Sampler }

const afterErrorDensity = 8

func (s afterError) AtCall(call session.Call, kind string) bool {
	return call.AfterError && s.Sampler.AtCall(call, kind)
}

// withLastRecovery adds an empty session if the last one ends in a crash or a close,
// because only opening the store again shows what that left.
func withLastRecovery(plans []scenario.Session) []scenario.Session {
	if len(plans) > 0 {
		last := plans[len(plans)-1]
		if last.End == scenario.Leave && !last.Closes() {
			return plans
		}
	}
	return append(slices.Clip(plans), scenario.Session{})
}

// advance takes the chain from the end of a session to the start of the next.
func (c *chain) advance(index int, plan scenario.Session, outcome session.Outcome) (branchPoint, error) {
	point := branchPoint{session: index, moments: outcome.Moments}
	switch {
	case outcome.Ending == session.Copied:
		return point, c.enter(CrashState{Folder: outcome.Copy, History: outcome.History})
	case plan.End == scenario.Power:
		c.stopRecording()
		state, err := c.cutter.Cut(c.dir, outcome, plan.Seed)
		if err != nil {
			return point, err
		}
		if state.cut != nil {
			c.cut, c.cutSession = state.cut, index
		}
		return point, c.enter(state)
	}
	// After a kill or a close the folder stays where it is, with its recorder.
	folder, err := disk.ReadFolder(c.dir)
	c.start = CrashState{Folder: folder, History: outcome.History}
	if outcome.History.FullySynced() {
		point.synced = new(c.start)
	}
	return point, err
}

// finding describes the violation that the last of plans ended in.
func (c *chain) finding(whole TestCase, plans []scenario.Session, outcome session.Outcome) *Finding {
	earlier, guilty := plans[:len(plans)-1], plans[len(plans)-1]
	var needed []scenario.Session // It is what must be run on the folder to show the violation.
	switch {
	case outcome.Recovered:
		// The steps brought it on. What was to follow them plays no part.
		guilty.End, guilty.Kill = scenario.Leave, nil
		needed = append(needed, guilty)
	case outcome.Delivered.IOErrors > 0:
		// The recovery brought it on, but only because one of its calls failed.
		needed = append(needed, scenario.Session{Error: guilty.Error, Seed: guilty.Seed, SyncMicros: guilty.SyncMicros})
	}
	found := &Finding{
		Violation: *outcome.Violation, History: outcome.History, Operations: *whole.Scenario,
		Hang: outcome.Ending == session.Hung, slowestCall: outcome.SlowestCall,
		Case: TestCase{Scenario: whole.Scenario, Folder: c.start.Folder, History: c.start.History, Sessions: needed, Isolated: whole.Isolated},
	}
	all := slices.Concat(earlier, needed)
	if c.cut == nil {
		found.branchAt(all, nil)
		return found
	}
	upToCut, afterCut := all[:c.cutSession+1], all[c.cutSession+1:]
	found.branchAt(upToCut, afterCut)
	found.cut = &modelledCut{c.cut.moment, c.cut.state, afterCut}
	return found
}

// enter moves the chain to a new folder that holds state.
func (c *chain) enter(state CrashState) (err error) {
	if err := c.leave(); err != nil {
		return err
	}
	c.room.measure()
	c.start = state
	c.dir, err = c.cutter.Place(state.Folder)
	if err == nil && c.supervised {
		c.recorder, err = disk.NewRecorderOf(c.dir, state.Folder)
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
	if err := disk.RemoveAll(c.dir); err != nil {
		return disk.RemoveAll(c.dir) // An abandoned store may have just added a file.
	}
	return nil
}

// Package explore searches one scenario for violations, and confirms and shrinks
// those that it finds.
//
// The search has two halves. First the scenario's sessions run as a chain, each on
// the folder that the one before it left. That follows a single path through the
// crashes, but it can go several crashes deep. Then crash states branch off the
// moments that the sessions recorded. A [PowerCutter] makes each state and a
// [Checker] judges it, which costs one recovery and no writing, so one run of the
// chain pays for hundreds of them.
package explore

import (
	"context"
	"errors"
	"iter"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/kernel"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/scratch"
)

// Shared is what the explorers of one target learn together. The zero value knows nothing.
type Shared struct {
	isolated atomic.Bool
	novelty  novelty
}

// Explorer does one thing at a time, with drivers and a folder of its own.
type Explorer struct {
	target   *target.Target
	sessions SessionRunner
	cutter   PowerCutter
	checker  Checker

	shared   *Shared
	room     *room
	home     string
	realDisk *kernel.Disk // It is nil under a disk model.
}

// New returns an explorer that works in a new folder inside dir. The explorers
// of one target have one Shared. It must be closed.
func New(t *target.Target, dir string, shared *Shared) (*Explorer, error) {
	home, err := scratch.Mkdir(dir, "worker")
	if err != nil {
		return nil, err
	}
	var sessions SessionRunner = session.CommandRunner{Target: t, Home: home}
	if t.Command == nil {
		sessions = session.NewRunner(t, home)
	}
	// A crashed folder is only bytes, so it is checked outside the real disk even if it came from there.
	model := &modelCutter{model: disk.Model(t.Disk), paths: paths{parent: home, fixed: t.Command != nil}}
	e := &Explorer{target: t, sessions: sessions, cutter: model, shared: shared, room: &room{dir: home}, home: home}
	e.checker = storeChecker{sessions, model, e.room, t.Supervised()}
	if t.OnKernel() {
		e.realDisk, err = kernel.New(home, kernel.FileSystem(t.FileSystem))
		if err != nil {
			return nil, errors.Join(err, os.RemoveAll(home))
		}
		e.cutter = &kernelCutter{disk: e.realDisk, fileSystem: t.FileSystem, paths: paths{parent: e.realDisk.Dir(), fixed: t.Command != nil}}
	}
	return e, nil
}

// Close ends the explorer's drivers and removes its folder.
func (e *Explorer) Close() error {
	e.sessions.EndProcesses()
	if e.realDisk != nil {
		if err := e.realDisk.Close(); err != nil {
			return err
		}
	}
	return disk.RemoveAll(e.home)
}

// Check judges one test case, outside any search.
func (e *Explorer) Check(ctx context.Context, testCase TestCase) (*Finding, error) {
	testCase.Isolated = testCase.Isolated || e.shared.Isolated()
	return e.checker.Check(ctx, testCase, Uncounted{})
}

// Explore runs a scenario from the target's first folder, then checks states that branch
// off it. It yields each violation, and ends with the first error.
func (e *Explorer) Explore(ctx context.Context, s scenario.Scenario, budget Budget, coverage Coverage) iter.Seq2[*Finding, error] {
	return func(yield func(*Finding, error) bool) {
		goOn := func(found *Finding, err error) bool {
			if found == nil && err == nil {
				return true
			}
			// A store that has hung once would do so in state after state, each time for a whole timeout.
			return yield(found, err) && err == nil && !found.Hang
		}
		if s.Large != "" {
			// The room that this folder takes says nothing about what the others need.
			defer func(usual room) { *e.room = usual }(*e.room)
		}
		began := time.Now()
		isolated := e.shared.Isolated()
		found, points, err := e.runChain(ctx, TestCase{Scenario: &s, Folder: e.target.Start(), Sessions: s.Sessions, Isolated: isolated}, budget, coverage)
		if !goOn(found, err) {
			return
		}
		chainTook := time.Since(began) - s.Pauses()
		var statesTook time.Duration
		lap := time.Now()
		checked := 0
		for b := range novelFirst(e.branches(&s, points, budget.focused), mostPutOff) {
			if !budget.focused && !coverage.IsNew(b.testCase) {
				continue
			}
			b.testCase.Isolated = isolated
			found, err := e.checkBranch(ctx, b, coverage)
			statesTook += time.Since(lap)
			if !goOn(found, err) {
				return
			}
			lap = time.Now() // The caller may have spent long on a finding.
			checked++
			if !budget.allows(checked, statesTook, chainTook) {
				return
			}
		}
	}
}

func (e *Explorer) runChain(ctx context.Context, whole TestCase, budget Budget, coverage Coverage) (*Finding, []branchPoint, error) {
	main := chain{
		sessions: e.sessions, cutter: e.cutter, coverage: coverage, room: e.room, density: budget.density,
		supervised: e.target.Supervised() || slices.ContainsFunc(whole.Sessions, scenario.Session.FaultsCalls),
	}
	if !budget.focused {
		main.novelty, main.repeated = &e.shared.novelty, whole.Scenario.Repeated
	}
	found, points, err := main.run(ctx, whole)
	if found != nil {
		found.EndedChain, found.origin = true, found.Case
		if len(found.Operations.Sessions) == 0 { // The very first open showed it.
			found.Operations.Sessions = []scenario.Session{{}}
		}
	}
	firstWanted := main.repeated
	if budget.focused {
		firstWanted = len(whole.Sessions) - 1
	}
	return found, slices.DeleteFunc(points, func(p branchPoint) bool { return p.session < firstWanted }), err
}

// checkBranch judges a branch. The checker knows only what came after the crash, so
// this puts the sessions that led to the crash in front of what it found.
func (e *Explorer) checkBranch(ctx context.Context, b branch, coverage Coverage) (found *Finding, err error) {
	if b.resends {
		found, err = e.checkWithResend(ctx, b.testCase, coverage)
	} else {
		found, err = e.checker.Check(ctx, b.testCase, coverage)
	}
	if found == nil {
		return nil, err
	}
	if b.whole != nil && !found.Hang {
		// A store that fails on the whole folder too has another mistake, for which damage must not be blamed.
		undamaged := b.testCase
		undamaged.Folder, undamaged.History = b.whole.Folder, b.whole.History
		if anyway, _ := e.checker.Check(ctx, undamaged, Uncounted{}); anyway != nil {
			found = anyway
		}
	}
	followUp := slices.Concat(found.Operations.Sessions, slices.Concat(found.Operations.FollowUps...))
	found.branchAt(b.testCase.Scenario.Sessions[:b.session+1], followUp)
	if b.cut != nil && found.cut == nil { // After a second cut, that is the one to shrink.
		found.cut = &modelledCut{b.cut.moment, b.cut.state, followUp}
	}
	return found, err
}

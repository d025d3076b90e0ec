package explore

import (
	"slices"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/property"
)

// TestCase is a folder, how it came to be, and the sessions to run on it. After the
// last of them the store is opened and judged once more.
type TestCase struct {
	Scenario *scenario.Scenario // It gives the topics, the file sizes and the messages' seed.
	Folder   *disk.Folder
	History  session.History
	Sessions []scenario.Session

	// Isolated ends the store's process with each session; see [Isolation].
	Isolated bool
}

// Tries returns how often to run a test case before it counts as holding. One with
// steps depends on the store's threads, while a bare recovery should not.
func (c TestCase) Tries() int {
	if len(c.Sessions) > 0 {
		return 20
	}
	return 2
}

// Finding is a violation, with all that is needed to show it again.
type Finding struct {
	Violation property.Violation
	History   session.History // It runs up to the violation.

	// Case shows the violation from the last folder that was on disk, and
	// Operations show it from an empty one.
	Case       TestCase
	Operations scenario.Scenario

	// EndedChain says that it stopped the scenario's own sessions, not a branch off them.
	EndedChain bool

	// cut is the last modelled power cut on the way, if there was one.
	cut *modelledCut
}

// modelledCut is one state of a moment, and the sessions that ran on it.
type modelledCut struct {
	moment   session.Moment
	state    *disk.State
	followUp []scenario.Session
}

func (c modelledCut) testCase(s *scenario.Scenario) TestCase {
	return TestCase{Scenario: s, Folder: c.state.Folder(), History: c.moment.After(c.state), Sessions: c.followUp}
}

// branchAt says that the finding's crash state came from the last of sessions, and
// that followUp then ran on it.
func (f *Finding) branchAt(sessions, followUp []scenario.Session) {
	f.Operations.Sessions, f.Operations.FollowUps = sessions, nil
	if len(followUp) > 0 {
		f.Operations.FollowUps = [][]scenario.Session{followUp}
	}
}

// WhyUnprovable explains a finding for which [Finding.Unprovable] is true.
const WhyUnprovable = "it rests on pages that the store may have written again through a mapping, unseen, after a failed sync"

// Unprovable reports whether a cut lost a page that the store may have saved unseen.
func (f *Finding) Unprovable() bool {
	return slices.ContainsFunc(f.History.Effects, func(effect session.FaultEffect) bool {
		if effect.State == nil {
			return false
		}
		_, unprovable := effect.State.RestsOnFailedSync()
		return unprovable
	})
}

// NeedsNone is what a violation with no power cut in it needs of the disk.
const NeedsNone = "none"

// Needs returns the strictest disk that allows every cut on the way to the
// violation. The stricter it is, the more machines the violation can happen on.
func (f *Finding) Needs(t *target.Target) string {
	needsPosix := func(effect session.FaultEffect) bool {
		return effect.State != nil && effect.State.Needs() == disk.Posix
	}
	switch {
	case !f.History.Has(property.PowerCut):
		return NeedsNone
	case t.OnKernel():
		return target.DiskKernel
	case slices.ContainsFunc(f.History.Effects, needsPosix):
		return string(disk.Posix)
	}
	return string(disk.Linux)
}

// NeedsLessThan reports whether the finding asks less of the disk than needs does.
// It looks into the states only where that can matter, because doing so is slow.
func (f *Finding) NeedsLessThan(needs string, t *target.Target) bool {
	if needs == string(disk.Posix) {
		return f.Needs(t) != needs
	}
	return needs != NeedsNone && !f.History.Has(property.PowerCut)
}

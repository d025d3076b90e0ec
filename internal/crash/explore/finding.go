package explore

import (
	"slices"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/diagnosis"
	crashresult "example.com/commitlab/internal/crash/result"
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

	// Isolated ends the store's process with each session; see [Shared.Isolated].
	Isolated bool
	// Traced has every session supervised, for the sake of its system calls.
	Traced bool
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

	// Hang says that the store gave no answer. That is no violation, as a slow machine
	// looks the same, but it is shrunk and saved like one.
	Hang        bool
	slowestCall time.Duration

	// [Explorer.Diagnose] sets these. A finding whose possible causes include one of the
	// Marks has all that this one needs.
	Diagnosis diagnosis.Diagnosis
	Marks     []string

	// [Explorer.Shrink] sets these. Repeats says that running the operations again reliably shows it.
	Repeats, ShrinkingCutShort bool

	// cut is the last modelled power cut on the way, if there was one.
	cut *modelledCut
	// origin shows the violation from the crash state at which it branched off the chain.
	origin TestCase
	// after is the folder as the violation left it. It is only kept for a traced test case.
	after *disk.Folder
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

// Unprovable says why the finding cannot be held against the store, or is empty. One
// reason is a cut that lost a page which the store may have saved unseen.
func (f *Finding) Unprovable() string {
	for _, effect := range f.History.Effects {
		if effect.State == nil {
			continue
		}
		if why := effect.State.Unprovable(); why != "" {
			return why
		}
	}
	return ""
}

// Assumes lists what the finding takes for granted that ext4 and XFS have not been seen
// to do. Each entry is a clause that completes "it assumes that".
func (f *Finding) Assumes() []string {
	var assumptions []string
	for _, effect := range f.History.Effects {
		if effect.State != nil {
			assumptions = append(assumptions, effect.State.Assumes()...)
		}
	}
	for _, why := range f.History.Unrealistic {
		assumptions = append(assumptions, "the file system can give this error, though "+why)
	}
	slices.Sort(assumptions)
	return slices.Compact(assumptions)
}

// NeedsNone is what a violation with no power cut in it needs of the disk.
const NeedsNone = "none"

// Needs returns the disk that the violation takes. It is posix only if some cut on the
// way loses what the linux model cannot, so that the violation is less likely to matter.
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

// Demand is what a violation asks of the machine.
type Demand struct {
	Faults  int    // It needs so many classes.
	Needs   string // See [Finding.Needs].
	Assumes bool   // It takes something for granted; see [Finding.Assumes].
}

// Demand returns what the finding asks of the machine.
func (f *Finding) Demand(t *target.Target) Demand {
	return Demand{Faults: len(diagnosis.Faults(f.History)), Needs: f.Needs(t), Assumes: len(f.Assumes()) > 0}
}

// DemandOf returns what a saved violation asks of the machine.
func DemandOf(v crashresult.Violation) Demand {
	return Demand{Faults: len(v.Faults), Needs: v.Needs, Assumes: len(v.Assumes) > 0}
}

// AsksLessThan reports whether the finding can happen on more machines than one with
// this demand. It looks into the states only where that can matter, as that is slow.
func (f *Finding) AsksLessThan(other Demand, t *target.Target) bool {
	switch {
	case other.Needs != NeedsNone && !f.History.Has(property.PowerCut):
		return true
	case other.Needs == string(disk.Posix):
		return f.Needs(t) != other.Needs
	case other.Assumes:
		return f.Needs(t) == other.Needs && len(f.Assumes()) == 0
	}
	return other.Faults > 0 && len(diagnosis.Faults(f.History)) < other.Faults && f.Needs(t) != string(disk.Posix) && len(f.Assumes()) == 0
}

// givesWayTo reports whether a smaller finding, which may be nil, can take f's place.
// It is no gain if it proves less, or asks more of the machine.
func (f *Finding) givesWayTo(smaller *Finding, t *target.Target) bool {
	return smaller != nil && smaller.Unprovable() == "" && !f.AsksLessThan(smaller.Demand(t), t)
}

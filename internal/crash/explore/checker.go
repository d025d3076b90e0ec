package explore

import (
	"cmp"
	"context"
	"slices"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
)

// Checker judges one crashed folder, given what had been promised by then.
type Checker interface {
	// Check returns the test case's violation, or nil. An error means that nothing
	// can be said about it. What was run on the way is reported to coverage.
	Check(context.Context, TestCase, Coverage) (*Finding, error)
}

// Coverage hears of what a search has done, and keeps it from doing things twice.
type Coverage interface {
	// IsNew reports whether a test case differs from those that it was asked about before.
	IsNew(TestCase) bool
	// Ran reports a session that began with this folder. The outcome may be that of
	// a session which failed half-way.
	Ran(*disk.Folder, session.Description, session.Outcome)
}

// Uncounted is the coverage of work that is no part of a search, such as shrinking.
type Uncounted struct{}

// IsNew implements [Coverage].
func (Uncounted) IsNew(TestCase) bool { return true }

// Ran implements [Coverage].
func (Uncounted) Ran(*disk.Folder, session.Description, session.Outcome) {}

// Refusals is [Uncounted], except that it keeps the first refusal that nothing excused.
type Refusals struct {
	Uncounted
	First string
}

// Ran implements [Coverage].
func (r *Refusals) Ran(_ *disk.Folder, _ session.Description, outcome session.Outcome) {
	r.First = cmp.Or(r.First, outcome.Refusal)
}

// storeChecker has the store recover the folder, and package property judge what it serves.
type storeChecker struct {
	sessions     SessionRunner
	cutter       PowerCutter
	room         *room
	canSupervise bool
}

func (c storeChecker) Check(ctx context.Context, testCase TestCase, coverage Coverage) (*Finding, error) {
	// Most test cases have no fault at a system call, and run faster unsupervised.
	supervised := testCase.Traced || slices.ContainsFunc(testCase.Sessions, scenario.Session.NeedsSupervisor)
	// A race that showed on a slow disk would seldom show again on a fast one.
	supervised = supervised || c.canSupervise && slices.ContainsFunc(testCase.Sessions, func(s scenario.Session) bool { return s.SyncMicros > 0 })
	checking := chain{sessions: c.sessions, cutter: c.cutter, coverage: coverage, room: c.room, supervised: supervised}
	found, _, err := checking.run(ctx, testCase)
	if found != nil {
		found.origin = testCase
	}
	return found, err
}

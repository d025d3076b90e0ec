package explore

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/property"
)

// scriptedSessions gives its outcomes in order, and an error once they have run out.
type scriptedSessions struct {
	outcomes []session.Outcome
	asked    []session.Description
}

func (s *scriptedSessions) Run(_ context.Context, d session.Description) (session.Outcome, error) {
	s.asked = append(s.asked, d)
	if len(s.asked) > len(s.outcomes) {
		return session.Outcome{}, errors.New("the driver hung")
	}
	return s.outcomes[len(s.asked)-1], nil
}

func (*scriptedSessions) EndProcesses() {}

func TestTheCheckerKeepsOnlyWhatAViolationNeeds(t *testing.T) {
	type (
		plans    = []scenario.Session
		outcomes = []session.Outcome
	)
	sync := []scenario.Step{{Op: scenario.Sync}}
	killed := scenario.Session{Steps: sync, End: scenario.Kill, Kill: &scenario.Trigger{Acks: 1}}
	failing := scenario.Session{Steps: sync, Error: &scenario.IOError{Call: scenario.FailedSync, Count: 1, InOpen: true}}
	fine := session.Outcome{Ending: session.Completed, Recovered: true}
	inRecovery := session.Outcome{Ending: session.Violated, Violation: &property.Violation{Signature: "dense/hole"}}
	inSteps, afterError := inRecovery, inRecovery
	inSteps.Recovered, afterError.Delivered.IOErrors = true, 1

	for name, c := range map[string]struct {
		plans    plans
		outcomes outcomes

		supervised, violated, fails bool
		operations                  int   // Sessions from the first folder to the violation.
		needed                      plans // Sessions from the last folder to the violation.
	}{
		"a bare recovery":              {outcomes: outcomes{fine}},
		"a kill is followed by one":    {plans: plans{killed}, outcomes: outcomes{fine, fine}},
		"a session that fails":         {plans: plans{killed}, outcomes: outcomes{fine}, fails: true},
		"a violation in that recovery": {plans: plans{killed}, outcomes: outcomes{fine, inRecovery}, violated: true, operations: 1},
		"one in the steps":             {plans: plans{killed}, outcomes: outcomes{inSteps}, violated: true, operations: 1, needed: plans{{Steps: sync}}},
		"one after a failed call": {
			plans: plans{killed, failing}, outcomes: outcomes{fine, afterError},
			supervised: true, violated: true, operations: 2, needed: plans{{Error: failing.Error}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			sessions := &scriptedSessions{outcomes: c.outcomes}
			checker := storeChecker{sessions: sessions, cutter: &modelCutter{paths: paths{parent: home}}, room: &room{dir: home}}
			found, err := checker.Check(t.Context(), TestCase{Scenario: &scenario.Scenario{}, Folder: &disk.Folder{}, Sessions: c.plans}, Uncounted{})
			if (err != nil) != c.fails || (found != nil) != c.violated || len(sessions.asked) < len(c.outcomes) {
				t.Fatalf("after %d sessions, got %+v and %v", len(sessions.asked), found, err)
			}
			if supervised := sessions.asked[0].Recorder != nil; supervised != c.supervised {
				t.Errorf("supervised is %v", supervised)
			}
			if left, _ := os.ReadDir(home); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
			same := func(a, b scenario.Session) bool {
				return len(a.Steps) == len(b.Steps) && a.End == b.End && a.Kill == b.Kill && a.Error == b.Error
			}
			if found != nil && (len(found.Operations.Sessions) != c.operations || !slices.EqualFunc(found.Case.Sessions, c.needed, same)) {
				t.Errorf("the operations are %+v, and the test case has %+v", found.Operations.Sessions, found.Case.Sessions)
			}
		})
	}
}

package crash

import (
	"strings"
	"testing"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/explore"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/store"
)

// These tests put single test cases to real driver processes.

func explorerFor(tb testing.TB, t *target.Target) *explore.Explorer {
	tb.Helper()
	explorer, err := explore.New(t, tb.TempDir(), &explore.Shared{})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = explorer.Close() })
	return explorer
}

func targetFor(t *testing.T, name, fault string) *target.Target {
	t.Helper()
	searches, err := plan(t.Context(), config(t, name, 1, fault), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return searches[0].target
}

func oneQueue() *scenario.Scenario {
	return &scenario.Scenario{Topics: []store.Topic{{Name: "t", Queues: 1}}, LogFileBytes: 4096, QueueFileEntries: 4}
}

// afterAKill runs a session on a folder whose store was killed with one message in it.
func afterAKill(t *testing.T, explorer *explore.Explorer, next scenario.Session) *explore.Finding {
	t.Helper()
	write := scenario.Step{Op: scenario.Write, Producers: [][]scenario.Append{{{ID: 1, Count: 1, Size: 50}}}}
	found, err := explorer.Check(t.Context(), explore.TestCase{
		Scenario: oneQueue(), Folder: &disk.Folder{}, Sessions: []scenario.Session{{Steps: []scenario.Step{write}, End: scenario.Kill}, next},
	})
	if found == nil || err != nil {
		t.Fatalf("got the violation %v and the error %v", found, err)
	}
	return found
}

func TestALossToAnErrorInRecoveryIsConfirmed(t *testing.T) {
	explorer := explorerFor(t, targetFor(t, "gives-up", target.IO))
	found := afterAKill(t, explorer, scenario.Session{Error: &scenario.IOError{Call: scenario.FailedWrite, Count: 1, InOpen: true}})
	if confirmation, err := explorer.Confirm(t.Context(), found); confirmation != explore.Confirmed || err != nil {
		t.Errorf("%s was not confirmed: %v", found.Violation.Signature, err)
	}
}

func TestAKillThatComesWithARefusalIsNotBlamedOnOthers(t *testing.T) {
	explorer := explorerFor(t, targetFor(t, "opens-once", target.Kill))
	for i := range 100 {
		afterAKill(t, explorer, scenario.Session{Kill: &scenario.Trigger{Opening: 0.5 + float64(i)/50}, End: scenario.Kill})
	}
}

// checkScript opens an empty folder of one queue. The store's scan writes zeros,
// of which every 24 are a message that was never sent, and its abandon hangs.
func checkScript(t *testing.T, scanBytes string) (*explore.Finding, error) {
	t.Helper()
	script := scripted(`*'"op":"open"'*) echo {} >&4;;
		*'"op":"scan"'*) out=${l#*'"out":"'}; head -c ` + scanBytes + ` /dev/zero >"${out%%'"'*}"; echo '{"queues":[{"max":1}]}' >&4;;`)
	explorer := explorerFor(t, &target.Target{Promise: store.Power, OpTimeout: 2 * time.Second, Spec: script[0]})
	return explorer.Check(t.Context(), explore.TestCase{Scenario: oneQueue(), Folder: &disk.Folder{}})
}

func TestAViolationSurvivesAHungAbandon(t *testing.T) {
	if found, err := checkScript(t, "24000"); found == nil || err != nil {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestAFloodIsRefused(t *testing.T) {
	if _, err := checkScript(t, "2400000"); err == nil || !strings.Contains(err.Error(), "far more than were sent") {
		t.Errorf("got %v", err)
	}
}

func TestAViolationThatNeedsASurvivorIsKnownAsSuchAfterThatHasEnded(t *testing.T) {
	explorer := explorerFor(t, targetFor(t, "pid-file", target.Power))
	found := explorer.Reproduce(t.Context(), oneAppend(), "opens/in-use-by-another-process")
	if found == nil {
		t.Fatal("the store did not notice its earlier process")
	}
	endsTheProcesses := explore.TestCase{Scenario: oneQueue(), Folder: &disk.Folder{}, Sessions: []scenario.Session{{End: scenario.Kill}}, Isolated: true}
	if _, err := explorer.Check(t.Context(), endsTheProcesses); err != nil {
		t.Fatal(err)
	}
	if confirmation, err := explorer.Confirm(t.Context(), found); confirmation != explore.NeedsSurvivor || err != nil {
		t.Errorf("got %v, %v", confirmation, err)
	}
}

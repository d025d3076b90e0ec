package crash

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/commitlab/internal/crash/explore"
	"example.com/commitlab/internal/crash/render"
	"example.com/commitlab/internal/crash/repro"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
)

func TestAWeakSettingHoldsUnderKillsAndLosesUnderPowerCuts(t *testing.T) {
	c := config(t, driver.Refstore, 120, target.Kill, target.Power)
	c.Options, c.Unshrunk = asyncFlush, true
	result := runOne(t, c)
	kills, cuts := render.UnderFault(result, target.Kill), render.UnderFault(result, target.Power)
	if kills != "held" || !strings.HasPrefix(cuts, "loses acknowledged messages") {
		t.Errorf("under kills it %s, and under power cuts it %s", kills, cuts)
	}
	if loss := result.WorstLoss; loss == nil || loss.Messages == 0 || loss.Bytes == 0 || loss.Seconds <= 0 {
		t.Errorf("the worst loss is %+v", loss)
	}
	v := result.ByCause()[0][0]
	if v.Severity != crashresult.LosesAcknowledged || v.Class() != target.Power || len(v.Trace) == 0 {
		t.Errorf("got %+v", v)
	}
}

func TestTheWorstLossIsMeasuredWhereThePromiseAllowsIt(t *testing.T) {
	for promise, loses := range map[store.Promise]bool{store.Kill: true, store.Power: false} {
		c := config(t, driver.Refstore, 150, target.Power)
		c.Promises = []store.Promise{promise}
		result := runOne(t, c)
		wantVerdict(t, result, crashresult.Held, "no violation")
		if result.WorstLoss == nil || (result.WorstLoss.Messages > 0) != loses {
			t.Errorf("under %s the worst loss is %+v", promise, result.WorstLoss)
		}
	}
}

// sloppy is the configuration of a store with one mistake, which it shows at once.
func sloppy(t *testing.T, mistake string, faults ...string) Config {
	c := config(t, "sloppy", 10_000, faults...)
	c.Options = map[string]map[string]string{"sloppy": {"mistake": mistake}}
	c.FirstOnly, c.Unshrunk, c.Jobs = true, true, 1
	return c
}

func TestAcceptingOneBugsCauseLetsNoOtherPass(t *testing.T) {
	causes := map[string]string{
		"no-sync":       "never-synced:N/log-N:acknowledged",
		"cuts-too-much": "cut-by-recovery:N/log-N",
	}
	for mistake, cause := range causes {
		c := sloppy(t, mistake, target.Power)
		for _, other := range causes {
			if other != cause {
				c.Known = append(c.Known, other)
			}
		}
		result := runOne(t, c)
		if !slices.ContainsFunc(result.Violations, func(v crashresult.Violation) bool { return v.Cause == cause && !v.Known }) {
			t.Errorf("%s: got %s: %+v", mistake, result.Reason, result.Violations)
		}
	}
	c := sloppy(t, "no-sync", target.Power)
	c.Known, c.Seed, c.States = []string{causes["no-sync"], "never-synced:N/log-N:synced"}, 2, 150
	wantVerdict(t, runOne(t, c), crashresult.Held, "known finding")
}

func TestAFindingIsConfirmedEvenAfterTheTimeHasRunOut(t *testing.T) {
	c := sloppy(t, "no-sync", target.Power)
	searches, err := plan(t.Context(), c, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := searches[0]
	s.began, s.stop = time.Now(), func() {}
	explorer := explorerFor(t, s.target)
	found := explorer.Reproduce(t.Context(), oneAppend(), "durable/acknowledged-lost/power")
	over, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.triage(phases{searching: over, shrinking: over, calls: over, confirming: t.Context()}, explorer, found); err != nil {
		t.Fatal(err)
	}
	if violations, doubts := s.findings.confirmed(), s.findings.doubts(); len(violations) != 1 || len(doubts) > 0 {
		t.Errorf("got %+v and %q", violations, doubts)
	}
}

func TestASlowStoreGetsLongerToFinishItsLastCall(t *testing.T) {
	for slowest, want := range map[time.Duration]time.Duration{time.Millisecond: callGrace, 2 * time.Second: 20 * time.Second} {
		s := newSearch(Config{Workload: config(t, driver.Refstore, 1).Workload}, &target.Target{StartTime: slowest}, "")
		if got := s.grace(); got != want {
			t.Errorf("after a start of %v it gets %v, want %v", slowest, got, want)
		}
	}
}

func oneAppend() scenario.Scenario {
	write := scenario.Step{Op: scenario.Write, Producers: [][]scenario.Append{{{ID: 1, Count: 1, Size: 50}}}}
	return scenario.Scenario{
		Topics: []store.Topic{{Name: "t", Queues: 1}}, LogFileBytes: 4096, QueueFileEntries: 16,
		Sessions: []scenario.Session{{Steps: []scenario.Step{write}, End: scenario.Power, Seed: 1}},
	}
}

func savedViolation(t *testing.T, c Config) *repro.File {
	t.Helper()
	result := runOne(t, c)
	if len(result.Violations) == 0 {
		t.Fatal(result.Reason)
	}
	saved, err := repro.Read(filepath.Join(c.Out, result.ByCause()[0][0].Replay))
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func TestTheGuiltyCallHasItsLineAndCanBeHeld(t *testing.T) {
	for mistake, statement := range map[string]string{"no-sync": "file.Write(", "cuts-too-much": "file.Truncate("} {
		c := sloppy(t, mistake, target.Power)
		saved := savedViolation(t, c)
		if file, line, _ := strings.Cut(saved.Violation.Site, ":"); runtime.GOARCH == "amd64" {
			var number int
			source, err := os.ReadFile(file)
			if _, scanErr := fmt.Sscan(line, &number); err != nil || scanErr != nil || !strings.Contains(strings.Split(string(source), "\n")[number-1], statement) {
				t.Errorf("%s: the site of %s is %q", mistake, saved.Violation.Cause, saved.Violation.Site)
			}
		}
		var stopped bool
		var process int
		hold := func(held repro.Held) {
			process = held.Process
			for t.Context().Err() == nil && !stopped {
				status, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/status", held.Process, held.Thread))
				if err != nil {
					return
				}
				stopped = strings.Contains(string(status), "T (stopped)")
			}
		}
		outcome, err := saved.Replay(t.Context(), repro.Config{Store: c.Stores[0], OpTimeout: c.OpTimeout, Hold: hold})
		if _, gone := os.Stat(fmt.Sprint("/proc/", process)); err != nil || !stopped || gone == nil {
			t.Errorf("%s: stopped is %v, the process's end gave %v, and the replay %+v, %v", mistake, stopped, gone, outcome, err)
		}
	}
}

func TestReplayFinishesTheShrinking(t *testing.T) {
	c := sloppy(t, "no-sync", target.Power)
	saved := savedViolation(t, c)
	path := filepath.Join(t.TempDir(), "small.json")
	if _, err := saved.Replay(t.Context(), repro.Config{Store: c.Stores[0], OpTimeout: c.OpTimeout, ShrinkInto: path}); err != nil {
		t.Fatal(err)
	}
	small, err := repro.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	if small.Violation.Operations != 1 || small.Violation.ShrinkingCutShort || small.Violation.Cause != saved.Violation.Cause {
		t.Fatalf("got %d operations of %s, cut short %v: %+v", small.Violation.Operations, small.Violation.Cause, small.Violation.ShrinkingCutShort, small.Operations)
	}
	searches, err := plan(t.Context(), c, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	explorer := explorerFor(t, searches[0].target)
	found := explorer.Diagnose(t.Context(), explorer.Reproduce(t.Context(), oneAppend(), saved.Violation.Signature))
	if !explorer.Shrink(t.Context(), found, 0).ShrinkingCutShort || explorer.Shrink(t.Context(), found, explore.ShrinkLimit).ShrinkingCutShort {
		t.Error("a finding does not say whether it had the time to be shrunk")
	}
}

func TestAFixIsNotConfirmedByAFaultThatNeverFires(t *testing.T) {
	c := sloppy(t, "no-sync", target.Power)
	saved := savedViolation(t, c)
	saved.Operations.Sessions, saved.Operations.FollowUps, saved.Repeats = oneAppend().Sessions, nil, true
	fixed := repro.Config{Store: c.Stores[0], OpTimeout: c.OpTimeout, Rerun: true, Options: map[string]string{"mistake": "none"}}
	// This store renames nothing.
	saved.Operations.Sessions[0].Error = &scenario.IOError{Call: scenario.FailedRename, Count: 1}
	saved.History = append(saved.History, property.Event{Kind: property.CallFailed})
	outcome, err := saved.Replay(t.Context(), fixed)
	if err != nil || outcome.Verdict != crashresult.Undecided || !strings.Contains(strings.Join(outcome.Notes, " "), "I/O error never fired") {
		t.Errorf("got %+v, %v", outcome, err)
	}
}

func TestAResultSaysWhatNeverHappenedAndHowManyStatesAreTooFew(t *testing.T) {
	c := sloppy(t, "none", target.Kill, target.Power)
	c.States, c.MinStates = 120, 120
	result := runOne(t, c)
	wantVerdict(t, result, crashresult.Held, "no violation")
	for what, happens := range map[string]bool{appends: true, secondCrashes: true, batches: false, rolls: false, droppingExpiries: false} {
		if count, listed := result.Exercised[what]; !listed || (count > 0) != happens {
			t.Errorf("%s: got %v", what, result.Exercised)
		}
	}
	if result.Behaviour == nil || result.Behaviour.Kinds == 0 {
		t.Errorf("got the behaviour %+v", result.Behaviour)
	}
	c.States, c.MinStates, c.Duration = 0, 1<<40, 300*time.Millisecond
	wantVerdict(t, runOne(t, c), crashresult.Undecided, "--min-states")
}

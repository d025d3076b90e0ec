package crash

import (
	"slices"
	"testing"

	"example.com/commitlab/internal/crash/diagnosis"
	"example.com/commitlab/internal/crash/explore"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/target"
)

// causesOf diagnoses the first findings of a scenario on the sloppy store. It also returns the
// fault classes that the findings had before that.
func causesOf(t *testing.T, s scenario.Scenario, mistake string, faults ...string) (causes, classes []string) {
	t.Helper()
	searches, err := plan(t.Context(), sloppy(t, mistake, faults...), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	explorer := explorerFor(t, searches[0].target)
	for found, err := range explorer.Explore(t.Context(), s, explore.Closely, explore.Uncounted{}) {
		if err != nil {
			t.Fatal(err)
		}
		classes = append(classes, diagnosis.Faults(found.History)...)
		causes = append(causes, explorer.Diagnose(t.Context(), found).Diagnosis.Cause)
		if len(causes) == 6 {
			break
		}
	}
	slices.Sort(causes)
	return slices.Compact(causes), classes
}

func TestACutIsNotBlamedForWhatAKillDoesToo(t *testing.T) {
	causes, classes := causesOf(t, oneAppend(), "two-writes", target.Kill, target.Power)
	if !slices.Contains(classes, target.Power) {
		t.Fatalf("no power cut showed the mistake, only %v", classes)
	}
	if want := []string{"nothing-lost:opens/header-has-no-body"}; !slices.Equal(causes, want) {
		t.Errorf("got %q, want %q", causes, want)
	}
}

func TestALossIsNotBlamedForARaceThatComesAfterTheCut(t *testing.T) {
	s := oneAppend()
	write := scenario.Step{Op: scenario.Write, Producers: [][]scenario.Append{{{ID: 2, Count: 1, Size: 50}}}}
	s.FollowUps = [][]scenario.Session{{{Steps: []scenario.Step{write, {Op: scenario.Close}}, End: scenario.Leave}}}
	causes, classes := causesOf(t, s, "forgets-at-times", target.Power)
	if want := []string{"nothing-lost:durable"}; !slices.Equal(causes, want) || !slices.Contains(classes, target.Power) {
		t.Errorf("got %q under %v, want %q", causes, classes, want)
	}
}

func TestDamageIsNotBlamedForWhatIsLostWithoutIt(t *testing.T) {
	s := oneAppend()
	s.Sessions[0].Steps, s.Sessions[0].End = append(s.Sessions[0].Steps, scenario.Step{Op: scenario.Close}), scenario.Leave
	causes, classes := causesOf(t, s, "forgets", target.Damage)
	if want := []string{"nothing-lost:durable"}; !slices.Equal(causes, want) || slices.Contains(classes, target.Damage) {
		t.Errorf("got %q under %v, want %q", causes, classes, want)
	}
}

func TestAnErrorOnAnotherQueueIsNotBlamed(t *testing.T) {
	s := oneAppend()
	s.Topics[0].Queues = 2
	s.Sessions[0].Steps[0].Producers[0] = []scenario.Append{{ID: 1, Count: 1, Size: 50}, {ID: 2, Queue: 1, Count: 1, Size: 50}}
	s.Sessions[0].Error = &scenario.IOError{Call: scenario.FailedSync, Count: 1}
	causes, classes := causesOf(t, s, "forgets", target.Power, target.IO)
	if want := []string{"nothing-lost:durable"}; !slices.Equal(causes, want) || !slices.Contains(classes, target.IO) {
		t.Errorf("got %q under %v, want %q", causes, classes, want)
	}
}

func TestAnErrorThatWasShownToBeNeededIsStillBlamedOnceShrunk(t *testing.T) {
	s := oneAppend()
	s.Sessions[0].Steps[0].Producers[0] = []scenario.Append{{ID: 1, Count: 1, Size: 50}, {ID: 2, Count: 1, Size: 50}}
	s.Sessions[0].Error = &scenario.IOError{Call: scenario.FailedWrite, Count: 1}
	searches, err := plan(t.Context(), sloppy(t, "ignores-errors", target.Power, target.IO), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	explorer := explorerFor(t, searches[0].target)
	found := explorer.Reproduce(t.Context(), s, "honest/acknowledged-lost")
	if found == nil {
		t.Fatal("the mistake did not show")
	}
	shrunk := explorer.Shrink(t.Context(), explorer.Diagnose(t.Context(), found), explore.ShrinkLimit)
	if d := shrunk.Diagnosis; d.Cause != "error-mishandled:write:N/log-N" || d.Told() != d.Explanation {
		t.Errorf("got %s: %s", d.Cause, d.Told())
	}
}

func TestAFaultClassIsNotBlamedForACauseThatShowsWithoutIt(t *testing.T) {
	const cause = "never-synced:log:acknowledged"
	fs := newFindings(nil, nil)
	fs.groups = []*group{
		{signature: "honest/acknowledged-lost", cause: cause, occurrences: 1, example: &crashresult.Violation{Faults: []string{target.Power, target.IO}}},
		{signature: "durable/acknowledged-lost/power", cause: cause, occurrences: 2, example: &crashresult.Violation{Faults: []string{target.Power}}},
	}
	if got := fs.confirmed(); len(got) != 1 || got[0].Occurrences != 3 || slices.Contains(got[0].Faults, target.IO) {
		t.Errorf("got %+v", got)
	}
}

func TestARecoveryThatCannotBeInterruptedHasItsOwnCause(t *testing.T) {
	for mistake, want := range map[string]string{"rewrites": "interrupted-recovery:durable", "forgets": "nothing-lost:durable"} {
		s := oneAppend()
		s.Sessions[0].End = scenario.Kill
		s.Sessions = append(s.Sessions, scenario.Session{End: scenario.Kill, Seed: 2, Kill: &scenario.Trigger{At: "recovery write #/log-#", Call: 1}})
		if mistake == "forgets" {
			s.Sessions[1].Kill.At = "recovery sync #/log-#"
		}
		if causes, _ := causesOf(t, s, mistake, target.Kill); !slices.Equal(causes, []string{want}) {
			t.Errorf("%s: got %q, want %q", mistake, causes, want)
		}
	}
}

func TestAFindingWithANewLookIsDiagnosedBesideACommonKnownOne(t *testing.T) {
	fs := newFindings(nil, []string{"nothing-lost:durable"})
	common, rare := look{"durable/x", "nothing-lost:durable"}, look{"durable/x", "never-synced:log:acknowledged"}
	sampled := 0
	for range 1000 {
		if fs.isSampled(common, someTime) {
			sampled++
		}
	}
	if first, second := fs.isSampled(rare, noTime), fs.isSampled(rare, noTime); sampled != 10 || !first || second {
		t.Errorf("%d of the common ones were sampled; of the rare ones %v and %v", sampled, first, second)
	}
}

func TestWithMuchTimeEveryFindingThatCouldFailTheRunIsDiagnosed(t *testing.T) {
	for known, want := range map[string]int{"nothing-lost:durable": 1000, "durable/x": 10} {
		fs, sampled := newFindings(nil, []string{known}), 0
		for range 1000 {
			if fs.isSampled(look{"durable/x", "nothing-lost:durable"}, muchTime) {
				sampled++
			}
		}
		if sampled != want {
			t.Errorf("with %s known, %d were sampled, want %d", known, sampled, want)
		}
	}
}

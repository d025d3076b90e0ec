package crash

import (
	"slices"
	"testing"

	"example.com/commitlab/internal/crash/diagnosis"
	"example.com/commitlab/internal/crash/explore"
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

func TestDamageIsNotBlamedForWhatIsLostWithoutIt(t *testing.T) {
	s := oneAppend()
	s.Sessions[0].Steps, s.Sessions[0].End = append(s.Sessions[0].Steps, scenario.Step{Op: scenario.Close}), scenario.Leave
	causes, classes := causesOf(t, s, "forgets", target.Damage)
	if want := []string{"nothing-lost:durable"}; !slices.Equal(causes, want) || slices.Contains(classes, target.Damage) {
		t.Errorf("got %q under %v, want %q", causes, classes, want)
	}
}

package scenario_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/property"
	"example.com/commitlab/workloads"
)

var allFaults = scenario.Faults{
	Kill: true, Power: true, IO: true, Damage: true, Supervised: true, CutsPower: true,
	Overlap: true, Truncate: true, Failpoints: []string{"close/x", "expire/x", "recover/x"},
}

func generator(t *testing.T, name string, faults scenario.Faults) *scenario.Generator {
	t.Helper()
	w, err := workloads.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	g, _ := scenario.NewGenerator(w, faults)
	return g
}

func TestScenariosAreRepeatableValidAndSendNoMessageTwice(t *testing.T) {
	for _, name := range workloads.Builtins() {
		g := generator(t, name, allFaults)
		for seed := range uint64(20) {
			s := g.Generate(seed, seed%5 == 0)
			if diff := cmp.Diff(s, g.Generate(seed, seed%5 == 0)); diff != "" {
				t.Fatalf("%s, seed %d: %s", name, seed, diff)
			}
			site := scenario.Site{Scenario: s, Step: len(s.Sessions[0].Steps) - 1, Kind: "k", Numbers: []int{1, 2}}
			kin := []scenario.Scenario{s, g.Vary(site, seed), g.Aim(site, scenario.Fault{Failure: scenario.FailedSync, Stall: true}, 1, seed), g.Aim(site, scenario.Fault{}, 0, seed)}
			if ways := scenario.AllLarge(); int(seed) < len(ways) {
				kin = append(kin, g.GenerateLarge(seed, ways[seed]))
			}
			for i, s := range kin {
				if err := checkSound(s); err != nil {
					t.Fatalf("%s, seed %d, scenario %d: %v", name, seed, i, err)
				}
			}
			if diff := cmp.Diff(s, g.Generate(seed, seed%5 == 0)); diff != "" {
				t.Fatalf("%s, seed %d: varying changed the original: %s", name, seed, diff)
			}
		}
	}
}

func checkSound(s scenario.Scenario) error {
	sent := map[property.Message]bool{}
	for _, a := range scenario.Appends(slices.Concat(s.Sessions, slices.Concat(s.FollowUps...))) {
		for _, m := range a.Messages(s.Seed) {
			if sent[property.Fingerprint(m)] || len(m.Body) != a.Size {
				return fmt.Errorf("append %+v repeats a message, or has the wrong size", a)
			}
			sent[property.Fingerprint(m)] = true
		}
	}
	return s.Validate(nil)
}

func TestOnlyTheFaultsAskedForAreUsed(t *testing.T) {
	g := generator(t, "crash", scenario.Faults{Kill: true})
	for seed := range uint64(200) {
		for _, session := range g.Generate(seed, false).Sessions {
			if session.End == scenario.Power || session.Error != nil || session.Kill != nil && session.Kill.Call > 0 {
				t.Fatalf("seed %d: %+v", seed, session)
			}
		}
	}
}

func TestShrinkingEndsAtOneAppendAndLeavesTheOriginalAlone(t *testing.T) {
	g := generator(t, "crash", allFaults)
	for seed := range uint64(20) {
		original := g.Generate(seed, false)
		appends := scenario.Appends(original.Sessions[len(original.Sessions)-1:])
		if len(appends) == 0 {
			continue
		}
		culprit := appends[len(appends)/2].ID
		s := original
		for shrunk := true; shrunk; {
			shrunk = false
			for smaller := range s.Smaller() {
				if err := smaller.Validate(nil); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				shrunk = slices.ContainsFunc(scenario.Appends(smaller.Sessions), func(a scenario.Append) bool { return a.ID == culprit })
				if shrunk {
					s = smaller
					break
				}
			}
		}
		if last := s.Sessions[0]; len(s.Sessions) != 1 || len(scenario.Appends(s.Sessions)) != 1 || s.Operations() > 2 || last.Kill != nil || last.Error != nil {
			t.Errorf("seed %d shrank to %+v", seed, s)
		}
		if diff := cmp.Diff(original, g.Generate(seed, false)); diff != "" {
			t.Errorf("seed %d: shrinking changed the original: %s", seed, diff)
		}
	}
}

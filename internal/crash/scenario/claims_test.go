package scenario_test

import (
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/store"
)

func TestOnlyTheStepsOfAStoresClaimsAreDrawn(t *testing.T) {
	for _, faults := range []scenario.Faults{{Kill: true}, {Kill: true, Overlap: true}, {Kill: true, Truncate: true}} {
		g := generator(t, "crash", faults)
		var overlaps, truncates bool
		for seed := range uint64(30) {
			s := g.Generate(seed, false)
			for _, session := range slices.Concat(s.Sessions, slices.Concat(s.FollowUps...)) {
				for _, step := range session.Steps {
					overlaps = overlaps || len(step.Maintenance) > 0
					truncates = truncates || step.Op == scenario.Truncate
				}
			}
		}
		if overlaps != faults.Overlap || truncates != faults.Truncate {
			t.Errorf("with %+v, overlaps are %v and truncations %v", faults, overlaps, truncates)
		}
	}
}

func withStep(step scenario.Step) scenario.Scenario {
	return scenario.Scenario{Topics: []store.Topic{{Name: "t", Queues: 2}}, Sessions: []scenario.Session{{Steps: []scenario.Step{step}}}}
}

func writeWith(tasks ...scenario.Task) scenario.Step {
	return scenario.Step{Op: scenario.Write, Producers: [][]scenario.Append{{{ID: 1, Count: 1}}}, Maintenance: tasks}
}

func TestWrongTasksAndCutsAreRefused(t *testing.T) {
	for _, c := range []struct {
		step scenario.Step
		want string
	}{
		{scenario.Step{Op: scenario.Truncate, Queue: 2}, "queue or cut is out of range"},
		{scenario.Step{Op: scenario.Truncate, Cut: -1}, "queue or cut is out of range"},
		{scenario.Step{Op: scenario.Sync, Maintenance: []scenario.Task{{Op: scenario.Sync}}}, "is not a write"},
		{writeWith(scenario.Task{Op: scenario.Truncate}), "no sync or expiry"},
		{writeWith(scenario.Task{Op: scenario.Expire, Share: 2}), "out of range"},
		{writeWith(slices.Repeat([]scenario.Task{{Op: scenario.Sync}}, 1001)...), "limit of 1000 tasks"},
	} {
		if err := withStep(c.step).Validate(nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}

func TestEachTaskCanBeShrunkAway(t *testing.T) {
	sync, expire := scenario.Task{Op: scenario.Sync}, scenario.Task{Op: scenario.Expire}
	candidates := slices.Collect(withStep(writeWith(sync, expire)).Smaller())
	for _, want := range [][]scenario.Task{nil, {sync}, {expire}} {
		found := slices.ContainsFunc(candidates, func(s scenario.Scenario) bool {
			steps := s.Sessions[0].Steps
			return len(steps) == 1 && slices.Equal(steps[0].Maintenance, want)
		})
		if !found {
			t.Errorf("no smaller scenario has just the tasks %v", want)
		}
	}
}

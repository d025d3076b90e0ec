package report

import (
	"strings"
	"testing"

	benchresult "example.com/commitlab/internal/bench/result"
	crashresult "example.com/commitlab/internal/crash/result"
)

// met puts a target under the promise kill, with these states for each fault class.
func met(states map[string]int64) func(*crashresult.Target) {
	return func(t *crashresult.Target) {
		t.Promise, t.RanUnder, t.States, t.Hits = "kill", "kill", 0, states
		t.ByFault = map[string]crashresult.FaultVerdict{}
		for class, count := range states {
			t.States += count
			t.ByFault[class] = crashresult.FaultVerdict{Verdict: crashresult.Held, States: count}
		}
	}
}

func brokenBy(faults ...string) func(*crashresult.Target) {
	return func(t *crashresult.Target) {
		broken(t)
		t.Violations[0].Faults = faults
	}
}

func TestRankingUsesOnlyWhatAllMet(t *testing.T) {
	type row = crashresult.Target
	type counts = map[string]int64
	kills, all := met(counts{"kill": 1000}), met(counts{"kill": 1000, "power": 5000, "io": 500})
	posix := func(r *row) { r.Disk = "posix" }
	posixOnly := func(r *row) { r.Disk, r.Violations[0].Needs = "posix", "posix" }
	for name, c := range map[string]struct {
		targets       []row
		winner, basis string
	}{
		"a fault that the slow one was spared": {[]row{tested("fast", all, brokenBy("power")), tested("slow", kills)}, "fast", "kills"},
		"a fault that both met":                {[]row{tested("fast", all, brokenBy("power")), tested("slow", all)}, "slow", "kills, power cuts, I/O errors"},
		"a violation that needs no fault":      {[]row{tested("fast", all, brokenBy()), tested("slow", kills)}, "slow", "kills"},
		"it also needs a fault that one was spared": {
			[]row{tested("fast", all, brokenBy("power", "io")), tested("slow", met(counts{"kill": 900, "io": 100}))}, "fast", "kills, I/O errors"},
		"asked for, but never fired": {[]row{tested("fast", all, brokenBy("io")), tested("slow", met(counts{"kill": 1000, "io": 0}))}, "fast", "kills"},
		"damage to one alone": {
			[]row{tested("fast", kills), tested("fast", met(counts{"damage": 50}), brokenBy("damage")), tested("slow", kills)}, "fast", "kills"},
		"posix for one alone":          {[]row{tested("fast", all, brokenBy("power"), posixOnly), tested("slow", all)}, "fast", "kills, power cuts, I/O errors"},
		"posix for both":               {[]row{tested("fast", all, brokenBy("power"), posixOnly), tested("slow", all, posix)}, "slow", "kills, power cuts, I/O errors"},
		"doubts outlast a violation":   {[]row{tested("fast", all, brokenBy("power"), func(r *row) { r.Doubts = []string{"hung"} }), tested("slow", kills)}, "slow", "kills"},
		"thin":                         {[]row{tested("fast", met(counts{"kill": 999})), tested("slow", kills)}, "slow", "kills"},
		"thin under the common faults": {[]row{tested("fast", met(counts{"kill": 200, "power": 5000})), tested("slow", kills)}, "slow", "kills"},
		"thin under its own fault":     {[]row{tested("fast", met(counts{"kill": 99, "power": 5000})), tested("slow", all)}, "slow", "kills, power cuts"},
		"an untested promise narrows nothing": {
			[]row{tested("fast", all, brokenBy("power")), tested("slow", met(counts{"io": 5000}))}, "", "kills, power cuts, I/O errors"},
	} {
		underKill := func(s *summary) { s.Promise, s.RanUnder = "kill", "kill" }
		bench := benchresult.Bench{Summaries: []summary{measured("fast", 900, underKill), measured("slow", 1, underKill)}}
		comparison := Comparisons(bench, targetsOf(c.targets...))[0]
		var winner string
		if answer := comparison.Answer(); answer.Winner != nil {
			winner = answer.Winner.Store
		}
		if winner != c.winner || comparison.Basis() != c.basis {
			t.Errorf("%s: %q won on %q, want %q on %q", name, winner, comparison.Basis(), c.winner, c.basis)
		}
		if beyond := comparison.Entries[0].Beyond(); winner == "fast" && !strings.Contains(beyond, "broke durable") {
			t.Errorf("%s: the winner's violation is not mentioned: %q", name, beyond)
		}
	}
}

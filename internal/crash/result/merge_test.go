package result

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/internal/resultfile"
)

// shard stores shard i of 3, after changes, and returns its folder.
func shard(t *testing.T, i int, changes ...func(*Crash, *Target)) string {
	t.Helper()
	result := Crash{Header: resultfile.NewHeader(KindCrash), Stores: []Target{{
		Store: "a", Promise: "power", Disk: "linux", Faults: []string{"kill", "power"}, Seed: 7, Shard: fmt.Sprintf("%d/3", i),
		States: int64(10 * i), Seconds: 1, Scenarios: []Series{{First: uint64(i), Step: 3, Count: 100}},
		Hits: map[string]int64{"kill": 1, "power": 2}, Failpoints: map[string]int64{"roll": int64(i), "never": 0},
	}}}
	for _, change := range changes {
		change(&result, &result.Stores[0])
	}
	result.Decide()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "replay.json"), fmt.Append(nil, "of shard ", i), 0o644))
	check(t, resultfile.Write(filepath.Join(dir, resultfile.FileName), result))
	return dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// merge stores the merged result as the command does.
func merge(t *testing.T, dirs ...string) (Crash, string) {
	t.Helper()
	out := filepath.Join(t.TempDir(), "merged")
	merged, err := Merge(dirs, out)
	check(t, err)
	check(t, resultfile.Write(filepath.Join(out, resultfile.FileName), merged))
	return merged, out
}

func finds(signature string, operations int) func(*Crash, *Target) {
	return func(_ *Crash, target *Target) {
		target.Violations = append(target.Violations, Violation{Invariant: "dense", Signature: signature, Operations: operations, Occurrences: 2, Replay: "replay.json"})
	}
}

func TestMergeKeepsEachClassApartAndTheWorstLoss(t *testing.T) {
	with := func(loss Stake, violations ...Violation) func(*Crash, *Target) {
		return func(_ *Crash, target *Target) {
			target.ByFault = map[string]FaultVerdict{"kill": {States: 1}, "power": {States: 2}}
			target.WorstLoss, target.Exercised, target.Violations = &loss, map[string]int64{"rolls": 1, "batches": 0}, violations
		}
	}
	lost := Violation{Invariant: "durable", Signature: "durable/acknowledged-lost/power", Cause: "a:b", Faults: []string{"power"}, Replay: "replay.json"}
	merged, _ := merge(t, shard(t, 1, with(Stake{5, 1, 1})), shard(t, 2, with(Stake{1, 7, 1}, lost)), shard(t, 3, with(Stake{1, 1, 9})))
	got := merged.Stores[0]
	want := Target{
		ByFault:   map[string]FaultVerdict{"kill": {Held, 3}, "power": {Violated, 6}},
		WorstLoss: &Stake{5, 7, 9}, Exercised: map[string]int64{"rolls": 3, "batches": 0},
	}
	if diff := cmp.Diff(want, Target{ByFault: got.ByFault, WorstLoss: got.WorstLoss, Exercised: got.Exercised}); diff != "" {
		t.Error(diff)
	}
}

func TestMergeSums(t *testing.T) {
	merged, _ := merge(t, shard(t, 3), shard(t, 1), shard(t, 2))
	target := merged.Stores[0]
	if merged.Verdict() != Held || target.States != 60 || target.Seconds != 3 || target.Shard != "1/1" || len(target.Scenarios) != 3 ||
		!cmp.Equal(target.Hits, map[string]int64{"kill": 3, "power": 6}) || !cmp.Equal(target.Failpoints, map[string]int64{"roll": 6, "never": 0}) {
		t.Errorf("got %+v", merged)
	}
}

func TestMergeVerdicts(t *testing.T) {
	noKill := func(_ *Crash, target *Target) { target.Hits["kill"] = 0 }
	accepts := func(c *Crash, _ *Target) { c.Known = []string{"dense/hole"} }
	third := func(change func(*Crash, *Target)) []string {
		return []string{shard(t, 1), shard(t, 2), shard(t, 3, change)}
	}
	for name, c := range map[string]struct {
		dirs   []string
		want   Verdict
		reason string
	}{
		"missing":          {[]string{shard(t, 1), shard(t, 3)}, Undecided, "missing shard 2 of 3"},
		"very many":        {[]string{shard(t, 1, func(_ *Crash, target *Target) { target.Shard = "1/1000000000" })}, Undecided, "11 and 999999989 more"},
		"partial":          {third(func(c *Crash, _ *Target) { c.Partial = "interrupted" }), Undecided, "interrupted"},
		"never started":    {third(func(c *Crash, _ *Target) { c.Partial, c.Stores = "interrupted", nil }), Undecided, "missing shard 3"},
		"doubt":            {third(func(_ *Crash, target *Target) { target.Doubts = []string{"timed out"} }), Undecided, "timed out"},
		"idle":             {third(func(_ *Crash, target *Target) { target.States = 0 }), Undecided, "no crash state"},
		"fired elsewhere":  {third(noKill), Held, "60 states"},
		"fired nowhere":    {[]string{shard(t, 1, noKill), shard(t, 2, noKill), shard(t, 3, noKill)}, Undecided, "no kill fault"},
		"violated, alone":  {[]string{shard(t, 1, finds("dense/hole", 1))}, Violated, "dense"},
		"known everywhere": {[]string{shard(t, 1, accepts), shard(t, 2, accepts, finds("dense/hole", 1)), shard(t, 3, accepts)}, Held, "known"},
	} {
		merged, out := merge(t, c.dirs...)
		again, _ := merge(t, out)
		for _, got := range []Crash{merged, again} {
			if got.Verdict() != c.want || !strings.Contains(got.Stores[0].Reason, c.reason) || len(got.KnownUnseen) > 0 {
				t.Errorf("%s: got %s (%s), unseen %q; want %s (%s)", name, got.Verdict(), got.Stores[0].Reason, got.KnownUnseen, c.want, c.reason)
			}
		}
	}
}

func TestMergeInStepsKeepsTheSmallestExamples(t *testing.T) {
	_, most := merge(t, shard(t, 1, finds("dense/hole", 9), finds("dense/twice", 1)), shard(t, 3, finds("dense/hole", 5)))
	merged, out := merge(t, most, shard(t, 2, finds("dense/hole", 2)))
	var got []string
	for _, v := range merged.Stores[0].Violations {
		replay, err := os.ReadFile(filepath.Join(out, v.Replay))
		check(t, err)
		got = append(got, fmt.Sprintf("%s ×%d: %s", v.Signature, v.Occurrences, replay))
	}
	if diff := cmp.Diff([]string{"dense/hole ×6: of shard 2", "dense/twice ×2: of shard 1"}, got); diff != "" {
		t.Error(diff)
	}
	if target := merged.Stores[0]; len(target.Doubts) > 0 || target.States != 60 {
		t.Errorf("%d states, with doubts %q", target.States, target.Doubts)
	}
}

func TestMergeRefuses(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(secret, nil, 0o644))
	replay := func(name string) func(*Crash, *Target) {
		return func(_ *Crash, target *Target) { target.Violations = []Violation{{Replay: name}} }
	}
	for want, change := range map[string]func(*Crash, *Target){
		"seed":              func(_ *Crash, target *Target) { target.Seed++ },
		"only the first":    func(_ *Crash, target *Target) { target.Store = "b" },
		"disk":              func(_ *Crash, target *Target) { target.Disk = "posix" },
		"faults":            func(_ *Crash, target *Target) { target.Faults = []string{"kill"} },
		"workload":          func(_ *Crash, target *Target) { target.Workload = "other" },
		"store version":     func(_ *Crash, target *Target) { target.StoreVersion = "2" },
		`setting "flush"`:   func(_ *Crash, target *Target) { target.Settings = map[string]string{"flush": "async"} },
		`option "flush"`:    func(_ *Crash, target *Target) { target.Options = map[string]string{"flush": "async"} },
		"number of shards":  func(_ *Crash, target *Target) { target.Shard = "2/4" },
		"given twice":       func(_ *Crash, target *Target) { target.Shard = "1/3" },
		"form I/N":          func(_ *Crash, target *Target) { target.Shard = "4/3" },
		"overlap":           func(_ *Crash, target *Target) { target.Scenarios = []Series{{First: 0, Step: 5, Count: 3}} },
		"known findings":    func(c *Crash, _ *Target) { c.Known = []string{"dense/hole"} },
		"commitlab version": func(c *Crash, _ *Target) { c.Version = "2" },
		"newer than":        func(c *Crash, _ *Target) { c.Format++ },
		`"bench" file`:      func(c *Crash, _ *Target) { c.Kind = "bench" },
		"no such file":      replay("absent.json"),
		"escapes":           replay("../" + filepath.Base(filepath.Dir(secret)) + "/secret"),
		secret:              replay(secret),
		`"link"`:            replay("link"),
	} {
		second := shard(t, 2, change)
		check(t, os.Symlink(secret, filepath.Join(second, "link")))
		if _, err := Merge([]string{shard(t, 1), second}, t.TempDir()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	first := shard(t, 1)
	if _, err := Merge([]string{first}, first+"/."); err == nil {
		t.Error("a shard may be overwritten")
	}
}

func TestSeriesOverlap(t *testing.T) {
	var all []Series
	for n := range uint64(7 * 7 * 5) {
		all = append(all, Series{First: n % 7, Step: n / 7 % 7, Count: n / 49})
	}
	members := func(s Series) (bits uint64) {
		for i := range s.Count {
			bits |= 1 << (s.First + i*s.Step)
		}
		return bits
	}
	for _, a := range all {
		for _, b := range all {
			if want := members(a)&members(b) != 0; a.overlaps(b) != want {
				t.Fatalf("%v and %v: want %t", a, b, want)
			}
		}
	}
	if (Series{0, 2, math.MaxUint64}).overlaps(Series{1, 4, math.MaxUint64}) {
		t.Error("even and odd numbers overlap")
	}
}

func TestAMuteShardIsMissing(t *testing.T) {
	mute := func(_ *Crash, target *Target) {
		target.Promise, target.States, target.Doubts = "", 0, []string{"no hello"}
	}
	for want, dirs := range map[string][]string{
		"broke dense: gets its offsets wrong": {shard(t, 1, mute), shard(t, 2, finds("dense/hole", 1)), shard(t, 3)},
		"missing shard 2 of 3":                {shard(t, 1), shard(t, 2, mute), shard(t, 3)},
		"no hello":                            {shard(t, 1, mute), shard(t, 2, mute), shard(t, 3, mute)},
	} {
		if merged, _ := merge(t, dirs...); len(merged.Stores) != 1 || merged.Stores[0].Reason != want {
			t.Errorf("got %+v, want %q", merged.Stores, want)
		}
	}
}

func TestMergeKeepsTheExampleThatNeedsTheWeakestDisk(t *testing.T) {
	needs := func(disk string) func(*Crash, *Target) {
		return func(_ *Crash, target *Target) { target.Violations[0].Needs = disk }
	}
	merged, _ := merge(t, shard(t, 1, finds("dense/hole", 1), needs("posix")), shard(t, 2, finds("dense/hole", 9), needs("linux")))
	if v := merged.Stores[0].Violations[0]; v.Needs != "linux" {
		t.Errorf("got %+v", v)
	}
}

package crash

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/commitlab/faults/kernel"
	"example.com/commitlab/internal/crash/explore"
	"example.com/commitlab/internal/crash/repro"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/scratch"
	"example.com/commitlab/store"
)

var asyncFlush = map[string]map[string]string{driver.Refstore: {"flush": "async"}}

func wantVerdict(t *testing.T, result crashresult.Target, verdict crashresult.Verdict, reason string) {
	t.Helper()
	if result.Verdict != verdict || !strings.Contains(result.Reason, reason) {
		t.Errorf("got %s (%s), want %s (%s)", result.Verdict, result.Reason, verdict, reason)
		for _, v := range result.Violations {
			t.Log(v.Signature, v.Timeline)
		}
	}
}

func TestRefstoreHolds(t *testing.T) {
	for name, c := range map[string]struct {
		states int64
		disk   string
		faults []string
	}{
		"kills":   {40, "linux", []string{target.Kill}},
		"linux":   {300, "linux", []string{target.Power}},
		"posix":   {300, "posix", []string{target.Power}},
		"errors":  {300, "posix", []string{target.IO}},
		"damage":  {300, "linux", []string{target.Damage}},
		"on ext4": {4, target.DiskKernel, []string{target.Power}},
	} {
		for _, promise := range []store.Promise{store.Power, store.Kill} {
			t.Run(name+"/"+string(promise), func(t *testing.T) {
				if err := kernel.Check(DefaultFS); c.disk == target.DiskKernel && err != nil {
					t.Skip(err)
				}
				config := config(t, driver.Refstore, c.states, c.faults...)
				config.Disk, config.Promises = c.disk, []store.Promise{promise}
				result := runOne(t, config)
				wantVerdict(t, result, crashresult.Held, "no violation")
				if result.States != c.states {
					t.Errorf("checked %d states, want %d", result.States, c.states)
				}
			})
		}
	}
}

func TestKillsAloneCannotShowAMissingSync(t *testing.T) {
	c := config(t, driver.Refstore, 40, target.Kill)
	c.Options = asyncFlush
	wantVerdict(t, runOne(t, c), crashresult.Held, "")
}

func TestAStoreThatCannotRecoverBreaksOpens(t *testing.T) {
	c := config(t, "opens-once", 10_000, target.Kill)
	c.FirstOnly, c.Unshrunk = true, true
	result := runOne(t, c)
	wantVerdict(t, result, crashresult.Violated, "opens")
	if v := result.Violations[0]; v.Signature != "opens/cannot-recover-queue" || v.Needs != explore.NeedsNone {
		t.Errorf("got %s, which needs %s", v.Signature, v.Needs)
	}
}

func TestKnownViolationsPassAndOthersDoNot(t *testing.T) {
	c := config(t, "opens-once", 30, target.Kill)
	c.Known, c.Unshrunk = []string{"opens/cannot-recover-queue", "dense/hole"}, true
	result, err := Run(t.Context(), c)
	if err != nil || result.Verdict() != crashresult.Held || len(result.Stores[0].Violations) != 1 || strings.Join(result.KnownUnseen, " ") != "dense/hole" {
		t.Errorf("got %+v, %v", result, err)
	}
	c.Known = c.Known[1:]
	wantVerdict(t, runOne(t, c), crashresult.Violated, "opens")
}

func TestWhatCannotBeJudgedIsUndecided(t *testing.T) {
	for name, c := range map[string]struct{ store, fault, reason string }{
		"a hang":         {"hangs", target.Kill, "did not answer in time"},
		"a panic":        {"dies", target.Kill, "died"},
		"no ack":         {"refuses", target.Kill, "acknowledged no append"},
		"a moved folder": {"keeps-its-path", target.Power, "also fails on a copy"},
		"a tmpfs":        {"shuns-tmpfs", target.Power, "give --dir a folder on a disk"},
		"nothing fires":  {"modest", target.Damage, "no checksum coverage"},
	} {
		t.Run(name, func(t *testing.T) {
			config := config(t, c.store, 30, c.fault)
			if _, err := shunsTmpfs(nil, store.Config{Dir: scratch.Default()}); c.store == "shuns-tmpfs" && err == nil {
				t.Skip("the scratch folder is not on a tmpfs")
			}
			if c.store == "hangs" {
				config.OpTimeout, config.Jobs, config.Unshrunk = time.Second, 4, true
			}
			wantVerdict(t, runOne(t, config), crashresult.Undecided, c.reason)
		})
	}
}

func TestAMuteDriverEndsWithTheDuration(t *testing.T) {
	c := config(t, driver.Refstore, 0, target.Kill)
	c.Stores, c.Duration = []driver.Spec{{Name: "mute", Argv: []string{"sleep", "3600"}}}, 200*time.Millisecond
	wantVerdict(t, runOne(t, c), crashresult.Undecided, "before it said hello")
}

func TestAStoreThatNeverOpensCannotBeRun(t *testing.T) {
	if _, err := Run(t.Context(), config(t, "never-opens", 10, target.Kill)); err == nil || !strings.Contains(err.Error(), "no licence") {
		t.Errorf("got %v", err)
	}
}

func TestAnInterruptedCampaignIsPartialAndTidy(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := config(t, driver.Refstore, 1<<40, target.Kill)
	c.Dir = t.TempDir()
	c.Progress = func(p Progress) {
		if p.States > 0 {
			cancel()
		}
	}
	result, err := Run(ctx, c)
	if err != nil || result.Partial == "" || result.Verdict() != crashresult.Undecided || result.Stores[0].States == 0 {
		t.Errorf("got %+v, %v", result, err)
	}
	if left, _ := os.ReadDir(c.Dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestShardsShareNoScenario(t *testing.T) {
	c := config(t, driver.Refstore, 1, target.Kill)
	seeds := map[uint64]bool{}
	for c.Shard, c.Shards = 1, 3; c.Shard <= c.Shards; c.Shard++ {
		s := newSearch(c, &target.Target{}, "")
		for range 50 {
			seeds[s.quick.nextSeed(c.Seed)] = true
			seeds[s.slow.nextSeed(c.Seed)] = true
		}
	}
	if len(seeds) != 300 {
		t.Errorf("300 scenarios have %d seeds", len(seeds))
	}
}

// scripted is a store that says hello, and answers other requests as the shell's cases say.
func scripted(cases string) []driver.Spec {
	return []driver.Spec{{Name: "script", Argv: []string{"/bin/sh", "-c", `while read -r l <&3; do case $l in
		*'"op":"hello"'*) echo '{"protocol":1,"name":"script","promises":{"power":{}}}' >&4;;
		` + cases + ` esac; done`}}}
}

func TestAHangOutlastsAShortDuration(t *testing.T) {
	c := config(t, driver.Refstore, 0, target.Kill)
	c.Stores, c.Duration = scripted(`*) sleep 3600;;`), time.Second
	wantVerdict(t, runOne(t, c), crashresult.Undecided, "did not answer in time")
}

func TestAViolationAtTheFirstOpenIsSavedAndReplayed(t *testing.T) {
	c := config(t, "haunted", 10, target.Kill)
	c.FirstOnly = true
	result := runOne(t, c)
	if len(result.Violations) == 0 {
		t.Fatal(result.Reason)
	}
	saved, err := repro.Read(filepath.Join(c.Out, result.Violations[0].Replay))
	if err != nil || !saved.Repeats {
		t.Fatalf("got %+v, %v", saved, err)
	}
	known := repro.Config{Store: c.Stores[0], Rerun: true, Known: []string{saved.Violation.Signature}, OpTimeout: c.OpTimeout}
	if outcome, err := saved.Replay(t.Context(), known); err != nil || outcome.Verdict != crashresult.Undecided {
		t.Errorf("with every run ended by a known violation, got %+v, %v", outcome, err)
	}
}

// The mix has paths that no class has alone, such as a kill at a system call, and a
// power cut in the recovery from a kill.
func TestRefstoreHoldsUnderTheDefaultMixOfFaults(t *testing.T) {
	states := int64(1500)
	if testing.Short() {
		states = 300
	}
	result := runOne(t, config(t, driver.Refstore, states, target.DefaultClasses()...))
	wantVerdict(t, result, crashresult.Held, "no violation")
	for _, class := range target.DefaultClasses() {
		if result.Hits[class] == 0 {
			t.Errorf("no %s fault fired: %v", class, result.Hits)
		}
	}
	if result.Exercised[rolls] == 0 || result.Exercised[batches] == 0 {
		t.Errorf("it exercised %v", result.Exercised)
	}
}

func TestAStoreWithAPidFileIsCrashedForReal(t *testing.T) {
	c := config(t, "pid-file", 200, target.Power)
	result := runOne(t, c)
	wantVerdict(t, result, crashresult.Held, "no violation")
	if !strings.Contains(strings.Join(result.Notes, " "), "each crash was given a new one") {
		t.Errorf("the notes are %q", result.Notes)
	}
}

func TestAStoreThatOpensAndTakesNothingBreaksLive(t *testing.T) {
	c := config(t, "sulks", 10_000, target.Kill)
	c.FirstOnly = true
	result := runOne(t, c)
	wantVerdict(t, result, crashresult.Violated, "live")
	v := result.Violations[0]
	saved, err := repro.Read(filepath.Join(c.Out, v.Replay))
	if err != nil || v.Signature != "live/refused-an-append-read-only" {
		t.Fatalf("got %s, %v", v.Signature, err)
	}
	outcome, err := saved.Replay(t.Context(), repro.Config{Store: c.Stores[0], OpTimeout: c.OpTimeout})
	if err != nil || outcome.Verdict != crashresult.Violated {
		t.Errorf("its replay gave %+v, %v", outcome, err)
	}
}

func TestAHangIsSavedAndStaysUndecided(t *testing.T) {
	c := config(t, "hangs", 30, target.Kill)
	c.OpTimeout, c.Unshrunk = time.Second, true
	result := runOne(t, c)
	if result.Hang == nil || len(result.Hang.Timeline) == 0 || len(result.Violations) > 0 {
		t.Fatalf("got %+v", result)
	}
	saved, err := repro.Read(filepath.Join(c.Out, result.Hang.Replay))
	if err != nil {
		t.Fatal(err)
	}
	outcome, err := saved.Replay(t.Context(), repro.Config{Store: c.Stores[0], OpTimeout: c.OpTimeout})
	if err != nil || outcome.Verdict != crashresult.Undecided || !strings.Contains(outcome.Notes[0], "did not answer in time") {
		t.Errorf("its replay gave %+v, %v", outcome, err)
	}
}

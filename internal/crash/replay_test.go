package crash

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/kernel"
	"example.com/commitlab/internal/crash/repro"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
)

func TestABrokenPromiseIsFoundShrunkAndReplayed(t *testing.T) {
	c := config(t, driver.Refstore, 100_000, target.Power)
	c.Options, c.FirstOnly, c.Jobs = asyncFlush, true, 1
	// A message that races with the flusher takes more operations, so the search goes on past one.
	c.Known = []string{"seen-stays/read-lost", "written-during-sync:commitlog/N:acknowledged"}
	result := runOne(t, c)
	at := slices.IndexFunc(result.Violations, func(v crashresult.Violation) bool { return v.Cause == "never-synced:commitlog/N:acknowledged" })
	if at < 0 || result.Violations[at].Signature != "durable/acknowledged-lost/power" {
		t.Fatalf("got %s: %+v", result.Reason, result.Violations)
	}
	v := result.Violations[at]
	cut := v.Timeline[slices.IndexFunc(v.Timeline, func(h crashresult.Event) bool { return h.Kind == crashresult.EventPowerCut })]
	// A lost name or length takes the later ones with it, so only pages are counted.
	pages := slices.DeleteFunc(slices.Clone(cut.Losses), func(l crashresult.Loss) bool { return !strings.HasSuffix(l.Kind, "-page") })
	if v.Operations > 3 || v.Needs != "linux" || !v.SeenOnRealDisks || len(cut.Losses) == 0 || len(pages) > 1 {
		t.Errorf("%d operations, needs %s, losses %v", v.Operations, v.Needs, cut.Losses)
	}
	saved, err := repro.Read(filepath.Join(c.Out, v.Replay))
	if err != nil {
		t.Fatal(err)
	}

	replay := func(c repro.Config) repro.Outcome {
		t.Helper()
		c.Store, c.OpTimeout = spec(t, driver.Refstore), DefaultOpTimeout
		outcome, err := saved.Replay(t.Context(), c)
		if err != nil {
			t.Fatal(err)
		}
		return outcome
	}
	for range 20 {
		if o := replay(repro.Config{}); o.Verdict != crashresult.Violated || o.Violations[0].Message != v.Message {
			t.Fatalf("the saved state gave %+v", o)
		}
	}
	if o := replay(repro.Config{Rerun: true}); o.Verdict != crashresult.Violated {
		t.Errorf("the operations, on the same store, gave %+v", o)
	}
	fixed := repro.Config{Rerun: true, Options: map[string]string{"flush": "sync"}}
	for repeats, want := range map[bool]crashresult.Verdict{true: crashresult.Held, false: crashresult.Undecided} {
		if saved.Repeats = repeats; replay(fixed).Verdict != want {
			t.Errorf("after a fix, with repeats %v, want %s", repeats, want)
		}
	}

	kept := filepath.Join(t.TempDir(), "kept")
	if err := saved.Keep(kept); err != nil {
		t.Fatal(err)
	}
	if folder, err := disk.ReadFolder(kept); err != nil || folder.Hash() != saved.Folder.Hash() {
		t.Errorf("the kept folder differs from the saved one (%v)", err)
	}
	if err := saved.Keep(kept); err == nil {
		t.Error("Keep wrote into a folder that was not empty")
	}
}

func TestARealFileSystemShowsAFindingOnlyWhileTheBugIsThere(t *testing.T) {
	if err := kernel.Check(DefaultFS); err != nil || testing.Short() {
		t.Skip("too slow for -short, or no real disk: ", err)
	}
	saved, err := repro.Read("../tests/released/testdata/format-1/crash/refstore-power-durable-acknowledged-lost-power.replay.json")
	if err != nil {
		t.Fatal(err)
	}
	c := repro.Config{Store: spec(t, driver.Refstore), FileSystem: DefaultFS, OpTimeout: DefaultOpTimeout}
	outcome, err := saved.Replay(t.Context(), c)
	if err != nil || outcome.Verdict != crashresult.Violated || outcome.Violations[0].Needs != target.DiskKernel {
		t.Errorf("with the bug, got %+v, %v", outcome, err)
	}
	c.Options, c.KernelCuts = map[string]string{"flush": "sync"}, 6
	outcome, err = saved.Replay(t.Context(), c)
	if err != nil || outcome.Verdict != crashresult.Undecided || !strings.Contains(outcome.Notes[0], "did not show it in 6 cuts") {
		t.Errorf("without it, got %+v, %v", outcome, err)
	}
}

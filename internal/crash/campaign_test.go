package crash

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/kernel"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store"
)

var asyncFlush = map[string]map[string]string{driver.Refstore: {"flush": "async"}}

func wantVerdict(t *testing.T, row crashresult.Target, verdict crashresult.Verdict, reason string) {
	t.Helper()
	if row.Verdict != verdict || !strings.Contains(row.Reason, reason) {
		t.Errorf("got %s (%s), want %s (%s)", row.Verdict, row.Reason, verdict, reason)
		for _, v := range row.Violations {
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
		"kills":   {40, "linux", []string{FaultKill}},
		"linux":   {300, "linux", []string{FaultPower}},
		"posix":   {300, "posix", []string{FaultPower}},
		"errors":  {300, "posix", []string{FaultIO}},
		"damage":  {300, "linux", []string{FaultDamage}},
		"on ext4": {4, DiskKernel, []string{FaultPower}},
	} {
		for _, promise := range []store.Promise{store.Power, store.Kill} {
			t.Run(name+"/"+string(promise), func(t *testing.T) {
				if err := kernel.Check(DefaultFS); c.disk == DiskKernel && err != nil {
					t.Skip(err)
				}
				config := config(t, driver.Refstore, c.states, c.faults...)
				config.Disk, config.Promises = c.disk, []store.Promise{promise}
				row := runOne(t, config)
				wantVerdict(t, row, crashresult.Held, "no violation")
				if row.States != c.states {
					t.Errorf("checked %d states, want %d", row.States, c.states)
				}
			})
		}
	}
}

func TestKillsAloneCannotShowAMissingSync(t *testing.T) {
	c := config(t, driver.Refstore, 40, FaultKill)
	c.Options = asyncFlush
	wantVerdict(t, runOne(t, c), crashresult.Held, "")
}

// afterAKill runs a session on a folder whose store was killed with one message in it.
func afterAKill(t *testing.T, w *worker, next scenario.Session) *failure {
	t.Helper()
	s := scenario.Scenario{Topics: []store.Topic{{Name: "t", Queues: 1}}, LogFileBytes: 4096, QueueFileEntries: 4}
	write := scenario.Step{Op: scenario.Write, Producers: [][]scenario.Append{{{ID: 1, Count: 1, Size: 50}}}}
	found, err := w.check(t.Context(), &s, trial{
		folder: &disk.Folder{}, sessions: []scenario.Session{{Steps: []scenario.Step{write}, End: scenario.Kill}, next},
	})
	if found == nil || err != nil {
		t.Fatalf("got the violation %v and the error %v", found, err)
	}
	return found
}

func workerFor(t *testing.T, name, fault string) *worker {
	t.Helper()
	rows, err := plan(t.Context(), config(t, name, 1, fault), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w, err := newWorker(rows[0].subject, newTally(rows[0].subject, 1), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.close() })
	return w
}

func TestALossToAnErrorInRecoveryIsConfirmed(t *testing.T) {
	w := workerFor(t, "gives-up", FaultIO)
	found := afterAKill(t, w, scenario.Session{Error: &scenario.IOError{Call: scenario.FailedWrite, Count: 1, InOpen: true}})
	if confirmed, err := w.confirm(t.Context(), found); !confirmed || err != nil {
		t.Errorf("%s was not confirmed: %v", found.Signature, err)
	}
}

func TestAKillThatComesWithARefusalIsNotBlamedOnOthers(t *testing.T) {
	w := workerFor(t, "opens-once", FaultKill)
	for i := range 100 {
		afterAKill(t, w, scenario.Session{Kill: &scenario.Trigger{Opening: 0.5 + float64(i)/50}, End: scenario.Kill})
	}
}

func TestAStoreThatCannotRecoverBreaksOpens(t *testing.T) {
	c := config(t, "opens-once", 10_000, FaultKill)
	c.FirstOnly, c.Unshrunk = true, true
	row := runOne(t, c)
	wantVerdict(t, row, crashresult.Violated, "opens")
	if v := row.Violations[0]; v.Signature != "opens/cannot-recover-queue" || v.Needs != needsNone {
		t.Errorf("got %s, which needs %s", v.Signature, v.Needs)
	}
}

func TestKnownViolationsPassAndOthersDoNot(t *testing.T) {
	c := config(t, "opens-once", 30, FaultKill)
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
		"a hang":        {"hangs", FaultKill, "did not answer in time"},
		"a panic":       {"dies", FaultKill, "died"},
		"no ack":        {"refuses", FaultKill, "acknowledged no append"},
		"refusals":      {"sulks", FaultKill, "no fault to explain it: read-only"},
		"nothing fires": {"modest", FaultDamage, "no checksum coverage"},
	} {
		t.Run(name, func(t *testing.T) {
			config := config(t, c.store, 30, c.fault)
			if c.store == "hangs" {
				config.OpTimeout, config.Jobs = time.Second, 4
			}
			wantVerdict(t, runOne(t, config), crashresult.Undecided, c.reason)
		})
	}
}

func TestAMuteDriverEndsWithTheDuration(t *testing.T) {
	c := config(t, driver.Refstore, 0, FaultKill)
	c.Stores, c.Duration = []driver.Spec{{Name: "mute", Argv: []string{"sleep", "3600"}}}, 200*time.Millisecond
	wantVerdict(t, runOne(t, c), crashresult.Undecided, "before it said hello")
}

func TestAStoreThatNeverOpensCannotBeRun(t *testing.T) {
	if _, err := Run(t.Context(), config(t, "never-opens", 10, FaultKill)); err == nil || !strings.Contains(err.Error(), "no licence") {
		t.Errorf("got %v", err)
	}
}

func TestAnInterruptedCampaignIsPartialAndTidy(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := config(t, driver.Refstore, 1<<40, FaultKill)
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
	c := config(t, driver.Refstore, 1, FaultKill)
	seeds := map[uint64]bool{}
	for c.Shard, c.Shards = 1, 3; c.Shard <= c.Shards; c.Shard++ {
		r := newRow(c, &subject{}, "")
		for i := range 100 {
			seeds[r.nextSeed(i%2 == 0)] = true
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
	c := config(t, driver.Refstore, 0, FaultKill)
	c.Stores, c.Duration = scripted(`*) sleep 3600;;`), time.Second
	wantVerdict(t, runOne(t, c), crashresult.Undecided, "did not answer in time")
}

func TestACallInFlightOutlastsTheSearch(t *testing.T) {
	searching, stop := context.WithCancelCause(t.Context())
	w := &worker{calls: t.Context()}
	call := func(ctx context.Context) error { stop(errFinished); return ctx.Err() }
	if first, second := w.call(searching, call), w.call(searching, call); first != nil || !errors.Is(second, errFinished) {
		t.Errorf("the call in flight gave %v, and the next %v", first, second)
	}
}

func TestAViolationAtTheFirstOpenIsSavedAndReplayed(t *testing.T) {
	c := config(t, "haunted", 10, FaultKill)
	c.FirstOnly = true
	row := runOne(t, c)
	if len(row.Violations) == 0 {
		t.Fatal(row.Reason)
	}
	saved, err := ReadReplay(filepath.Join(c.Out, row.Violations[0].Replay))
	if err != nil || !saved.Repeats {
		t.Fatalf("got %+v, %v", saved, err)
	}
	known := ReplayConfig{Store: c.Stores[0], Rerun: true, Known: []string{saved.Violation.Signature}, OpTimeout: c.OpTimeout}
	if outcome, err := saved.Run(t.Context(), known); err != nil || outcome.Verdict != crashresult.Undecided {
		t.Errorf("with every run ended by a known violation, got %+v, %v", outcome, err)
	}
}

// checkScript opens an empty folder of one queue. The store's scan writes zeros,
// of which every 24 are a message that was never sent, and its abandon hangs.
func checkScript(t *testing.T, scanBytes string) (*failure, error) {
	t.Helper()
	s := &subject{promise: store.Power, opTimeout: 2 * time.Second, spec: scripted(`*'"op":"open"'*) echo {} >&4;;
		*'"op":"scan"'*) out=${l#*'"out":"'}; head -c ` + scanBytes + ` /dev/zero >"${out%%'"'*}"; echo '{"queues":[{"max":1}]}' >&4;;`)[0]}
	w, err := newWorker(s, newTally(s, 1), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer w.retire()
	return w.check(t.Context(), &scenario.Scenario{Topics: []store.Topic{{Name: "t", Queues: 1}}}, trial{folder: &disk.Folder{}})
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

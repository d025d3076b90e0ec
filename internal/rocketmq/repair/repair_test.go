package repair_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/internal/rocketmq/repair"
	"example.com/commitlab/internal/rocketmq/verify"
	"example.com/commitlab/property/replay"
)

func file(dir, stream string, start int64) string {
	return filepath.Join(dir, stream, fmt.Sprintf("%020d", start))
}

func apply(tb testing.TB, dir, undo string, options repair.Options) (*repair.Plan, error) {
	return repair.Apply(tb.Context(), dir, undo, options, func(*repair.Plan) {})
}

func queuesOf(tb testing.TB, dir string) []verify.Queue {
	report, err := verify.Run(tb.Context(), dir, verify.Options{})
	fixture.Must(tb, err)
	return slices.DeleteFunc(report.Queues, func(q verify.Queue) bool { return q.Max == 0 })
}

// mend repairs a store, which must then agree with its log and have these queues.
func mend(tb testing.TB, label, dir, undo string, queues []verify.Queue) {
	tb.Helper()
	left, err := apply(tb, dir, undo, repair.Options{})
	if err != nil || len(left.Steps)+len(left.Blockers)+len(left.Unmended) > 0 {
		tb.Fatalf("%s: %v, with this left:\n%v", label, err, left)
	}
	if mismatches, err := replay.Compare(dir, nil); err != nil || mismatches != nil {
		tb.Fatalf("%s: after the repair: %v %v", label, mismatches, err)
	}
	if diff := cmp.Diff(queues, queuesOf(tb, dir)); diff != "" {
		tb.Fatalf("%s: the queues' ranges changed:\n%s", label, diff)
	}
}

func wantUnchanged(tb testing.TB, label, dir string, before map[string]string) {
	tb.Helper()
	if diff := cmp.Diff(before, fixture.Fingerprint(tb, dir)); diff != "" {
		tb.Fatalf("%s: the store differs:\n%s", label, diff)
	}
}

func restore(tb testing.TB, label, dir, undo string, before map[string]string) {
	tb.Helper()
	if _, err := repair.Restore(tb.Context(), dir, undo); err != nil {
		tb.Fatalf("%s: %v", label, err)
	}
	wantUnchanged(tb, label+", undone", dir, before)
}

func TestEachHarmIsMendedAndUndoneOrRefused(t *testing.T) {
	t.Parallel()
	queues := map[bool][]verify.Queue{false: queuesOf(t, fixture.Mixed(t, 0)), true: queuesOf(t, fixture.Mixed(t, 2))}
	for c := range fixture.MixedCases(t) {
		before, undo := fixture.Fingerprint(t, c.Dir), filepath.Join(t.TempDir(), "new", "undo")
		plan, err := repair.Make(t.Context(), c.Dir, repair.Options{})
		fixture.Must(t, err)
		wantUnchanged(t, c.Label+", planned", c.Dir, before)
		if c.Mendable {
			mend(t, c.Label, c.Dir, undo, queues[strings.Contains(c.Label, "mixed-2")])
			restore(t, c.Label, c.Dir, undo, before)
		} else {
			left, err := apply(t, c.Dir, undo, repair.Options{})
			if err != nil || len(plan.Blockers) == 0 || len(left.Blockers) == 0 || len(left.Blockers[0].Damaged)+len(left.Blockers[len(left.Blockers)-1].Damaged) == 0 {
				t.Errorf("%s: want a stop that names messages, got %v\n%v", c.Label, err, left)
			}
			wantUnchanged(t, c.Label, c.Dir, before)
		}
	}
}

func TestGoldenFoldersNeedNoRepair(t *testing.T) {
	for _, name := range fixture.Goldens(t) {
		dir, _ := fixture.Golden(t, name)
		if plan, err := repair.Make(t.Context(), dir, repair.Options{}); err != nil || len(plan.Steps)+len(plan.Blockers)+len(plan.Unmended) > 0 {
			t.Errorf("%s: %v\n%v", name, err, plan)
		}
	}
}

func TestRocketMQServesEverythingAfterRepair(t *testing.T) {
	serve := fixture.RocketMQ(t)
	var cases []fixture.Case
	for c := range fixture.GoldenCases(t) {
		if c.Mendable {
			cases = append(cases, c)
		}
	}
	for _, name := range fixture.Goldens(t) {
		c := fixture.Case{Label: name + " without any queue"}
		c.Dir, c.Expected = fixture.Golden(t, name)
		fixture.Must(t, errors.Join(os.RemoveAll(filepath.Join(c.Dir, "consumequeue")), os.RemoveAll(filepath.Join(c.Dir, "batchconsumequeue"))))
		cases = append(cases, c)
	}
	var dirs []string
	for _, c := range cases {
		if left, err := apply(t, c.Dir, t.TempDir(), repair.Options{Facts: verify.Facts{Lost: c.Lost}}); err != nil || len(left.Steps)+len(left.Blockers) > 0 {
			t.Fatalf("%s: %v\n%v", c.Label, err, left)
		}
		dirs = append(dirs, c.Dir)
	}
	for i, served := range serve(dirs) {
		want := slices.DeleteFunc(fixture.Lines(t, cases[i].Expected), func(line fixture.Line) bool {
			return cases[i].Name == "" && line.Count == 0 && line.Min == line.Max // deleted, with no record left
		})
		if diff := cmp.Diff(fixture.Served{Lines: want}, served); diff != "" {
			t.Errorf("%s:\n%.1500s", cases[i].Label, diff)
		}
	}
}

// expiredHarms damage the two queues of a Mixed store whose max offset is in their files alone.
var expiredHarms = map[string]func(tb testing.TB, dir string){
	"hole": func(tb testing.TB, dir string) {
		fixture.Patch(tb, file(dir, "consumequeue/retired/0", 200), 0, make([]byte, 40))
		fixture.Patch(tb, file(dir, "batchconsumequeue/retired-batch/0", 460), 46, make([]byte, 46))
	},
	"shortened": func(tb testing.TB, dir string) {
		fixture.Must(tb, os.Truncate(file(dir, "consumequeue/retired/0", 200), 70))
		fixture.Must(tb, os.Truncate(file(dir, "batchconsumequeue/retired-batch/0", 460), 150))
	},
	"stale": func(tb testing.TB, dir string) {
		fixture.Patch(tb, file(dir, "consumequeue/retired/0", 200), 60, fixture.Peek(tb, file(dir, "consumequeue/orders/0", 800), 0, 40))
		fixture.Patch(tb, file(dir, "batchconsumequeue/retired-batch/0", 460), 138, fixture.Peek(tb, file(dir, "batchconsumequeue/metrics/0", 1840), 0, 46))
	},
}

func TestExpiredQueuesKeepTheirMaxOffset(t *testing.T) {
	for name, harm := range expiredHarms {
		dir, undo := fixture.Mixed(t, 2), t.TempDir()
		queues := queuesOf(t, dir)
		harm(t, dir)
		before := fixture.Fingerprint(t, dir)
		mend(t, name, dir, undo, queues)
		if cmp.Equal(before, fixture.Fingerprint(t, dir)) {
			t.Errorf("%s: nothing was repaired", name)
		}
		restore(t, name, dir, undo, before)
	}
}

func TestTopicLimitsTheRepair(t *testing.T) {
	dir, undo := fixture.Mixed(t, 0), t.TempDir()
	queues := queuesOf(t, dir)
	fixture.Must(t, errors.Join(os.RemoveAll(filepath.Join(dir, "consumequeue")), os.RemoveAll(filepath.Join(dir, "batchconsumequeue"))))
	before := fixture.Fingerprint(t, dir)
	left, err := apply(t, dir, undo, repair.Options{Topic: "orders"})
	topics, _ := filepath.Glob(filepath.Join(dir, "*consumequeue", "*"))
	if err != nil || len(left.Unmended) == 0 || len(topics) != 1 {
		t.Fatalf("%v, with the topics %v and this left:\n%v", err, topics, left)
	}
	if _, err := apply(t, dir, undo, repair.Options{Topic: "oders"}); err == nil {
		t.Error("a misspelt topic passed")
	}
	mend(t, "the rest", dir, undo, queues)
	info, err := os.Stat(file(dir, "batchconsumequeue/metrics/0", 0))
	if err != nil || info.Size() != 13_800_000 || info.Sys().(*syscall.Stat_t).Blocks*512 > info.Size()/4 {
		t.Errorf("want a sparse file of the default size, got %+v, %v", info, err)
	}
	restore(t, "two runs", dir, undo, before)
}

func TestOddStraysAreRestored(t *testing.T) {
	dir, undo := fixture.Mixed(t, 0), t.TempDir()
	queues := queuesOf(t, dir)
	fixture.Must(t, os.RemoveAll(filepath.Join(dir, "consumequeue/hosts/0")))
	fixture.Put(t, filepath.Join(dir, "consumequeue/hosts/0"), "a file where a queue belongs")
	fixture.Put(t, filepath.Join(dir, "batchconsumequeue/orders/0/x"), "in the wrong tree")
	fixture.Put(t, filepath.Join(dir, "commitlog/copy of: 100% \x1b"), "x")
	fixture.Must(t, os.Symlink("nowhere", filepath.Join(dir, "commitlog/link")))
	before := fixture.Fingerprint(t, dir)
	mend(t, "strays", dir, undo, queues)
	restore(t, "strays", dir, undo, before)
	restore(t, "strays again", dir, undo, before)
}

func TestRenamedLogFileIsNotMovedAside(t *testing.T) {
	for _, start := range []int64{0, 5 * fixture.LogFileSize} {
		dir := fixture.Mixed(t, 0)
		fixture.Must(t, os.Rename(file(dir, "commitlog", start), file(dir, "commitlog", start)+".bak"))
		fixture.Must(t, errors.Join(os.RemoveAll(filepath.Join(dir, "consumequeue")), os.RemoveAll(filepath.Join(dir, "batchconsumequeue"))))
		if plan, err := repair.Make(t.Context(), dir, repair.Options{}); err != nil || len(plan.Blockers) == 0 {
			t.Errorf("file %d: %v\n%v", start, err, plan)
		}
	}
}

func TestUndoFolderIsGuarded(t *testing.T) {
	dir, undo, foreign := fixture.Mixed(t, 0), t.TempDir(), t.TempDir()
	wantError := func(part string, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %q in it", err, part)
		}
	}
	fixture.Flip(t, file(dir, "consumequeue/orders/0", 0), 19, 1)
	fixture.Put(t, filepath.Join(foreign, "notes"), "")
	_, err := apply(t, dir, foreign, repair.Options{})
	wantError("must be new", err)
	_, err = apply(t, dir, filepath.Join(dir, "undo"), repair.Options{})
	wantError("must lie outside", err)

	_, err = apply(t, dir, undo, repair.Options{})
	fixture.Must(t, err)
	repaired := fixture.Fingerprint(t, dir)
	_, err = repair.Restore(t.Context(), fixture.Mixed(t, 0), undo)
	wantError("from a repair of", err)
	fixture.Flip(t, filepath.Join(undo, "run-000001", "0"), 0, 1)
	_, err = repair.Restore(t.Context(), dir, undo)
	wantError("has changed", err)
	wantUnchanged(t, "a damaged copy", dir, repaired)
}

func TestUndoIsRefusedOnceTheLogHasGrown(t *testing.T) {
	dir, undo := t.TempDir(), t.TempDir()
	w := fixture.NewWriter(t, dir, 1024, 10)
	w.Append(fixture.Message{Topic: "T"})
	w.Close()
	fixture.Flip(t, file(dir, "consumequeue/T/0", 0), 19, 1)
	mend(t, "one entry", dir, undo, []verify.Queue{{Topic: "T", Max: 1}})
	w.Append(fixture.Message{Topic: "T"})
	w.Close()
	if _, err := repair.Restore(t.Context(), dir, undo); err == nil || !strings.Contains(err.Error(), "has grown") {
		t.Errorf("got %v", err)
	}
}

func TestRootLeavesNewFilesToTheStoresOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	dir := fixture.Mixed(t, 0)
	queues := queuesOf(t, dir)
	fixture.Must(t, errors.Join(os.RemoveAll(filepath.Join(dir, "consumequeue/hosts")), os.Chown(dir, 1234, 5678)))
	mend(t, "hosts", dir, t.TempDir(), queues)
	for _, path := range []string{filepath.Join(dir, "consumequeue/hosts"), file(dir, "consumequeue/hosts/0", 0)} {
		if info, err := os.Stat(path); err != nil || info.Sys().(*syscall.Stat_t).Uid != 1234 {
			t.Errorf("%s: %+v, %v", path, info, err)
		}
	}
}

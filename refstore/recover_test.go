package refstore_test

import (
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore"
)

// exercise takes a store through every step that changes a file, and keeps count
// of what it has acknowledged.
func exercise(t *testing.T, dir string, steps *iohook.Steps, acknowledged *int64) {
	s := open(t, dir, tiny())
	grow := func(to int64) {
		for ; *acknowledged < to; *acknowledged++ {
			fill(t, s, "orders", 0, *acknowledged, *acknowledged+1)
		}
		must(t, steps.Prepare())
		must(t, steps.Dispatch())
	}
	grow(20)
	must(t, steps.Checkpoint())
	grow(40)
	s.Abandon()
	s = open(t, dir, tiny())
	grow(45)
	must(t, s.Sync())
	must(t, s.Expire(math.MaxInt64))
	must(t, s.Close())
}

func TestKillAtEveryFailpoint(t *testing.T) {
	dir := t.TempDir()
	var acknowledged int64
	hits := map[iohook.Point]int{}
	steps := stepped(t, dir, iohook.Hooks{Reach: func(point iohook.Point) {
		hits[point]++
		if hits[point] > 3 && hits[point]%9 != 0 {
			return
		}
		s := open(t, copyFolder(t, dir), tiny())
		defer s.Abandon()
		low, end, err := readAll(t, s, "orders", 0)
		if err != nil || end < acknowledged || end > acknowledged+1 || low > 0 && hits[iohook.RecoverBegun] < 2 {
			t.Fatalf("a kill at %s after %d appends left [%d, %d), %v", point, acknowledged, low, end, err)
		}
		fill(t, s, "orders", 0, end, end+1)
	}})
	exercise(t, dir, steps, &acknowledged)
	for _, point := range iohook.Points() {
		if hits[point] == 0 {
			t.Errorf("%s was never reached", point)
		}
	}
}

func TestSteppedRunsRepeatExactly(t *testing.T) {
	trace := func() (calls []iohook.Call) {
		dir := t.TempDir()
		steps := stepped(t, dir, iohook.Hooks{Perform: func(call iohook.Call, do func(iohook.Call) error) error {
			calls = append(calls, iohook.Call{Op: call.Op, Path: strings.TrimPrefix(call.Path, dir), Offset: call.Offset, Length: call.Length})
			return do(call)
		}})
		exercise(t, dir, steps, new(int64))
		return calls
	}
	if first, second := trace(), trace(); len(first) == 0 || !slices.Equal(first, second) {
		t.Errorf("the calls differ:\n%v\n%v", first, second)
	}
}

// checkpointed returns a store with messages up to end, checkpointed up to mark.
func checkpointed(t *testing.T, mark, end int64) (string, *refstore.Store) {
	dir := t.TempDir()
	steps := stepped(t, dir, iohook.Hooks{})
	s := open(t, dir, tiny())
	fill(t, s, "orders", 0, 0, mark)
	must(t, steps.Dispatch())
	must(t, steps.Checkpoint())
	fill(t, s, "orders", 0, mark, end)
	return dir, s
}

// killed leaves ten checkpointed messages, and ten more that were never synced.
func killed(t *testing.T) string {
	dir, s := checkpointed(t, 10, 20)
	must(t, s.CatchUp())
	s.Abandon()
	return dir
}

func TestRecordsBehindAHoleNeverReturn(t *testing.T) {
	dir := killed(t)
	edit(t, logFile(dir, 0), func(log []byte) { clear(log[12*recordSize:][:recordSize]) })
	s := open(t, dir, tiny())
	wantQueue(t, s, "orders", 0, 0, 12)
	if _, err := os.Stat(queueFile(dir, 2)); err == nil || slices.Max(readFile(t, queueFile(dir, 1))[4*20:]) != 0 {
		t.Error("entries past the end are still there")
	}
	fill(t, s, "orders", 0, 12, 13) // closes the hole exactly
	s.Abandon()
	wantQueue(t, open(t, dir, tiny()), "orders", 0, 0, 13)
}

func TestTornPropertiesEndTheLog(t *testing.T) {
	dir := killed(t)
	edit(t, logFile(dir, 0), func(log []byte) { clear(log[20*recordSize-25:]) })
	wantQueue(t, open(t, dir, tiny()), "orders", 0, 0, 19)
}

func TestTornEntriesAreWrittenAgain(t *testing.T) {
	dir := killed(t)
	want := hashFiles(t, dir, "consumequeue/*/*/*")
	edit(t, queueFile(dir, 1), func(entries []byte) { clear(entries[2*20+12 : 5*20+8]) })
	must(t, os.Truncate(queueFile(dir, 2), 0))
	wantQueue(t, open(t, dir, tiny()), "orders", 0, 0, 20)
	if !maps.Equal(hashFiles(t, dir, "consumequeue/*/*/*"), want) {
		t.Error("the queue files differ from the dispatcher's")
	}
}

func TestEmptyLastFilesAreHarmless(t *testing.T) {
	dir := killed(t)
	must(t, os.WriteFile(logFile(dir, 1), nil, 0o644))
	must(t, os.WriteFile(queueFile(dir, 3), make([]byte, 8*20), 0o644))
	s := open(t, dir, tiny())
	fill(t, s, "orders", 0, 20, 50)
	wantQueue(t, s, "orders", 0, 0, 50)
}

func TestRecoveryRewritesOnlyTheUnsyncedTail(t *testing.T) {
	dir := killed(t)
	lowest := map[string]int64{}
	stepped(t, dir, iohook.Hooks{Perform: func(call iohook.Call, do func(iohook.Call) error) error {
		if old, seen := lowest[call.Path]; call.Op == iohook.Write && strings.Contains(call.Path, "00000") && (!seen || call.Offset < old) {
			lowest[call.Path] = call.Offset
		}
		return do(call)
	}})
	open(t, dir, tiny())
	want := map[string]int64{logFile(dir, 0): int64(10 * recordSize), queueFile(dir, 1): 2 * 20, queueFile(dir, 2): 0}
	if !maps.Equal(lowest, want) {
		t.Errorf("recovery wrote from %v, want %v", lowest, want)
	}
}

func TestAdoptionTellsATornTailFromDamage(t *testing.T) {
	adopted := func(aborted bool, record int) (*refstore.Store, error) {
		dir := t.TempDir()
		s := open(t, dir, tiny())
		fill(t, s, "orders", 0, 0, 50)
		must(t, s.Close())
		must(t, os.WriteFile(dir+"/lock", []byte("lock"), 0o644))
		if aborted {
			must(t, os.WriteFile(dir+"/abort", nil, 0o644))
		}
		const perFile = logFileSize / recordSize
		edit(t, logFile(dir, record/perFile), func(log []byte) { log[record%perFile*recordSize+100]++ })
		return refstore.Open(dir, tiny())
	}
	s, err := adopted(true, 40)
	must(t, err)
	defer s.Abandon()
	wantQueue(t, s, "orders", 0, 0, 40)
	_, err = adopted(true, 10)
	wantError(t, err, refstore.ErrDamaged)
	_, err = adopted(false, 40)
	wantError(t, err, refstore.ErrDamaged)
	_, err = adopted(false, 49)
	wantError(t, err, refstore.ErrDamaged)
}

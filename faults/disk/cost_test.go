package disk_test

import (
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"example.com/commitlab/faults/disk"
)

// memoryScript works on tmpfs where there is one, as a campaign does.
func memoryScript(t testing.TB) *script {
	dir, err := os.MkdirTemp("/dev/shm", "commitlab-test-") //nolint:usetesting // it has to be in memory
	if err != nil {
		return newScript(t)
	}
	t.Cleanup(func() { check(os.RemoveAll(dir)) })
	s := scriptOf(t, must(disk.NewRecorder(dir)))
	s.Announce()
	return s
}

// Each of these does one thing many times, and must take no longer the last time than the first.
var repeatedCalls = []struct {
	name  string
	calls func(i int) string
}{
	{"unsynced files", func(i int) string { return fmt.Sprintf("create %d; write %[1]d 0 16 x", i) }},
	{"synced files", func(i int) string {
		return fmt.Sprintf("create t; write t 0 16 x; sync t; rename t %d; sync .", i)
	}},
	{"files and syncfs", func(i int) string { return fmt.Sprintf("create %d; write %[1]d 0 16 x; syncfs", i) }},
	{"appends to one file", func(i int) string { return fmt.Sprintf("write log %d 16 x; sync log", 16*i) }},
}

// record returns the time and the memory that it takes to make and record the calls.
func record(t testing.TB, times int, calls func(int) string) (time.Duration, uint64) {
	s := memoryScript(t)
	defer func() { check(os.RemoveAll(s.Dir())) }()
	defer s.Close()
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start := time.Now()
	s.runUnobserved("create log")
	for i := range times {
		s.runUnobserved(calls(i))
	}
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	must(s.Observe())
	return elapsed, after.TotalAlloc - before.TotalAlloc
}

// Memory stands in for time here, since it is the same on a loaded machine.
func TestCostFollowsTheChange(t *testing.T) {
	if testing.Short() {
		t.Skip("make race gives -short, and the race detector makes pools drop memory at random")
	}
	for _, repeated := range repeatedCalls {
		_, few := record(t, 50, repeated.calls)
		_, many := record(t, 500, repeated.calls)
		if many > 12*few {
			t.Errorf("%s: ten times the calls allocate %d bytes, against %d", repeated.name, many, few)
		}
	}
}

// BenchmarkTenTimesTheFiles reports how many times longer it takes to record 2,000
// files than 200. That should be at most 12.
func BenchmarkTenTimesTheFiles(b *testing.B) {
	for _, repeated := range repeatedCalls {
		b.Run(repeated.name, func(b *testing.B) {
			var few, many time.Duration
			for b.Loop() {
				elapsed, _ := record(b, 200, repeated.calls)
				few += elapsed
				elapsed, _ = record(b, 2000, repeated.calls)
				many += elapsed
			}
			b.ReportMetric(float64(many)/float64(few), "times")
			b.ReportMetric(float64(many.Microseconds())/float64(b.N)/2000, "µs/file")
		})
	}
}

// BenchmarkManyFiles times each stage for a store that has made 2,000 files of 8 KiB and synced none.
func BenchmarkManyFiles(b *testing.B) {
	s := memoryScript(b)
	for i := range 2000 {
		s.runUnobserved(repeatedCalls[0].calls(i))
	}
	moment := must(s.Observe())
	b.Run("moment", func(b *testing.B) {
		for b.Loop() {
			must(s.Observe())
		}
	})
	for _, stage := range []struct {
		name string
		use  func(*disk.State)
	}{
		{"state", func(*disk.State) {}},
		{"state explained", func(state *disk.State) { state.Losses() }},
		{"state written out", func(state *disk.State) {
			check(state.Folder().WriteTo(s.path("state")))
			check(disk.RemoveAll(s.path("state")))
		}},
	} {
		b.Run(stage.name, func(b *testing.B) {
			for state := range moment.States(disk.Posix, 1) {
				if !b.Loop() {
					break
				}
				stage.use(state)
			}
		})
	}
}

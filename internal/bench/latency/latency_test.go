package latency

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
	"github.com/google/go-cmp/cmp"

	benchresult "example.com/commitlab/internal/bench/result"
)

func longTailed(seed uint64) *Histogram {
	h, rng := New(), rand.New(rand.NewPCG(seed, 0))
	for range 200_000 {
		h.Record(int64(math.Exp(9+2*rng.NormFloat64())), 1)
	}
	return h
}

func TestValuesOutOfRangeAreClampedAndCounted(t *testing.T) {
	h, sum := New(), New()
	h.Record(-5, 2)
	h.Record(100, 1)
	h.Record(int64(48*time.Hour), 1)
	sum.Add(h)
	if got := sum.Summary(); got.Count != 4 || got.Clamped != 3 || got.P50 != 0 || got.Max < highestNS || got.Max > highestNS*1002/1000 {
		t.Errorf("%+v", got)
	}
}

func TestBins(t *testing.T) {
	h := New()
	for _, ns := range []int64{100, 199, 200, 1999} {
		h.Record(ns, 1)
	}
	want := []benchresult.Bin{{BelowNS: 200, Count: 2}, {BelowNS: 500, Count: 1}, {BelowNS: 1000}, {BelowNS: 2000, Count: 1}}
	if diff := cmp.Diff(want, h.Bins()); diff != "" {
		t.Error(diff)
	}
}

func TestCurveGoesAsFarAsTheSamples(t *testing.T) {
	few := New()
	for ns := range int64(1000) {
		few.Record(ns+1, 1)
	}
	if curve := few.Curve(); curve[0].NS != 1 || curve[len(curve)-1] != (benchresult.Percentile{Percent: 99.9, NS: 999}) {
		t.Errorf("of 1,000 samples: %v", curve)
	}
	if curve := longTailed(1).Curve(); curve[len(curve)-1].Percent != 99.999 {
		t.Errorf("of 200,000 samples: %v", curve)
	}
}

// writeLog returns a log, and a line of what each of its entries holds.
func writeLog(t *testing.T) (path, want string) {
	path = filepath.Join(t.TempDir(), "run.hlog")
	entries := []Tagged{{"", longTailed(1)}, {"service", longTailed(2)}}
	start := time.UnixMilli(1_700_000_000_250)
	if err := WriteLog(path, start, 2*time.Second, append(entries, Tagged{"empty", New()})...); err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		s := entry.Summary()
		want += fmt.Sprintln("tag="+entry.Tag, start.UnixMilli(), s.Count, s.P50, s.P99, s.P999, s.Max)
	}
	return path, want
}

func TestLogReadsBack(t *testing.T) {
	path, want := writeLog(t)
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	got := ""
	for reader := hdr.NewHistogramLogReader(strings.NewReader(string(text))); ; {
		h, err := reader.NextIntervalHistogram()
		if err != nil {
			t.Fatal(err)
		} else if h == nil {
			break
		}
		got += fmt.Sprintln("tag="+h.Tag(), h.StartTimeMs(), h.TotalCount(), h.ValueAtPercentile(50), h.ValueAtPercentile(99), h.ValueAtPercentile(99.9), h.Max())
	}
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestJavaReadsTheSamePercentiles(t *testing.T) {
	jar := os.Getenv("COMMITLAB_HDRHISTOGRAM_JAR")
	if jar == "" {
		t.Skip("run `make bench-formats`")
	}
	path, want := writeLog(t)
	java := exec.CommandContext(t.Context(), "java", "-cp", jar, filepath.Join("testdata", "ReadLog.java"), path)
	java.Stderr = t.Output()
	if got, err := java.Output(); err != nil || string(got) != want {
		t.Errorf("got\n%swant\n%serror: %v", got, want, err)
	}
}

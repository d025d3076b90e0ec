package bench

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/driver"
)

func TestFlagsScaleAClusterWorkloadAndSaySo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	if err := os.WriteFile(path, []byte(`{topics: 1, partitionsPerTopic: 4, messageSize: 1024, producersPerTopic: 1, producerRate: 100000,
subscriptionsPerTopic: 1, consumerPerSubscription: 1, consumerBacklogSizeGB: 100, testDurationMinutes: 5}`), 0o644); err != nil {
		t.Fatal(err)
	}
	loads, err := planLoads(Options{Workloads: []string{path}, Duration: 30 * time.Second, Rate: "50k"})
	if err == nil {
		err = loads[0].fit(benchresult.Machine{FreeBytes: 1 << 40}, "dir", 2<<30)
	}
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{
		"duration scaled from 5m0s to 30s",
		"warm-up scaled from 1m0s to 6s",
		"rate scaled from 100 k messages/s to 50.0 k messages/s",
		"backlog scaled from 100 GiB to 5.0 GiB",
		"backlog cut from 5.0 GiB to 898 MiB, to fit the limit of 2.0 GiB a run (--max-bytes)",
	}, loads[0].Notes); diff != "" {
		t.Error(diff)
	}
}

func TestRateZeroAsksForASearchAndMaxForFlatOut(t *testing.T) {
	for rate, wantSearch := range map[string]bool{"0": true, "max": false} {
		for _, workload := range []string{"steady", "mixed"} { // one has a rate, and one searches
			loads, err := planLoads(Options{Workloads: []string{workload}, Rate: rate})
			if err != nil || loads[0].Rate != 0 || loads[0].FindRate != wantSearch {
				t.Errorf("%s with --rate %s: %+v, %v", workload, rate, loads, err)
			}
		}
	}
}

func TestResultsKnowRawByItsName(t *testing.T) {
	if benchresult.RawStore != driver.Raw {
		t.Errorf("results call it %q, and --store %q", benchresult.RawStore, driver.Raw)
	}
}

func TestEachKnobChangesItsSetting(t *testing.T) {
	for sweep, setting := range map[string]func(*load) float64{
		"rate=max,150":     func(l *load) float64 { return l.Rate },
		"producers=1,150":  func(l *load) float64 { return float64(l.Producers) },
		"queues=7, 150":    func(l *load) float64 { return float64(l.Queues()) },
		"size=1KiB,150":    func(l *load) float64 { return l.MeanSize() },
		"batch=1,150":      func(l *load) float64 { return l.meanBatch() },
		"history=1GiB,150": func(l *load) float64 { return float64(l.HistoryBytes) },
	} {
		loads, err := planLoads(Options{Workloads: []string{"queues-10k"}, Sweep: sweep})
		if err != nil || len(loads) != 2 || setting(loads[0]) != loads[0].id.Value || setting(loads[1]) != 150 {
			t.Errorf("%s: %v, %v", sweep, loads, err)
		}
	}
}

func TestALoadMustFitTheMachine(t *testing.T) {
	fit := func(m benchresult.Machine, maxBytes int64) (*load, error) {
		loads, err := planLoads(Options{Workloads: []string{"sync-1"}})
		if err != nil {
			t.Fatal(err)
		}
		return loads[0], loads[0].fit(m, "/data", maxBytes)
	}
	if l, err := fit(benchresult.Machine{FreeBytes: 1 << 30}, 0); err != nil || l.maxBytes > 1<<28 {
		t.Errorf("on a small disk the limit is %d: %v", l.maxBytes, err)
	}
	if _, err := fit(benchresult.Machine{FreeBytes: 1 << 30}, 1<<30); err == nil || !strings.Contains(err.Error(), "needs 2.0 GiB free in /data") {
		t.Errorf("with too little space: %v", err)
	}
	if _, err := fit(benchresult.Machine{FreeBytes: 1 << 30, FileSystem: "tmpfs"}, 0); err == nil || !strings.Contains(err.Error(), "/data is on tmpfs") {
		t.Errorf("on tmpfs: %v", err)
	}
}

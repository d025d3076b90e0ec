// Package claims_test runs real campaigns on a store that claims overlap, truncate
// and atomic-batches, and on twins that each break one of them.
package claims_test

import (
	"flag"
	"os"
	"testing"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store"
	"example.com/commitlab/workloads"
)

var soundStates = flag.Int64("claims.states", 400, "how many states the sound store must hold for, under each promise")

func TestMain(m *testing.M) {
	supervisor.Main()
	drivers := map[string]func() store.Driver{}
	for _, b := range []bug{noBug, unsyncedCut, generousSync, dividedBatch} {
		drivers[string(b)] = func() store.Driver { return driverWith(b) }
	}
	driver.ServeBuiltin(drivers)
	os.Exit(m.Run())
}

func campaign(t *testing.T, b bug, promise store.Promise, faults []string, states int64) (verdict crashresult.Verdict, reason string, found []crashresult.Violation) {
	t.Helper()
	if err := supervisor.Check(); err != nil || testing.Short() {
		t.Skip("too slow for -short, or no supervisor: ", err)
	}
	spec, err := driver.Builtin(string(b))
	if err != nil {
		t.Fatal(err)
	}
	workload, err := workloads.Load(crash.DefaultWorkload)
	if err != nil {
		t.Fatal(err)
	}
	// A few queues reach the same code as many, and each costs a sync at every open.
	workload.Topics, workload.QueuesPerTopic = 1, 2
	result, err := crash.Run(t.Context(), crash.Config{
		Stores: []driver.Spec{spec}, Promises: []store.Promise{promise}, Workload: workload,
		Faults: faults, Disk: crash.DefaultDisk, FileSystem: crash.DefaultFS, States: states, Seed: 1, FirstOnly: true,
		Shard: 1, Shards: 1, Jobs: crash.DefaultJobs(), OpTimeout: crash.DefaultOpTimeout, Out: t.TempDir(),
	})
	if err != nil {
		t.Fatal(err)
	}
	row := result.Stores[0]
	t.Logf("%s after %d states", row.Verdict, row.States)
	return row.Verdict, row.Reason, row.Violations
}

func TestTheSoundStoreHolds(t *testing.T) {
	for _, promise := range []store.Promise{store.Power, store.Kill} {
		t.Run(string(promise), func(t *testing.T) {
			if verdict, reason, found := campaign(t, noBug, promise, target.DefaultClasses(), *soundStates); verdict != crashresult.Held {
				t.Errorf("%s: %s: %+v", verdict, reason, found)
			}
		})
	}
}

func TestEachBrokenTwinIsCaught(t *testing.T) {
	// The campaign stops at its first violation, which comes far sooner.
	const mostStates = 100_000
	for b, want := range map[bug]string{
		unsyncedCut:  "stable/truncated-returned",
		generousSync: "durable/synced-lost/power",
		dividedBatch: "atomic/partial-batch",
	} {
		t.Run(string(b), func(t *testing.T) {
			verdict, reason, found := campaign(t, b, store.Kill, []string{"power"}, mostStates)
			if verdict != crashresult.Violated || found[0].Signature != want {
				t.Errorf("%s: %s: %+v; want %s", verdict, reason, found, want)
			}
		})
	}
}

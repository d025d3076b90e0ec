// Package claims_test runs real campaigns on a store that claims overlap, truncate
// and atomic-batches, and on twins that each break one of them.
package claims_test

import (
	"flag"
	"os"
	"slices"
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

func campaign(t *testing.T, b bug, promise store.Promise, faults []string, states int64, known []string) crashresult.Target {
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
		Faults: faults, Disk: crash.DefaultDisk, FileSystem: crash.DefaultFS, States: states, Seed: 1, FirstOnly: true, Known: known,
		Shard: 1, Shards: 1, Jobs: crash.DefaultJobs(), OpTimeout: crash.DefaultOpTimeout, Out: t.TempDir(),
	})
	if err != nil {
		t.Fatal(err)
	}
	row := result.Stores[0]
	t.Logf("%s after %d states: %s", row.Verdict, row.States, row.Reason)
	return row
}

func TestTheSoundStoreHolds(t *testing.T) {
	for _, promise := range []store.Promise{store.Power, store.Kill} {
		t.Run(string(promise), func(t *testing.T) {
			if got := campaign(t, noBug, promise, target.DefaultClasses(), *soundStates, nil); got.Verdict != crashresult.Held {
				t.Errorf("it did not hold: %+v", got.Violations)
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
			// A bug has several symptoms, and the store's threads decide which comes first. A lost
			// message that was to be expired shows as a forgotten offset, for example. So each
			// campaign goes on past the symptoms that have ended an earlier one.
			var seen []string
			for !slices.Contains(seen, want) {
				got := campaign(t, b, store.Kill, []string{target.Power}, mostStates, seen)
				if got.Verdict != crashresult.Violated {
					t.Fatalf("it showed %q, and not %s", seen, want)
				}
				for _, v := range got.Violations {
					seen = append(seen, v.Signature)
				}
			}
		})
	}
}

// Package kernelcases checks whole campaigns against what Linux really does.
//
// It holds one small store, whose way of writing and syncing varies by case. Whether
// each is sound follows from the manual pages and from ext4 and XFS, and not from the
// disk model, so a wrong verdict here is a fault in the harness.
//
// The test binary is also each store's driver. To look into one case:
//
//	go test -c -o cases ./internal/tests/kernelcases
//	crashtest run --store 'exec:env COMMITLAB_SERVE=tmpfile/unsynced ./cases'
package kernelcases

import (
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/driver/builtin"
	"example.com/commitlab/store"
	"example.com/commitlab/workloads"
)

var (
	seed     = flag.Uint64("seed", 1, "the seed of every campaign")
	thorough = flag.Int64("thorough", 0, "give each sound store this many states, under kills, power cuts and errors together")
)

func TestMain(m *testing.M) {
	supervisor.Main()
	drivers := map[string]func() store.Driver{driver.Refstore: builtin.Armed}
	serve := func(name string, m method) {
		drivers[name] = func() store.Driver { return driverOf(name, m) }
	}
	for group, cases := range groups {
		for _, c := range cases {
			serve(group+"/"+c.name, c.method)
		}
	}
	for name, m := range largeStores {
		serve(name, m)
	}
	driver.ServeBuiltin(drivers)
	os.Exit(m.Run())
}

// storeCase is a store, how to crash it, and the right verdict.
type storeCase struct {
	name   string
	method method

	errors bool // It gets I/O errors, and not just power cuts.
	posix  bool // It is judged under the posix model.
	slow   bool // Its states cost many times as much, so it gets fewer.

	breaks   string // The signature of its violation, or empty if it is sound.
	mayDoubt string // If set, it may also be undecided for a reason with this word in it.
	note     string // If set, one of the result's notes must have this word in it.
}

// Campaigns are bounded by states, so a loaded machine only makes them longer. One on
// a broken store ends at the violation, which comes long before its limit.
const (
	soundStates  = 60
	slowStates   = 15
	errorStates  = 200 // Only some of them follow an error in the call that matters.
	brokenStates = 20_000
)

// otherSymptoms are what the loss behind a signature can also show as: if the lost
// message was to be expired, say. A campaign goes on past these, to the signature itself.
var otherSymptoms = map[string][]string{
	lostInACut:       {"stable/expired-offset-forgotten"},
	lostAfterAnError: {"stable/expired-offset-forgotten", lostInACut},
}

func (c storeCase) campaign(tb testing.TB, spec driver.Spec) crash.Config {
	tb.Helper()
	workload, err := workloads.Load(crash.DefaultWorkload)
	if err != nil {
		tb.Fatal(err)
	}
	config := crash.Config{
		Stores: []driver.Spec{spec}, Promises: []store.Promise{store.Power}, Workload: workload,
		Faults: []string{target.Power}, Disk: crash.DefaultDisk, FileSystem: crash.DefaultFS, States: soundStates,
		Seed: *seed, Shard: 1, Shards: 1, Jobs: 1, OpTimeout: crash.DefaultOpTimeout,
		FirstOnly: true, Unshrunk: true, Out: tb.TempDir(),
	}
	if c.errors {
		config.Faults = []string{target.IO}
	}
	if c.posix {
		config.Disk = string(disk.Posix)
	}
	config.Known = otherSymptoms[c.breaks]
	switch {
	case c.breaks != "" && c.mayDoubt != "":
		// A doubt does not end a campaign, so this one may run to its limit.
	case c.breaks != "":
		config.States = brokenStates
	case *thorough > 0:
		config.States, config.Faults = *thorough, target.DefaultClasses()
	case c.errors:
		config.States = errorStates
	case c.slow:
		config.States = slowStates
	}
	return config
}

func (c storeCase) check(tb testing.TB, got crashresult.Target) {
	tb.Helper()
	tb.Logf("%s after %d states: %s", got.Verdict, got.States, got.Reason)
	want := crashresult.Held
	if c.breaks != "" {
		want = crashresult.Violated
	}
	excused := c.mayDoubt != "" && got.Verdict == crashresult.Undecided && strings.Contains(got.Reason, c.mayDoubt)
	if got.Verdict != want && !excused {
		tb.Errorf("the verdict is %s, want %s", got.Verdict, want)
	}
	for _, v := range got.Violations {
		if v.Signature != c.breaks && !v.Known {
			tb.Errorf("got the violation %s, want %q:\n%s", v.Signature, c.breaks, timeline(v))
		}
	}
	if c.note != "" && !strings.Contains(strings.Join(got.Notes, "\n"), c.note) {
		tb.Errorf("the notes %q do not mention %s", got.Notes, c.note)
	}
}

func timeline(v crashresult.Violation) string {
	var lines []string
	for _, event := range v.Timeline {
		lines = append(lines, event.Text)
		for _, loss := range event.Losses {
			lines = append(lines, "  "+loss.Text)
		}
	}
	return strings.Join(lines, "\n")
}

func needSupervisor(tb testing.TB) {
	tb.Helper()
	if err := supervisor.Check(); err != nil {
		tb.Skip(err)
	}
}

// served returns the spec of one of the test binary's own stores.
func served(tb testing.TB, name string) driver.Spec {
	tb.Helper()
	spec, err := driver.Builtin(name)
	if err != nil {
		tb.Fatal(err)
	}
	return spec
}

func run(tb testing.TB, config crash.Config) crashresult.Target {
	tb.Helper()
	result, err := crash.Run(tb.Context(), config)
	if err != nil {
		tb.Fatal(err)
	}
	return result.Stores[0]
}

func TestVerdicts(t *testing.T) {
	needSupervisor(t)
	names := slices.Sorted(maps.Keys(groups))
	if testing.Short() {
		names = []string{"syncfs", "tmpfile"}
	}
	for _, group := range names {
		for _, c := range groups[group] {
			name := group + "/" + c.name
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				c.check(t, run(t, c.campaign(t, served(t, name))))
			})
		}
	}
}

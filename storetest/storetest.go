// Package storetest runs commitlab's crash campaign on a store from its own
// go test.
//
// A crash needs a process to die in, so [Run] starts the test binary again and
// runs the calling test there, where Run serves the store instead. Whatever the
// test does before Run therefore happens in those processes too.
package storetest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash"
	crashrender "example.com/commitlab/internal/crash/render"
	"example.com/commitlab/internal/crash/repro"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/store"
	"example.com/commitlab/workloads"
)

const defaultDuration = 10 * time.Second

// Options shape the campaign. The zero value runs kill, power and io faults for
// ten seconds against the promise [store.Power].
type Options struct {
	Promises []store.Promise // each is passed to open in turn
	Claims   []store.Claim   // under every promise

	Faults   []string // of "kill", "power", "io" and "damage"; all but kill and damage need Linux
	Disk     string   // "linux", "posix" or "kernel"
	Workload string   // a built-in name or a file

	// Duration limits the whole campaign, and States each promise's share of it.
	Duration time.Duration
	States   int

	Seed  uint64
	Known []string // causes or signatures of accepted violations
}

var state struct {
	sync.Mutex
	mainCalled bool
	runs       map[*testing.T]int // how often each test has called Run
}

// Main runs the tests and exits. Call it from TestMain.
func Main(m *testing.M) {
	supervisor.Main()
	state.mainCalled, state.runs = true, map[*testing.T]int{}
	os.Exit(m.Run())
}

// Run crashes the store that open returns, and fails the test at the first
// violation, or if the campaign is undecided. It saves a violation under
// testdata/commitlab, and replays what is saved there before anything else.
func Run(t *testing.T, open func(store.Config) (store.Store, error), options Options) {
	t.Helper()
	if !state.mainCalled {
		t.Fatal("storetest.Run needs: func TestMain(m *testing.M) { storetest.Main(m) }")
	}
	if len(options.Promises) == 0 {
		options.Promises = []store.Promise{store.Power}
	}
	name := runName(t)
	if asked := driver.AskedToServe(); asked != "" {
		if asked == name {
			driver.ServeBuiltin(map[string]func() store.Driver{name: func() store.Driver { return options.driver(name, open) }})
		}
		return
	}
	config, err := options.config(t, name)
	if err != nil {
		t.Fatal(err)
	}
	replaySaved(t, config)
	if t.Failed() {
		return
	}
	result, err := crash.Run(t.Context(), config)
	if err != nil {
		t.Error(plain.Text(err.Error())) // The result may hold a violation all the same
	}
	for _, promise := range result.Stores {
		t.Logf("under the promise %s: %s: %s", promise.Promise, promise.Verdict, plain.Text(promise.Reason))
		for _, violation := range promise.Violations {
			switch {
			case violation.Known:
			case violation.Replay == "":
				t.Error(describe(violation))
			default:
				t.Errorf("%s\nSaved as %s, which this test now replays first.", describe(violation), filepath.Join(config.Out, violation.Replay))
			}
		}
		if promise.Verdict == crashresult.Undecided {
			t.Errorf("undecided under the promise %s: %s", promise.Promise, plain.Text(promise.Reason))
		}
	}
}

// runName tells apart the calls of Run, in this process and in its children alike.
func runName(t *testing.T) string {
	state.Lock()
	defer state.Unlock()
	state.runs[t]++
	if state.runs[t] > 1 {
		return t.Name() + "-" + strconv.Itoa(state.runs[t])
	}
	return t.Name()
}

func (o Options) driver(name string, open func(store.Config) (store.Store, error)) store.Driver {
	return store.Driver{
		Name: name, Promises: o.Promises, Open: open,
		Describe: func(store.Config) (store.Offer, error) { return store.Offer{Claims: o.Claims}, nil },
	}
}

var unsafeInPath = regexp.MustCompile(`[^\pL\pN_-]`)

func (o Options) config(t *testing.T, name string) (crash.Config, error) {
	c := crash.Config{
		Faults: o.Faults, Disk: cmp.Or(o.Disk, crash.DefaultDisk), FileSystem: crash.DefaultFS,
		Duration: o.Duration, States: int64(o.States), Seed: o.Seed, Known: o.Known, FirstOnly: true, OutIsKept: true,
		Shard: 1, Shards: 1, Jobs: crash.DefaultJobs(), OpTimeout: crash.DefaultOpTimeout,
		Out: filepath.Join("testdata", "commitlab", unsafeInPath.ReplaceAllString(name, "_")),
	}
	if len(c.Faults) == 0 {
		c.Faults = target.DefaultClasses()
	}
	if c.Duration == 0 && c.States == 0 {
		c.Duration = defaultDuration
	}
	spec, err := driver.Builtin(name)
	if err != nil {
		return c, err
	}
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	spec.Argv = append(spec.Argv, "-test.run="+strings.Join(levels, "/"), "-test.short="+strconv.FormatBool(testing.Short()))
	c.Stores = []driver.Spec{spec}
	c.Workload, err = workloads.Load(cmp.Or(o.Workload, crash.DefaultWorkload))
	return c, err
}

func replaySaved(t *testing.T, c crash.Config) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(c.Out, "*.json"))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		saved, err := repro.Read(path)
		if err != nil {
			t.Fatal(err)
		}
		if saved.Violation.IsAmong(c.Known) {
			continue
		}
		outcome, err := saved.Replay(t.Context(), repro.Config{Store: c.Stores[0], Rerun: true, Known: c.Known, OpTimeout: c.OpTimeout})
		if err != nil {
			t.Fatalf("%s: %s", path, plain.Text(err.Error()))
		}
		report := fmt.Sprintf("%s: %s", path, plain.Text(strings.Join(outcome.Notes, " ")))
		for _, violation := range outcome.Violations {
			report += "\n" + describe(violation)
		}
		switch outcome.Verdict {
		case crashresult.Held:
			t.Log(report)
		case crashresult.Undecided:
			t.Errorf("%s\nIf the fault is mended, delete the file.", report)
		case crashresult.Violated:
			t.Error(report)
		}
	}
}

func describe(violation crashresult.Violation) string {
	var text strings.Builder
	violation.Replay = "" // crashtest cannot start a test as a store
	crashrender.PrintViolation(&text, violation, "")
	return text.String()
}

package property_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/kballard/go-shellquote"
	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/commands"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/keyed"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
)

var (
	seedFlag    = flag.Uint64("seed", 1, "seed of the stateful suites; 0 picks a fresh one")
	longFlag    = flag.Duration("long", 0, "keep the stateful suites running for this long in all")
	programFlag = flag.String("program", "", "the program for TestProgram, as a failing suite printed it")
)

const (
	fewestRounds   = 2
	longestProgram = 120  // commands
	mostShrinkRuns = 5000 // gopter bounds only the runs that fail
)

var everyFault = []fault{killFault, cutFault, cutFault, cutFault, syncError, writeError, shortWrite}

// A suite is a family of programs.
type suite struct {
	name   string
	setup  setup
	faults []fault
}

func suites() []suite {
	var all []suite
	for _, promise := range []store.Promise{store.Power, store.Kill} { // sync flush and async flush
		add := func(name string, model disk.Model, faults ...fault) {
			all = append(all, suite{string(promise) + "/" + name, setup{Promise: promise, Model: model}, faults})
		}
		add("restarts", disk.Linux)
		add("kills", disk.Linux, killFault)
		add("linux", disk.Linux, everyFault...)
		add("posix", disk.Posix, everyFault...)
		small := setup{Promise: promise, Model: disk.Posix, DiskBytes: 4 << 20, MoreQueues: 300}
		all = append(all, suite{string(promise) + "/full", small, []fault{killFault, cutFault}})
	}
	return all
}

// programsPerRound is lower on a limited disk, where one command may be hundreds of
// appends. The programs are shorter there too.
func (s suite) programsPerRound() int {
	if s.setup.DiskBytes > 0 {
		return 2
	}
	return 4
}

// search is gopter's hunt for a failing program, and then for a smaller one.
type search struct {
	dir   string
	fired counts

	smallest   *testCase // the latest to fail
	shrinkRuns int
}

// testCase is one program being run.
type testCase struct {
	*machine
	search  *search
	program program // as far as it has run
}

func (s *search) begin(with setup) *testCase {
	if s.smallest != nil {
		s.shrinkRuns++
	}
	return &testCase{newMachine(filepath.Join(s.dir, "store"), with, &disk.Folder{}, newSpace(with), nil, s.fired), s, program{Setup: with}}
}

// step reports whether a command passed. Gopter takes any failure for progress
// in shrinking, so one with another signature than the first counts as a pass.
func (t *testCase) step(c command) bool {
	s := t.search
	if t.failure != nil || s.shrinkRuns > mostShrinkRuns {
		return true
	}
	t.program.Commands = append(t.program.Commands, c)
	t.run(c)
	if t.failure == nil || s.smallest != nil && s.smallest.failure.Signature != t.failure.Signature {
		return true
	}
	s.smallest = t
	return false
}

// round runs a few programs of a suite, and returns the shrunk failure, if any.
// The clock in a synctest bubble stands still, so records' bytes repeat too.
func (s suite) round(t *testing.T, seed uint64, fired counts) *testCase {
	finder := &search{dir: t.TempDir(), fired: fired}
	parameters := gopter.DefaultTestParametersWithSeed(int64(seed))
	parameters.MinSize, parameters.MaxSize = longestProgram/4, longestProgram
	parameters.MinSuccessfulTests = s.programsPerRound()
	if s.setup.DiskBytes > 0 {
		parameters.MinSize, parameters.MaxSize = longestProgram/8, longestProgram/4
	}
	synctest.Test(t, func(t *testing.T) {
		result := commands.Prop(&commands.ProtoCommands{
			InitialStateGen:            genState(s.setup),
			GenCommandFunc:             func(o commands.State) gopter.Gen { return genCommand(o.(generatorState), s.faults) },
			NewSystemUnderTestFunc:     func(o commands.State) commands.SystemUnderTest { return finder.begin(o.(generatorState).setup) },
			DestroySystemUnderTestFunc: func(done commands.SystemUnderTest) { done.(*testCase).destroy() },
		}).Check(parameters)
		if !result.Passed() && finder.smallest == nil {
			t.Fatalf("gopter: %v: %v\n%s", result.Status, result.Error, result.ErrorStack)
		}
	})
	return finder.smallest
}

// runProgram runs p once, and returns the test case and the folder that it left.
func runProgram(t *testing.T, p program) (done *testCase, folder *disk.Folder) {
	finder := &search{dir: t.TempDir(), fired: counts{}}
	synctest.Test(t, func(*testing.T) {
		done = finder.begin(p.Setup)
		defer done.destroy()
		for _, c := range p.Commands {
			done.step(c)
		}
		folder = must(disk.ReadFolder(done.dir))
	})
	return done, folder
}

func (t *testCase) report() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n%s\n\nWith %s:\n", t.failure.Signature, t.failure.Message, asJSON(t.program.Setup))
	for _, c := range t.program.Commands {
		fmt.Fprintf(&text, "\t%v\n", c)
	}
	for _, e := range t.history {
		if e.Kind == property.PowerCut {
			fmt.Fprintf(&text, "The power was cut.%s\n", e.Detail)
		}
	}
	fmt.Fprintf(&text, "\nRun it again with:\n\tgo test ./property -run TestProgram -program '%s'", asJSON(t.program))
	return text.String()
}

func TestRefstore(t *testing.T) {
	seed := *seedFlag
	if seed == 0 {
		seed = uint64(rand.Uint32()) + 1
	}
	t.Logf("-seed %d", seed)
	all := suites()
	for _, s := range all {
		t.Run(s.name, func(t *testing.T) {
			fired, rounds := counts{}, 0
			end := time.Now().Add(*longFlag / time.Duration(len(all)))
			for ; rounds < fewestRounds || time.Now().Before(end) || len(s.unfired(fired)) > 0 && rounds < 10*fewestRounds; rounds++ {
				if failed := s.round(t, keyed.Sum(seed, fmt.Append(nil, s.name, rounds)), fired); failed != nil {
					t.Fatalf("round %d of -seed %d: %s", rounds, seed, failed.report())
				}
			}
			t.Logf("%d programs, %d recoveries", rounds*s.programsPerRound(), fired["recovery"])
			if unfired := s.unfired(fired); len(unfired) > 0 {
				t.Errorf("these faults never fired: %q", unfired)
			}
		})
	}
}

// unfired lists what a suite is meant to do, and has not done yet.
func (s suite) unfired(fired counts) []string {
	if s.setup.DiskBytes > 0 {
		return slices.DeleteFunc([]string{refusedFull, openedFull, expiredFull}, func(name string) bool { return fired[name] > 0 })
	}
	var wanted []string
	for _, f := range s.faults {
		wanted = append(wanted, string(f))
		if f.crashes() {
			wanted = append(wanted, string(f)+" at a failpoint", string(f)+" inside open")
		}
	}
	return slices.DeleteFunc(wanted, func(name string) bool { return fired[name] > 0 })
}

func TestProgram(t *testing.T) {
	if *programFlag == "" {
		t.Skip("no -program was given")
	}
	var p program
	if err := json.Unmarshal([]byte(*programFlag), &p); err != nil {
		t.Fatalf("-program: %v", err)
	}
	if done, _ := runProgram(t, p); done.failure != nil {
		t.Fatal(done.report())
	}
}

// Async flush cannot keep the promise power, which gives the suites a sure failure.
func TestAFailureShrinksAndRepeats(t *testing.T) {
	broken := suite{setup: setup{Promise: store.Power, Options: map[string]string{"flush": "async"}, Model: disk.Linux}, faults: []fault{cutFault}}
	failed := broken.round(t, 1, counts{})
	if failed == nil {
		t.Fatal("the suite passed a store that does not sync")
	}
	if failed.failure.Invariant != property.Durable || len(failed.program.Commands) > 3 {
		t.Errorf("want durable, from an append, a cut and an open; got %s", failed.report())
	}
	words := must(shellquote.Split(failed.report()[strings.LastIndexByte(failed.report(), '\n'):]))
	var printed program
	check(json.Unmarshal([]byte(words[len(words)-1]), &printed))
	if again, _ := runProgram(t, printed); !cmp.Equal(again.failure, failed.failure) {
		t.Errorf("the printed program gave %+v, not %+v", again.failure, failed.failure)
	}
}

func TestAProgramRepeatsExactly(t *testing.T) {
	for _, promise := range []store.Promise{store.Power, store.Kill} {
		o := generatorState{setup: setup{Promise: promise, Model: disk.Posix, LogFileBytes: 2 * disk.PageSize, QueueFileEntries: 4}}
		p, choices := program{Setup: o.setup}, gopter.DefaultGenParameters().CloneWithSeed(1)
		for range longestProgram {
			c := genCommand(o, everyFault)(choices).Result.(command)
			p.Commands = append(p.Commands, c)
			o = c.NextState(o).(generatorState)
		}
		first, firstFolder := runProgram(t, p)
		second, secondFolder := runProgram(t, p)
		// Errors' texts hold the temporary folder's name.
		same := slices.EqualFunc(first.history, second.history, func(a, b property.Event) bool {
			a.Detail, b.Detail = "", ""
			return cmp.Equal(a, b)
		})
		if !same || firstFolder.Hash() != secondFolder.Hash() {
			t.Errorf("under %s, two runs differ in their histories or their files", promise)
		}
	}
}

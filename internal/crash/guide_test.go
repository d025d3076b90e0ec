package crash

import (
	"errors"
	"strings"
	"testing"
	"time"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/workloads"
)

func TestTheGuideTriesEachFaultAtEachKindOfCallBeforeAnyTwice(t *testing.T) {
	workload, err := workloads.Load(DefaultWorkload)
	if err != nil {
		t.Fatal(err)
	}
	faults := scenario.Faults{IO: true, CutsPower: true, Supervised: true}
	generator, _ := scenario.NewGenerator(workload, faults)
	g := newGuide(generator, faults)
	// A thousand writes must not crowd out the one rename.
	trace := []*session.Call{{Op: supervisor.Read, Kind: "read", Step: -1}, {Op: supervisor.Rename, Kind: "rename"}}
	for range 1000 {
		trace = append(trace, &session.Call{Op: supervisor.Write, Kind: "write"})
	}
	trace = append(trace,
		&session.Call{Op: supervisor.Sync, Kind: "sync(2)", Infallible: true},
		&session.Call{Op: supervisor.Remove, Kind: "clean-up", AfterError: true})
	g.learn(new(generator.Generate(1, false)), 0, trace)

	want := []string{"read at read", "rename at rename", "write at write", "short-write at write", "sync at sync(2)", "sync at sync(2), then a recovery"}
	tried := map[string]int{}
	for seed, aimed := uint64(0), 0; aimed < 3*len(want); seed++ {
		next, _ := g.next(seed, time.Second)
		failure := next.Sessions[0].Error
		if failure == nil || failure.At == "" {
			continue
		}
		if failure.InOpen != (failure.At == "read") {
			t.Errorf("%+v would miss its call", failure)
		}
		aim := string(failure.Call) + " at " + failure.At
		if failure.Call == scenario.FailedSync && len(next.Sessions[0].Steps) == 1 {
			aim += ", then a recovery"
		}
		tried[aim]++
		aimed++
		for _, aim := range want {
			if aimed%len(want) == 0 && tried[aim] != aimed/len(want) {
				t.Fatalf("after %d aimed scenarios, these were tried: %v", aimed, tried)
			}
		}
	}
	g.spend(time.Second)
	if _, guided := g.next(1, 2*time.Second); guided {
		t.Error("the guide took more than its share of the time")
	}
}

func TestALargeScenarioThatDoesNotFitIsListedAndGivenUp(t *testing.T) {
	var turns largeTurns
	dir := t.TempDir()
	if _, due := turns.begin(statesBeforeLarge-1, time.Hour, dir); due {
		t.Error("a large scenario came before the ordinary ones had had a start")
	}
	first, due := turns.begin(statesBeforeLarge, time.Hour, dir)
	if !due {
		t.Skip("there is no room for one: ", turns.notCovered())
	}
	if _, due := turns.begin(statesBeforeLarge, time.Hour, dir); due {
		t.Error("two ran at once")
	}
	turns.end(first, time.Minute, true, errors.New("too many open files"))
	if _, due := turns.begin(statesBeforeLarge, 2*time.Minute, dir); due {
		t.Error("they took more than their share of the time")
	}
	for range 10 {
		way, due := turns.begin(statesBeforeLarge, time.Hour, dir)
		if due && way == first {
			t.Errorf("%s was tried again", way)
		}
		if due {
			turns.end(way, 0, true, nil)
		}
	}
	if notes := turns.notCovered(); len(notes) == 0 || !strings.Contains(notes[0], string(first)+": one could not be run here: too many open files") {
		t.Errorf("not covered: %q", notes)
	}
}

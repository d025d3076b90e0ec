package main

import (
	"math"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// These tests check the instrument against the clock, so they need a quiet machine.
func timed(t *testing.T) {
	if os.Getenv("COMMITLAB_TIMED") == "" {
		t.Skip("run `make bench-check`")
	}
}

const paced = "topics: 1\npartitionsPerTopic: 4\nmessageSize: 100\nproducers: 1\nproducerRate: 5000\nwarmup: 0s\nduration: 5s\n"

func TestTimedStallShowsInAppendLatencyOnly(t *testing.T) {
	timed(t)
	pidfile := filepath.Join(t.TempDir(), "pid")
	b := startRun(t, paced, "--store", testStore(t, "fake"), "--opt=exec.pidfile="+pidfile)
	pid := awaitPid(t, pidfile)
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT} {
		if err := syscall.Kill(pid, signal); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
	}
	run := b.result(0).Runs[0]
	appends, service := time.Duration(run.AppendNS.P99), time.Duration(run.ServiceNS.P99)
	t.Logf("append p99 %v, service p99 %v", appends, service)
	if appends < 900*time.Millisecond || appends > 1100*time.Millisecond || service > time.Millisecond {
		t.Fail()
	}
}

func TestTimedKnownDelayIsMeasuredWithin5Percent(t *testing.T) {
	timed(t)
	for delay, rate := range map[time.Duration]string{20 * time.Microsecond: "10k", 200 * time.Microsecond: "max", 2 * time.Millisecond: "200"} {
		run := startRun(t, paced, "--store", testStore(t, "fake"), "--opt=exec.delay="+delay.String(), "--rate="+rate, "--duration=2s").result(0).Runs[0]
		measured := map[string]float64{"append p50": float64(run.AppendNS.P50), "service p50": float64(run.ServiceNS.P50)}
		if rate == "max" {
			measured["1/throughput"] = 1e9 / *run.MessagesPerSecond
		}
		for what, ns := range measured {
			t.Logf("a delay of %v at rate %s: %s is %v", delay, rate, what, time.Duration(ns))
			if math.Abs(ns/float64(delay)-1) > 0.05 {
				t.Fail()
			}
		}
	}
}

func TestTimedGateSparesRefstoreAndCatchesASlowdown(t *testing.T) {
	timed(t)
	workload := runBench(t, "list", "max-1k").stdout.String()
	measure := func() string {
		b := startRun(t, workload, "--store=refstore", "--runs=6", "--duration=500ms")
		b.result(0)
		return b.out
	}
	const comparisons = 20
	codes, last := map[int]int{}, measure()
	for range comparisons {
		next := measure()
		comparison := runBench(t, "compare", last, next)
		codes[comparison.code]++
		if comparison.code != 0 {
			t.Log("\n", &comparison.stdout)
		}
		last = next
	}
	t.Logf("refstore against itself: %d held, %d undecided, %d regressions", codes[0], codes[3], codes[1])
	if codes[0]+codes[3] < comparisons-1 {
		t.Fail()
	}
	slowed := testStore(t, "slowed")
	b := startRun(t, workload, "--store=refstore", "--store", slowed, "--runs=24", "--duration=500ms")
	b.result(0)
	comparison := runBench(t, "compare", b.out, b.out, "--old-store=refstore", "--new-store", slowed)
	t.Log("\n", &comparison.stdout)
	comparison.expect(1)
}

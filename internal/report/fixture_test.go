package report

import (
	benchresult "example.com/commitlab/internal/bench/result"
	crashresult "example.com/commitlab/internal/crash/result"
)

func around(median float64) *benchresult.Estimate {
	return &benchresult.Estimate{Median: median, Low: new(median * 0.95), High: new(median * 1.05)}
}

// measured is a store's summary on a flat-out load under the promise power.
func measured(store string, perSecond float64, changes ...func(*summary)) summary {
	ns := 1e9 / perSecond
	appends := &latency{P50: *around(ns), P99: *around(4 * ns), P999: *around(9 * ns), Max: int64(90 * ns), Count: 1e6}
	for i, percent := range []float64{0, 90, 99, 99.9, 99.99, 99.999} {
		appends.Curve = append(appends.Curve, benchresult.Percentile{Percent: percent, NS: int64(ns) << i})
	}
	return changed(summary{
		BenchCase: benchresult.BenchCase{Store: store, Workload: "flat", Promise: "power"},
		Verdict:   benchresult.BenchHeld, Runs: 6, StoreVersion: "1.0", RanUnder: "power",
		Settings:          map[string]string{"file-size": "1073741824"},
		Shape:             benchresult.Shape{Queues: 16, Producers: 1, MeanBodyBytes: 1024},
		MessagesPerSecond: around(perSecond), AppendNS: appends,
	}, changes)
}

// tested is a campaign that measured's settings came through.
func tested(store string, changes ...func(*crashresult.Target)) crashresult.Target {
	return changed(crashresult.Target{
		Store: store, Promise: "power", RanUnder: "power", StoreVersion: "1.0", Disk: "linux", Shard: "1/1",
		Settings: map[string]string{"file-size": "16384"}, Faults: []string{"kill", "power"},
		Verdict: crashresult.Held, States: 1000, Seconds: 2, Hits: map[string]int64{"kill": 100, "power": 900},
	}, changes)
}

func changed[T any](value T, changes []func(*T)) T {
	for _, change := range changes {
		change(&value)
	}
	return value
}

func broken(c *crashresult.Target) {
	c.Verdict = crashresult.Violated
	c.Violations = []crashresult.Violation{{
		Invariant: "durable", Signature: "durable/acknowledged-lost/power", Needs: "linux", Message: "offset 3 is gone", Replay: "v.json",
		Timeline: []crashresult.Event{
			{Kind: crashresult.EventWrite, Text: "4 messages were acknowledged"},
			{Kind: crashresult.EventPowerCut, Text: "the power went", Losses: []crashresult.Loss{
				{Kind: "lost-page", File: "log/0", Offset: 4096, Length: 4096, FileBytes: 16384, Text: "log/0: a page was lost"},
			}},
			{Kind: crashresult.EventViolation, Text: "3 were served"},
		},
	}}
}

func campaignsOf(rows ...crashresult.Target) []Campaign {
	return Input{Crashes: []CrashResult{{Crash: crashresult.Crash{Stores: rows}}}}.Campaigns()
}

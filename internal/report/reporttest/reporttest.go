// Package reporttest makes results for the tests of the report, here and in a browser.
package reporttest

import (
	benchresult "example.com/commitlab/internal/bench/result"
	crashresult "example.com/commitlab/internal/crash/result"
)

// Around is an estimate with an interval of 5% each way.
func Around(median float64) *benchresult.Estimate {
	return &benchresult.Estimate{Median: median, Low: new(median * 0.95), High: new(median * 1.05)}
}

// Measured is a store's summary on a flat-out load under the promise power.
func Measured(store string, perSecond float64, changes ...func(*benchresult.BenchSummary)) benchresult.BenchSummary {
	ns := 1e9 / perSecond
	appends := &benchresult.LatencySummary{P50: *Around(ns), P99: *Around(4 * ns), P999: *Around(9 * ns), Max: int64(90 * ns), Count: 1e6}
	for i, percent := range []float64{0, 90, 99, 99.9, 99.99, 99.999} {
		appends.Curve = append(appends.Curve, benchresult.Percentile{Percent: percent, NS: int64(ns) << i})
	}
	return changed(benchresult.BenchSummary{
		BenchCase: benchresult.BenchCase{Store: store, Workload: "flat", Promise: "power"},
		Verdict:   benchresult.BenchHeld, Runs: 6, StoreVersion: "1.0", RanUnder: "power",
		Settings:          map[string]string{"file-size": "1073741824"},
		Shape:             benchresult.Shape{Queues: 16, Producers: 1, MeanBodyBytes: 1024},
		MessagesPerSecond: Around(perSecond), AppendNS: appends,
	}, changes)
}

// Tested is a crash target that Measured's settings came through.
func Tested(store string, changes ...func(*crashresult.Target)) crashresult.Target {
	return changed(crashresult.Target{
		Store: store, Promise: "power", RanUnder: "power", StoreVersion: "1.0", Disk: "linux", Shard: "1/1",
		Settings: map[string]string{"file-size": "16384"}, Faults: []string{"kill", "power"},
		Verdict: crashresult.Held, States: 1000, Seconds: 2, Hits: map[string]int64{"kill": 100, "power": 900},
		ByFault:   map[string]crashresult.FaultVerdict{"kill": {Verdict: crashresult.Held, States: 100}, "power": {Verdict: crashresult.Held, States: 900}},
		WorstLoss: &crashresult.Stake{},
	}, changes)
}

func changed[T any](value T, changes []func(*T)) T {
	for _, change := range changes {
		change(&value)
	}
	return value
}

// Broken gives a target one violation, with a timeline.
func Broken(c *crashresult.Target) {
	c.Verdict = crashresult.Violated
	c.ByFault["power"] = crashresult.FaultVerdict{Verdict: crashresult.Violated, States: 900}
	c.WorstLoss = &crashresult.Stake{Messages: 30, Bytes: 2048, Seconds: 0.25}
	c.Violations = []crashresult.Violation{{
		Invariant: "durable", Signature: "durable/acknowledged-lost/power", Needs: "linux", Message: "offset 3 is gone", Replay: "v.json",
		Cause: "never-synced:log/N:acknowledged", Explanation: "The write was never synced.", Severity: crashresult.LosesAcknowledged,
		Faults: []string{"power"}, Site: "log.go:41",
		Trace: []crashresult.TraceLine{{Thread: 1, Text: "pwrite log/0", Guilty: true}, {Text: "message 4 was acknowledged"}},
		Timeline: []crashresult.Event{
			{Kind: crashresult.EventWrite, Text: "4 messages were acknowledged"},
			{Kind: crashresult.EventPowerCut, Text: "the power went", Losses: []crashresult.Loss{
				{Kind: "lost-page", File: "log/0", Offset: 4096, Length: 4096, FileBytes: 16384, Text: "log/0: a page was lost"},
			}},
			{Kind: crashresult.EventViolation, Text: "3 were served"},
		},
	}}
}

const (
	markup  = `<script>console.error("ran")</script><img src=missing.png>"'</style></svg>`
	longest = "exec:/a/very/long/path/with/nowhere/to/break/it/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa/driver"

	// AwkwardText tries to run as markup, and is too long for any column.
	AwkwardText = markup + longest
)

// Awkward returns results that fill every part of the page, with markup wherever text is taken.
func Awkward() (benchresult.Bench, crashresult.Crash) {
	text, settings := AwkwardText, map[string]string{markup: longest}
	bench := benchresult.Bench{Partial: text, Command: []string{text}, Version: text, Machine: benchresult.Machine{CPU: text, MountOptions: text}}
	for _, load := range []benchresult.BenchCase{
		{Workload: "<script>"}, {Workload: text, Knob: "rate", Value: 1e3}, {Workload: text, Knob: "rate", Value: 1e5},
		{Workload: "odd", Knob: text, Value: 1}, {Workload: "odd", Knob: text, Value: 2},
	} {
		for i, store := range []string{"sound", markup, longest} {
			load.Store, load.Promise = store, "power"
			bench.Summaries = append(bench.Summaries, Measured(store, float64(1000*(i+1)), func(s *benchresult.BenchSummary) {
				s.BenchCase = load
				s.Notes, s.Settings = []string{text}, settings
				s.EndToEndNS = s.AppendNS
				s.Search = []benchresult.RateTrial{{AppendP99NS: 9}, {Rate: 10, AppendP99NS: 5}, {Rate: 900, AppendP99NS: 7}}
			}))
			bench.Runs = append(bench.Runs, benchresult.BenchRun{BenchCase: load, MessagesPerSecond: new(1.0), Timeline: []benchresult.Interval{
				{Seconds: 1, MessagesPerSecond: 5, AppendNS: benchresult.Latency{P99: 100}}, {StartSeconds: 1, Seconds: 1},
			}})
		}
	}
	liar := Tested(markup, Broken, func(c *crashresult.Target) {
		texts := []string{text}
		c.Doubts, c.NotCovered, c.Faults = texts, texts, texts
		c.Workload = text
		v := &c.Violations[0]
		v.Message, v.Signature, v.Replay = text, text, text
		v.Cause, v.Explanation, v.Site, v.Trace[0].Text = text, text, text, text
		v.Timeline[0].Kind = markup
		v.Timeline[1].Losses[0].File = text
	})
	crash := crashresult.Crash{Stores: []crashresult.Target{Tested("sound"), liar}, KnownUnseen: []string{text}}
	return bench, crash
}

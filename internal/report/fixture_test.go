package report

import (
	benchresult "example.com/commitlab/internal/bench/result"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/report/reporttest"
)

type summary = benchresult.BenchSummary

var (
	around   = reporttest.Around
	measured = reporttest.Measured
	tested   = reporttest.Tested
	broken   = reporttest.Broken
)

func targetsOf(rows ...crashresult.Target) []Target {
	return Input{Crashes: []CrashResult{{Crash: crashresult.Crash{Stores: rows}}}}.Targets()
}

func awkwardInput() Input {
	bench, crash := reporttest.Awkward()
	return Input{Benches: []benchresult.Bench{bench}, Crashes: []CrashResult{{crash, reporttest.AwkwardText}}}
}

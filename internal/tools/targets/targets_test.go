package main

import (
	"strings"
	"testing"

	benchresult "example.com/commitlab/internal/bench/result"
)

func TestRatiosAreJudgedInTheRightDirection(t *testing.T) {
	row := func(store, workload string, median float64) summary {
		e := &benchresult.Estimate{Median: median}
		return summary{
			BenchCase: benchresult.BenchCase{Store: store, Workload: workload}, Verdict: benchresult.BenchHeld,
			MessagesPerSecond: e, OpenAfterKillNS: e,
		}
	}
	var out strings.Builder
	table := tableOf([]summary{
		row("refstore", "max-1k", 900), row("rocketmq", "max-1k", 200), row("raw", "max-1k", 3000),
		row("refstore", "reopen", 10), row("rocketmq", "reopen", 100),
		row("refstore", "sustained", 900), row("rocketmq", "sustained", 100),
	}, verifyRatio([]byte("BenchmarkVerify-2 3 100 ns/op 1.5 cpu-verify/read 2.5 verify/read\nPASS\n")))
	printText(&out, table)
	printMarkdown(&out, table)
	text := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"max-1k: burst messages/s rocketmq 900 200 4.50 ≥ 4 met",
		"max-1k: burst messages/s raw 900 3.00 k 0.300 ≥ 0.55 MISSED",
		"settled messages/s rocketmq - - - ≥ 3 not measured", // The whole run's rate is not the settled one.
		"after a kill rocketmq 10.0 ns 100 ns 0.100 ≤ 0.2 met",
		"| target | | |---|---|---|---|---|---|---| | sustained",
		"a plain read - - 2.50 ≤ 2 MISSED",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
}

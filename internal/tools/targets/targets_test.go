package main

import (
	"strings"
	"testing"

	benchresult "example.com/commitlab/internal/bench/result"
)

func TestRatiosAreJudgedInTheRightDirection(t *testing.T) {
	row := func(store, workload string, value, median float64) summary {
		e := &benchresult.Estimate{Median: median}
		return summary{
			BenchCase: benchresult.BenchCase{Store: store, Workload: workload, Value: value},
			Verdict:   benchresult.BenchHeld, Runs: 6,
			MessagesPerSecond: e, AnonRSSBytes: e, OpenAfterKillNS: e,
		}
	}
	var out strings.Builder
	show(&out, targets(map[string][]summary{
		"table":   {row("refstore", "max-1k", 0, 900), row("rocketmq", "max-1k", 0, 200), row("raw", "max-1k", 0, 3000)},
		"history": {row("refstore", "reopen", 1, 100), row("refstore", "reopen", 10, 120)},
	}))
	text := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"max-1k: messages/s rocketmq 900 200 4.50 ≥ 3 met",
		"max-1k: messages/s raw 900 3.00 k 0.300 ≥ 0.4 MISSED",
		"max-1k: messages/s kafka - - - ≥ 1 not measured",
		"anonymous memory rocketmq 900 B 200 B 4.50 ≤ 0.1 MISSED",
		"history refstore 120 ns 100 ns 1.20 ≤ 1.5 met",
		"2 met, 2 missed, 33 not measured",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
}

package main

import (
	"fmt"
	"io"
	"slices"

	"example.com/commitlab/internal/bench/figure"
	benchrender "example.com/commitlab/internal/bench/render"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/internal/text/units"
)

const (
	rocketMQ    = "rocketmq"
	verifyBound = 2
)

type summary = benchresult.BenchSummary

// target bounds the ratio of a figure of refstore's to the same figure of another store.
// The bound is a floor if higher is better, and otherwise a ceiling.
type target struct {
	workload, name string
	figure         *figure.Figure
	against        string
	bound          float64
}

var targets = []target{
	{"sustained", "settled messages/s", figure.Settled, rocketMQ, 3},
	{"sustained", "or, if the disk limits both", figure.Settled, driver.Raw, 0.85},
	{"max-1k", "burst messages/s", figure.Throughput, rocketMQ, 4},
	{"max-1k", "burst messages/s", figure.Throughput, driver.Raw, 0.55},
	{"max-100b", "burst messages/s", figure.Throughput, rocketMQ, 4},
	{"max-100b", "burst messages/s", figure.Throughput, driver.Raw, 0.35},
	{"queues-10k", "burst messages/s", figure.Throughput, rocketMQ, 4},
	{"sync-1", "burst messages/s", figure.Throughput, driver.Raw, 0.9},
	{"sync-64", "burst messages/s", figure.Throughput, driver.Raw, 0.9},
	{"steady", "append p99 at 100 k/s", figure.AppendP99, driver.Raw, 2},
	{"reopen", "10,000 queues, after a kill", figure.OpenAfterKill, rocketMQ, 0.2},
}

func (t target) row(measured []summary) []string {
	of := func(store string) *benchresult.Estimate {
		i := slices.IndexFunc(measured, func(s summary) bool { return s.Workload == t.workload && s.Store == store })
		if i < 0 {
			return nil
		}
		return t.figure.OfCase(&measured[i])
	}
	ours, theirs := of(driver.Refstore), of(t.against)
	cells, ratio := []string{t.workload + ": " + t.name, t.against, "-", "-"}, 0.0
	if ours != nil && theirs != nil {
		cells[2], cells[3] = t.figure.CellWithInterval(ours), t.figure.CellWithInterval(theirs)
		ratio = ours.Median / theirs.Median
	}
	return append(cells, judge(ratio, t.bound, t.figure.HigherIsBetter)...)
}

// judge returns the last three cells of a row. A ratio of 0 was not measured.
func judge(ratio, bound float64, higherIsBetter bool) []string {
	wanted, met := fmt.Sprintf("≤ %g", bound), ratio <= bound
	if higherIsBetter {
		wanted, met = fmt.Sprintf("≥ %g", bound), ratio >= bound
	}
	switch {
	case ratio == 0:
		return []string{"-", wanted, "not measured"}
	case met:
		return []string{units.Number(ratio), wanted, "met"}
	}
	return []string{units.Number(ratio), wanted, "MISSED"}
}

func tableOf(measured []summary, verifyRatio float64) [][]string {
	table := [][]string{{"figure", "against", "refstore", "theirs", "ratio", "target", ""}}
	for _, t := range targets {
		table = append(table, t.row(measured))
	}
	return append(table, append([]string{"verify: time for 10 GiB", "a plain read", "-", "-"}, judge(verifyRatio, verifyBound, false)...))
}

func printText(out io.Writer, table [][]string) { benchrender.Table(out, 2, table) }

func printMarkdown(out io.Writer, table [][]string) {
	fmt.Fprint(out, plain.MarkdownHeader(table[0]...))
	for _, row := range table[1:] {
		fmt.Fprint(out, plain.MarkdownRow(row...))
	}
}

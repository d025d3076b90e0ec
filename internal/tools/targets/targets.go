package main

import (
	"fmt"
	"io"

	"example.com/commitlab/internal/bench/figure"
	benchrender "example.com/commitlab/internal/bench/render"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/text/units"
)

const rocketMQ = "rocketmq"

type summary = benchresult.BenchSummary

// target bounds the ratio of a figure of ours to the same figure of another case. The
// bound is a floor if higher is better, and otherwise a ceiling.
type target struct {
	name         string
	figure       *figure.Figure
	against      string
	ours, theirs summary // zero if not measured
	bound        float64
}

func (t target) metBy(ratio float64) bool {
	if t.figure.HigherIsBetter {
		return ratio >= t.bound
	}
	return ratio <= t.bound
}

// speedBounds are the least ratios of throughput. A bound of 0 is no target. Against
// every other peer the bound is 1.
var speedBounds = []struct {
	workload      string
	rocketMQ, raw float64
}{
	{"max-1k", 3, 0.4},
	{"max-100b", 4, 0.3},
	{"queues-10k", 3, 0},
	{"sync-1", 2, 0.9},
	{"sync-64", 3, 0.35},
}

func targets(parts map[string][]summary) (all []target) {
	add := func(part, workload, name string, f *figure.Figure, against string, bound float64) {
		t := target{name: workload + ": " + name, figure: f, against: against, bound: bound}
		for _, s := range parts[part] {
			if s.Workload == workload && s.Store == driver.Refstore {
				t.ours = s
			} else if s.Workload == workload && s.Store == against {
				t.theirs = s
			}
		}
		all = append(all, t)
	}
	for _, row := range speedBounds {
		add("table", row.workload, "messages/s", figure.Throughput, rocketMQ, row.rocketMQ)
		if row.raw > 0 {
			add("table", row.workload, "messages/s", figure.Throughput, driver.Raw, row.raw)
		}
		for _, peer := range []string{"kafka", "jetstream", "pebble", "wal"} {
			add("table", row.workload, "messages/s", figure.Throughput, peer, 1)
		}
	}
	add("table", "max-1k", "anonymous memory", figure.Memory, rocketMQ, 0.1)
	add("steady", "steady", "append p99", figure.AppendP99, rocketMQ, 0.2)
	add("steady", "steady", "append p99.9", figure.AppendP999, rocketMQ, 0.2)
	add("steady", "steady", "end-to-end p99", figure.EndToEndP99, rocketMQ, 0.2)
	add("steady", "steady", "end-to-end p99.9", figure.EndToEndP999, rocketMQ, 0.2)
	add("open", "reopen", "10,000 queues, after a close", figure.OpenAfterClose, rocketMQ, 0.2)
	add("open", "reopen", "10,000 queues, after a kill", figure.OpenAfterKill, rocketMQ, 0.2)

	history := target{name: "reopen: ten times the history", figure: figure.OpenAfterKill, against: driver.Refstore, bound: 1.5}
	if points := parts["history"]; len(points) == 2 && points[1].Value == 10*points[0].Value {
		history.ours, history.theirs = points[1], points[0]
	}
	return append(all, history)
}

func show(out io.Writer, all []target) {
	table := [][]string{{"figure", "against", "refstore", "theirs", "ratio", "target", ""}}
	var met, missed int
	for _, t := range all {
		bound := fmt.Sprintf("≥ %g", t.bound)
		if !t.figure.HigherIsBetter {
			bound = fmt.Sprintf("≤ %g", t.bound)
		}
		ours, theirs := t.figure.OfCase(&t.ours), t.figure.OfCase(&t.theirs)
		if ours == nil || theirs == nil {
			table = append(table, []string{t.name, t.against, "-", "-", "-", bound, "not measured"})
			continue
		}
		ratio, outcome := ours.Median/theirs.Median, "met"
		if !t.metBy(ratio) {
			outcome = "MISSED"
			missed++
		} else {
			met++
		}
		if min(t.ours.Runs, t.theirs.Runs) < benchresult.RunsForInterval {
			outcome += " (too few runs)"
		}
		table = append(table, []string{
			t.name, t.against, t.figure.CellWithInterval(ours), t.figure.CellWithInterval(theirs),
			units.Number(ratio), bound, outcome,
		})
	}
	benchrender.Table(out, 2, table)
	fmt.Fprintf(out, "\n%d met, %d missed, %d not measured\n", met, missed, len(all)-met-missed)
}

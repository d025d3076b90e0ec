package main

import (
	"fmt"
	"io"

	benchrender "example.com/commitlab/internal/bench/render"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/text/units"
)

const (
	rocketMQ  = "rocketmq"
	leastRuns = 6
)

type summary = benchresult.BenchSummary

// target bounds the ratio of a figure of ours to the same figure of another case.
type target struct {
	figure
	against      string
	ours, theirs summary // zero if not measured
	bound        float64
}

type figure struct {
	name          string
	of            func(summary) *benchresult.Estimate
	format        func(float64) string
	lowerIsBetter bool
}

func timeFigure(name string, of func(summary) *benchresult.Estimate) figure {
	return figure{name, of, units.Duration, true}
}

func tails(name string, of func(summary) *benchresult.LatencySummary) []figure {
	at := func(percentile string, pick func(*benchresult.LatencySummary) *benchresult.Estimate) figure {
		return timeFigure(name+" "+percentile, func(s summary) *benchresult.Estimate {
			if of(s) == nil {
				return nil
			}
			return pick(of(s))
		})
	}
	return []figure{
		at("p99", func(l *benchresult.LatencySummary) *benchresult.Estimate { return &l.P99 }),
		at("p99.9", func(l *benchresult.LatencySummary) *benchresult.Estimate { return &l.P999 }),
	}
}

func targets(parts map[string][]summary) (all []target) {
	add := func(part, workload string, f figure, against string, bound float64) {
		t := target{figure: f, against: against, bound: bound}
		t.name = workload + ": " + f.name
		for _, s := range parts[part] {
			if s.Workload == workload && s.Store == driver.Refstore {
				t.ours = s
			} else if s.Workload == workload && s.Store == against {
				t.theirs = s
			}
		}
		all = append(all, t)
	}
	speed := figure{"messages/s", func(s summary) *benchresult.Estimate { return s.MessagesPerSecond }, units.Count, false}
	for _, row := range []struct {
		workload      string
		rocketMQ, raw float64
	}{{"max-1k", 3, 0.4}, {"max-100b", 4, 0.3}, {"queues-10k", 3, 0}, {"sync-1", 2, 0.9}, {"sync-64", 3, 0.35}} {
		add("table", row.workload, speed, rocketMQ, row.rocketMQ)
		if row.raw > 0 {
			add("table", row.workload, speed, driver.Raw, row.raw)
		}
		for _, peer := range []string{"kafka", "jetstream", "pebble", "wal"} {
			add("table", row.workload, speed, peer, 1)
		}
	}
	add("table", "max-1k", figure{"anonymous memory", func(s summary) *benchresult.Estimate { return s.AnonRSSBytes }, units.Bytes, true}, rocketMQ, 0.1)
	for _, f := range append(
		tails("append", func(s summary) *benchresult.LatencySummary { return s.AppendNS }),
		tails("end-to-end", func(s summary) *benchresult.LatencySummary { return s.EndToEndNS })...) {
		add("steady", "steady", f, rocketMQ, 0.2)
	}
	afterKill := func(s summary) *benchresult.Estimate { return s.OpenAfterKillNS }
	add("open", "reopen", timeFigure("10,000 queues, after a close", func(s summary) *benchresult.Estimate { return s.OpenAfterCloseNS }), rocketMQ, 0.2)
	add("open", "reopen", timeFigure("10,000 queues, after a kill", afterKill), rocketMQ, 0.2)

	history := target{figure: timeFigure("reopen: ten times the history", afterKill), against: driver.Refstore, bound: 1.5}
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
		if t.lowerIsBetter {
			bound = fmt.Sprintf("≤ %g", t.bound)
		}
		ours, theirs := t.of(t.ours), t.of(t.theirs)
		if ours == nil || theirs == nil {
			table = append(table, []string{t.name, t.against, "-", "-", "-", bound, "not measured"})
			continue
		}
		ratio, outcome := ours.Median/theirs.Median, "met"
		if t.lowerIsBetter && ratio > t.bound || !t.lowerIsBetter && ratio < t.bound {
			outcome = "MISSED"
			missed++
		} else {
			met++
		}
		if min(t.ours.Runs, t.theirs.Runs) < leastRuns {
			outcome += " (too few runs)"
		}
		table = append(table, []string{
			t.name, t.against, benchrender.WithInterval(ours, t.format), benchrender.WithInterval(theirs, t.format), units.Number(ratio), bound, outcome,
		})
	}
	benchrender.Table(out, 2, table)
	fmt.Fprintf(out, "\n%d met, %d missed, %d not measured\n", met, missed, len(all)-met-missed)
}

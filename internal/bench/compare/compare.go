// Package compare decides whether a benchmark's result is worse than an earlier one.
//
// A gate that raises false alarms gets switched off, and one that passes on noise
// guards nothing, so there are three verdicts. Each metric of each case goes through
// three steps. An obstacle, such as too few runs, decides it without the figures.
// Otherwise the figures are judged by a threshold and a test of significance. Last,
// a verdict that the machine could have caused, in either direction, becomes undecided.
package compare

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/commitlab/internal/bench/figure"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/text/units"
)

// Verdict is what a comparison decides. A greater one outweighs a lesser.
type Verdict int

// The verdicts.
const (
	NotGated Verdict = iota
	Held
	Undecided
	Regression
)

func (v Verdict) String() string {
	return [...]string{"not gated", "held", "undecided", "REGRESSION"}[v]
}

// Outcome has a row for each metric of each case.
type Outcome struct {
	Verdict Verdict
	Doubts  []string // about the results as a whole
	Rows    []Row
}

// Row compares one metric. Without figures on both sides it has only a verdict
// and a reason.
type Row struct {
	Case          benchresult.BenchCase
	Metric        *Metric
	Before, After *benchresult.Estimate
	Change        float64 // of the median, as a share of Before
	P             float64 // of the Mann-Whitney test that the two are alike
	Verdict       Verdict
	Reason        string
}

// Metric is a figure that is gated.
type Metric struct {
	*figure.Figure
	Name string

	// A tail moves between two runs of the same build far more than within one, so
	// being surely worse is not enough: it must be surely worse by the threshold.
	volatile bool
}

// metrics lists what a change is gated on. Each further one would be another chance
// of a false alarm, so there is one for speed and one for the tail.
var metrics = []*Metric{
	{Figure: figure.Throughput, Name: "messages/s"},
	{Figure: figure.AppendP99, Name: "append p99", volatile: true},
}

// settled takes the place of throughput where there is retention, since a faster start can hide a slower rest.
var settled = &Metric{Figure: figure.Settled, Name: "settled/s"}

// worse returns the sign of a change for the worse.
func (m *Metric) worse() float64 {
	if m.HigherIsBetter {
		return -1
	}
	return 1
}

// Results compares two results. A change for the worse of more than threshold,
// which is a share such as 0.1, is a regression.
func Results(before, after benchresult.Bench, threshold float64) Outcome {
	c := Outcome{Verdict: Held}
	machines := machineDifferences(before.Machine, after.Machine)
	if machines != "" {
		c.Doubts = append(c.Doubts, "the machines differ: "+machines)
	}
	if before.Partial != "" {
		c.Doubts = append(c.Doubts, "OLD is partial: "+before.Partial)
	}
	if after.Partial != "" {
		c.Doubts = append(c.Doubts, "NEW is partial: "+after.Partial)
	}
	all := pairs(before, after)
	for _, p := range all {
		p.otherMachine = machines != ""
		p.threshold = threshold
		// The start is kept to the second, which two benchmarks can share. The length is kept to the nanosecond.
		p.interleaved = before.Started.Equal(after.Started) && before.Seconds == after.Seconds
		c.Rows = append(c.Rows, p.rows(all)...)
	}
	if !slices.ContainsFunc(c.Rows, func(row Row) bool { return row.Verdict != NotGated }) {
		c.Doubts = append(c.Doubts, "there is no store to compare")
	}
	if len(c.Doubts) > 0 {
		c.Verdict = Undecided
	}
	for _, row := range c.Rows {
		c.Verdict = max(c.Verdict, row.Verdict)
	}
	return c
}

func machineDifferences(a, b benchresult.Machine) string {
	var differences []string
	differ := func(what, a, b string) {
		if a != b {
			differences = append(differences, fmt.Sprintf("%s %q and %q", what, a, b))
		}
	}
	differ("system", a.OS, b.OS)
	differ("kernel", a.Kernel, b.Kernel)
	differ("CPU", a.CPU, b.CPU)
	differ("cores", fmt.Sprint(a.Cores), fmt.Sprint(b.Cores))
	differ("file system", a.FileSystem, b.FileSystem)
	// What the kernel leaves of the memory varies a little from boot to boot.
	x, y := float64(a.MemoryBytes), float64(b.MemoryBytes)
	if math.Abs(x-y) > x/20 {
		differ("memory", units.Bytes(x), units.Bytes(y))
	}
	return strings.Join(differences, "; ")
}

func (p *pair) rows(all []*pair) []Row {
	verdict, reason := p.obstacle()
	if len(p.before.scored) == 0 || len(p.after.scored) == 0 {
		return []Row{{Case: p.id, Verdict: verdict, Reason: reason}}
	}
	var rows []Row
	for _, metric := range metrics {
		if metric.Figure == figure.Throughput && p.before.shape.RetentionBytes > 0 {
			metric = settled
		}
		row := p.judge(metric)
		if reason != "" {
			row.Verdict, row.Reason = verdict, reason
		} else if doubt := p.doubt(row, all); doubt != "" {
			row.Verdict, row.Reason = Undecided, doubt
		}
		rows = append(rows, row)
	}
	return rows
}

// obstacle returns the verdict that the figures cannot change, if there is one.
func (p *pair) obstacle() (Verdict, string) {
	switch {
	case p.after.loss != "":
		return Regression, "NEW lost messages: " + p.after.loss
	case p.id.Store == benchresult.RawStore:
		return NotGated, "raw shows how the machine changed"
	case p.before.runs == 0:
		return NotGated, "only NEW has it"
	case p.after.runs == 0:
		return Undecided, "only OLD has it"
	case p.otherMachine:
		return Undecided, "the machines differ"
	case p.before.loss != "":
		return Undecided, "OLD lost messages, and has no score"
	case p.before.shape != p.after.shape:
		return Undecided, "the workload, its duration or its rate differs"
	case p.before.shape.FindRate:
		return Undecided, "each search for the highest rate is one sample; gate on a fixed --rate, or on max"
	case min(len(p.before.scored), len(p.after.scored)) < benchresult.RunsForInterval:
		return Undecided, fmt.Sprintf("each side needs %[1]d scored runs (--runs %[1]d)", benchresult.RunsForInterval)
	}
	return Held, ""
}

package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"example.com/commitlab/internal/bench/figure"
	benchresult "example.com/commitlab/internal/bench/result"
	crashrender "example.com/commitlab/internal/crash/render"
	"example.com/commitlab/internal/text/units"
)

// Comparison is the stores of one benchmark result under one load and promise.
type Comparison struct {
	benchresult.BenchCase
	Shape   benchresult.Shape
	Figure  *figure.Figure // what the stores are ranked by
	Entries []Entry        // best first, and those with no score last

	common commonFaults
}

// Entry is one store in a comparison.
type Entry struct {
	benchresult.BenchSummary
	CrashStatus CrashStatus           // by all its crash tests
	Ranked      CrashStatus           // by the faults that all the comparison's stores met
	Score       *benchresult.Estimate // by the comparison's figure; nil if there is none
	ScoreText   string                // the score in words
	Unsettled   bool                  // some run's rate never settled, so the score may not last

	evidence []Target
}

// Comparisons ranks the stores of bench under each of its loads, in the order run.
func Comparisons(bench benchresult.Bench, targets []Target) []Comparison {
	unsettled := map[benchresult.BenchCase]bool{}
	for _, run := range bench.Runs {
		if run.Sustained != nil && run.Sustained.Unsettled != "" {
			unsettled[run.BenchCase] = true
		}
	}
	var comparisons []Comparison
	index := map[benchresult.BenchCase]int{}
	for _, summary := range bench.Summaries {
		i, seen := index[summary.Load()]
		if !seen {
			i = len(comparisons)
			index[summary.Load()] = i
			comparisons = append(comparisons, Comparison{BenchCase: summary.Load(), Shape: summary.Shape})
		}
		entry := Entry{BenchSummary: summary, CrashStatus: crashStatusOf(summary, bench, targets)}
		entry.Unsettled = unsettled[summary.BenchCase]
		entry.evidence, _ = evidenceFor(summary, targets)
		comparisons[i].Entries = append(comparisons[i].Entries, entry)
	}
	for i := range comparisons {
		comparisons[i].rank(bench)
	}
	return comparisons
}

func (c *Comparison) rank(bench benchresult.Bench) {
	c.Figure = c.purpose()
	c.common = faultsInCommon(c.Entries)
	for i := range c.Entries {
		entry := &c.Entries[i]
		entry.Ranked = c.common.judge(*entry, bench)
		entry.Score = entry.Estimate(c.Figure)
		entry.ScoreText = "no score"
		if entry.Score != nil {
			entry.ScoreText = c.Figure.Unit.Format(entry.Score.Median)
		}
	}
	slices.SortStableFunc(c.Entries, func(a, b Entry) int {
		if order := cmp.Compare(c.tier(a), c.tier(b)); order != 0 || a.Score == nil {
			return order
		}
		if !c.Figure.HigherIsBetter {
			return cmp.Compare(a.Score.Median, b.Score.Median)
		}
		return cmp.Compare(b.Score.Median, a.Score.Median)
	})
}

// purpose returns the figure that the load is there to take.
func (c Comparison) purpose() *figure.Figure {
	for _, f := range []*figure.Figure{figure.OpenAfterKill, figure.ColdRead, figure.BacklogDrain} {
		if c.Has(f) {
			return f
		}
	}
	if c.Shape.Rate > 0 {
		return figure.AppendP99 // all that keep up have the same throughput
	}
	if c.Has(figure.Settled) {
		return figure.Settled
	}
	return figure.Throughput
}

// tier groups the stores of a ranking. A store that fell behind a fixed rate did less
// work than the others, so it comes after them whatever its score.
type tier int

const (
	canWin tier = iota
	fellBehind
	unscored
)

func (c Comparison) tier(entry Entry) tier {
	switch {
	case entry.Score == nil:
		return unscored
	case entry.Saturated && c.Shape.Rate > 0:
		return fellBehind
	}
	return canWin
}

// Answer says which store was fastest among those that kept their promise, under
// the faults that all met.
type Answer struct {
	Winner *Entry
	Remark string  // on the winner's lead, or why there is no winner
	Ahead  []Entry // the stores that were faster, but did not show that they keep it
}

// Answer returns the outcome of the comparison.
func (c Comparison) Answer() Answer {
	var answer Answer
	var kept []Entry
	for _, entry := range c.Entries {
		switch {
		case c.tier(entry) != canWin || entry.CrashStatus.Verdict == WriteOnly:
		case entry.Ranked.Verdict == Held:
			kept = append(kept, entry)
		case len(kept) == 0:
			answer.Ahead = append(answer.Ahead, entry)
		}
	}
	switch {
	case len(kept) > 1:
		answer.Winner, answer.Remark = &kept[0], c.lead(kept[0], kept[1])
	case len(kept) == 1:
		answer.Winner, answer.Remark = &kept[0], "the only one that qualifies"
	case len(answer.Ahead) == 0:
		answer.Remark = "no store kept up and got a score"
	default:
		answer.Remark = "no store here is shown to keep it"
	}
	return answer
}

// lead says by how much first beat second. Where their intervals overlap, another
// benchmark could well put them the other way round, so it claims no lead.
func (c Comparison) lead(first, second Entry) string {
	high, low := *first.Score, *second.Score
	if !c.Figure.HigherIsBetter {
		high, low = low, high
	}
	certain := high.Low != nil && low.High != nil
	if high.Median == low.Median || certain && *high.Low <= *low.High {
		return "too close to call against " + second.Store
	}
	text := "ahead of " + second.Store
	if low.Median > 0 {
		text = units.Number(high.Median/low.Median) + "× " + text
	}
	if !certain {
		text += ", on too few runs to be sure"
	}
	return text
}

// Caveats says what must be seen beside an entry's score, if anything.
func (e Entry) Caveats() string {
	var marks []string
	if e.RanUnder != "" && e.RanUnder != e.Promise {
		marks = append(marks, "ran under "+e.RanUnder)
	}
	if e.Saturated {
		marks = append(marks, "fell behind")
	}
	if e.Unsettled {
		marks = append(marks, "a run never settled")
	}
	if n := e.Clamped(); n > 0 {
		marks = append(marks, humanize.Comma(n)+" clamped")
	}
	return strings.Join(append(marks, crashrender.Pairs(e.Options)...), ", ")
}

// Name returns the workload, with the point of its sweep if it has one.
func (c Comparison) Name() string {
	if c.Knob == "" {
		return c.Workload
	}
	if c.Knob == "rate" && c.Value == 0 {
		return c.Workload + ", unpaced"
	}
	return fmt.Sprintf("%s, %s %s", c.Workload, c.Knob, knobFormat(c.Knob)(c.Value))
}

func knobFormat(knob string) func(float64) string {
	if knob == "size" || knob == "history" {
		return units.Bytes
	}
	return humanize.Commaf
}

// Describe returns the load in words.
func (c Comparison) Describe() string {
	shape := c.Shape
	parts := []string{
		units.Bytes(shape.MeanBodyBytes) + " bodies",
		units.Counted(shape.Producers, "producer"),
		units.Counted(shape.Queues, "queue"),
	}
	if shape.InFlight > 1 {
		parts = append(parts, units.Counted(shape.InFlight, "append")+" in flight")
	}
	if shape.Consumers > 0 {
		parts = append(parts, units.Counted(shape.Consumers, "consumer"))
	}
	if shape.MeanBatch > 1 {
		parts = append(parts, "batches of "+humanize.FtoaWithDigits(shape.MeanBatch, 1))
	}
	if shape.HistoryBytes > 0 {
		parts = append(parts, units.Bytes(float64(shape.HistoryBytes))+" of history")
	}
	if shape.BacklogBytes > 0 {
		parts = append(parts, "a backlog of "+units.Bytes(float64(shape.BacklogBytes)))
	}
	if shape.RetentionBytes > 0 {
		parts = append(parts, "expiry down to "+units.Bytes(float64(shape.RetentionBytes)))
	}
	switch {
	case shape.FindRate:
		parts = append(parts, "at the highest sustainable rate")
	case shape.Rate > 0:
		parts = append(parts, humanize.Commaf(shape.Rate)+" messages a second")
	default:
		parts = append(parts, "flat out")
	}
	return strings.Join(parts, ", ")
}

package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	benchresult "example.com/commitlab/internal/bench/result"
	crashrender "example.com/commitlab/internal/crash/render"
	"example.com/commitlab/internal/text/units"
)

// Contest is the stores of one benchmark result under one load and promise.
type Contest struct {
	benchresult.BenchCase
	Shape   benchresult.Shape
	Measure Measure
	Entries []Entry // best first, and those with no score last
}

// Entry is one store in a contest.
type Entry struct {
	benchresult.BenchSummary
	Standing Standing
	Score    *benchresult.Estimate // by the contest's measure; nil if there is none
	Figure   string                // the score in words
}

// Contests ranks the stores of bench under each of its loads, in the order run.
func Contests(bench benchresult.Bench, campaigns []Campaign) []Contest {
	var contests []Contest
	index := map[benchresult.BenchCase]int{}
	for _, summary := range bench.Summaries {
		i, seen := index[summary.Load()]
		if !seen {
			i, index[summary.Load()] = len(contests), len(contests)
			contests = append(contests, Contest{BenchCase: summary.Load(), Shape: summary.Shape})
		}
		contests[i].Entries = append(contests[i].Entries, Entry{BenchSummary: summary, Standing: standingOf(summary, bench, campaigns)})
	}
	for i := range contests {
		contests[i].rank()
	}
	return contests
}

func (c *Contest) rank() {
	c.Measure = c.purpose()
	for i := range c.Entries {
		entry := &c.Entries[i]
		if entry.Score, entry.Figure = c.Measure.Of(*entry), "no score"; entry.Score != nil {
			entry.Figure = c.Measure.Format(entry.Score.Median)
		}
	}
	slices.SortStableFunc(c.Entries, func(a, b Entry) int {
		if order := cmp.Compare(c.tier(a), c.tier(b)); order != 0 || a.Score == nil {
			return order
		}
		if c.Measure.LowerIsBetter {
			return cmp.Compare(a.Score.Median, b.Score.Median)
		}
		return cmp.Compare(b.Score.Median, a.Score.Median)
	})
}

// purpose returns the measure that the load is there to take.
func (c Contest) purpose() Measure {
	for _, measure := range []Measure{openAfterKill, coldRead, drain} {
		if measure.TakenIn(c.Entries) {
			return measure
		}
	}
	if c.Shape.Rate > 0 {
		return AppendP99 // all that keep up have the same throughput
	}
	return Throughput
}

// tier is 0 for a store that can win, 1 for one that fell behind the rate that
// all were set, and 2 for one with no score.
func (c Contest) tier(entry Entry) int {
	switch {
	case entry.Score == nil:
		return 2
	case entry.Saturated && c.Shape.Rate > 0:
		return 1
	}
	return 0
}

// Answer says which store was fastest among those that kept their promise.
type Answer struct {
	Winner *Entry
	Remark string  // on the winner's lead, or why there is no winner
	Ahead  []Entry // the stores that were faster, but did not show that they keep it
}

// Answer returns the outcome of the contest.
func (c Contest) Answer() Answer {
	var answer Answer
	var kept []Entry
	for _, entry := range c.Entries {
		switch {
		case c.tier(entry) > 0 || entry.Standing.Status == Yardstick:
		case entry.Standing.Status == Held:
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

func (c Contest) lead(first, second Entry) string {
	high, low := *first.Score, *second.Score
	if c.Measure.LowerIsBetter {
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
	if n := clampedValues(e.BenchSummary).Median; n > 0 {
		marks = append(marks, humanize.Commaf(n)+" clamped")
	}
	return strings.Join(append(marks, crashrender.Pairs(e.Options)...), ", ")
}

// Name returns the workload, with the point of its sweep if it has one.
func (c Contest) Name() string {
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
func (c Contest) Describe() string {
	shape := c.Shape
	parts := []string{units.Bytes(shape.MeanBodyBytes) + " bodies", units.Counted(shape.Producers, "producer"), units.Counted(shape.Queues, "queue")}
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

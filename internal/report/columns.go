package report

import (
	"slices"

	"example.com/commitlab/internal/bench/figure"
	benchresult "example.com/commitlab/internal/bench/result"
)

// Estimate returns the entry's value of a figure, or nil if it was not taken or
// cannot be trusted.
func (e Entry) Estimate(f *figure.Figure) *benchresult.Estimate { return f.OfCase(&e.BenchSummary) }

// Text returns the entry's value of a figure in words, or a dash.
func (e Entry) Text(f *figure.Figure) string {
	if estimate := e.Estimate(f); estimate != nil {
		return f.Unit.Format(estimate.Median)
	}
	return "–"
}

// Interval returns the 95% confidence interval of a figure in words, if it has one.
func (e Entry) Interval(f *figure.Figure) string {
	estimate := e.Estimate(f)
	if !estimate.HasInterval() {
		return ""
	}
	return f.Unit.Format(*estimate.Low) + " to " + f.Unit.Format(*estimate.High)
}

// Has reports whether the figure was taken for any of the comparison's stores.
func (c Comparison) Has(f *figure.Figure) bool {
	return slices.ContainsFunc(c.Entries, func(entry Entry) bool { return entry.Estimate(f) != nil })
}

// table is a comparison's entries, by those figures of some groups that were taken.
type table struct {
	Entries []Entry
	Columns []*figure.Figure
}

func (c comparisonView) SpeedTable() table {
	return c.table(figure.Speed, figure.Recovery, figure.Append, figure.Delivery)
}

func (c comparisonView) CostTable() table { return c.table(figure.Cost) }

func (c comparisonView) ErrorTable() table { return c.table(figure.Instrument) }

func (c comparisonView) table(groups ...figure.Group) table {
	columns := slices.DeleteFunc(figure.In(groups...), func(f *figure.Figure) bool { return f.Title == "" || !c.Has(f) })
	return table{c.Entries, columns}
}

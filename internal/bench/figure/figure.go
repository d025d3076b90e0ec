// Package figure is the catalogue of what a benchmark reports: throughput, latency
// percentiles, costs and so on. The summaries in result.json, the terminal's tables,
// result.csv, result.txt and the HTML report are all made by walking [All], so a
// figure that is added there appears in each. `bench compare` and the speed targets
// pick theirs from it by name.
package figure

import (
	"fmt"
	"slices"

	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/text/units"
)

type (
	run      = benchresult.BenchRun
	summary  = benchresult.BenchSummary
	estimate = benchresult.Estimate
)

// Figure is one number that a benchmark reports, for a run or for a case.
type Figure struct {
	// Each output has its own label for a figure, and leaves out one that has none.
	Title   string // in the HTML report
	Heading string // in the terminal, where a bare "p99" continues the column before
	Column  string // in result.csv
	GoUnit  string // in result.txt

	Group          Group
	Unit           Unit
	HigherIsBetter bool

	// ShowInterval adds the confidence interval to the terminal's cell.
	ShowInterval bool
	// PacedOnly keeps the figure out of the terminal for a run that went flat out.
	PacedOnly bool

	// ofRun reads or computes the figure of one run. 0 means that it was not taken.
	ofRun func(*run) float64

	// A figure of a case has one of these two. With savedIn, [Summarise] saves the
	// estimate over the runs in that field. With ofCase, it is read from other fields.
	savedIn func(*summary) **estimate
	ofCase  func(*summary) *estimate
}

// Group is a set of figures that belong in one table. Each output arranges the
// groups to suit its width.
type Group int

// The groups.
const (
	Speed      Group = iota // how much was written
	Append                  // how long a producer waited
	Delivery                // how long the store itself took, and a consumer waited
	Recovery                // catching up, reading from the disk, and opening
	Cost                    // what the store used of the machine
	Instrument              // how far the measurement can be trusted
)

// Unit writes a figure's values for people.
type Unit struct {
	Format func(float64) string // for a value that stands alone
	Cell   func(float64) string // for one in a terminal's column, under a heading
}

func plainUnit(format func(float64) string) Unit { return Unit{Format: format, Cell: format} }

var (
	nanoseconds = plainUnit(units.Duration)
	byteSize    = plainUnit(units.Bytes)
	number      = plainUnit(units.Number)
	wholeNumber = plainUnit(units.Whole)
	perSecond   = Unit{Format: func(n float64) string { return units.Count(n) + "/s" }, Cell: units.Count}
	share       = Unit{Format: func(n float64) string { return units.Number(100*n) + "%" }, Cell: units.Percent}
)

// In returns the figures of the given groups, group by group.
func In(groups ...Group) []*Figure {
	var figures []*Figure
	for _, group := range groups {
		for _, f := range All {
			if f.Group == group {
				figures = append(figures, f)
			}
		}
	}
	return figures
}

// OfRun returns the figure of one run, or 0 if it was not taken.
func (f *Figure) OfRun(r *benchresult.BenchRun) float64 {
	if f.ofRun == nil {
		return 0
	}
	return f.ofRun(r)
}

// OfCase returns the figure over all the runs of a case. It is nil if the figure was
// not taken, or the case has no score.
func (f *Figure) OfCase(s *benchresult.BenchSummary) *benchresult.Estimate {
	switch {
	case !s.Verdict.Scored():
		return nil
	case f.savedIn != nil:
		return *f.savedIn(s)
	case f.ofCase != nil:
		return f.ofCase(s)
	}
	return nil
}

// CellWithInterval formats an estimate as its median and the wider side of its
// interval, as in "1.20 M ±3%". A nil estimate gives "".
func (f *Figure) CellWithInterval(e *benchresult.Estimate) string {
	if e == nil {
		return ""
	}
	if !e.HasInterval() || e.Median == 0 {
		return f.Unit.Cell(e.Median)
	}
	wider := max(*e.High-e.Median, e.Median-*e.Low)
	return fmt.Sprintf("%s ±%.0f%%", f.Unit.Cell(e.Median), 100*wider/e.Median)
}

// Summarise estimates each saved figure over the scored runs of a case, and stores
// it in the case's summary.
func Summarise(s *benchresult.BenchSummary, runs []benchresult.BenchRun) {
	for _, f := range All {
		if f.savedIn == nil {
			continue
		}
		taken := slices.DeleteFunc(f.Values(runs), func(value float64) bool { return value <= 0 })
		*f.savedIn(s) = benchresult.NewEstimate(taken)
	}
}

// Values returns the figure of each run.
func (f *Figure) Values(runs []benchresult.BenchRun) []float64 {
	values := make([]float64, len(runs))
	for i := range runs {
		values[i] = f.OfRun(&runs[i])
	}
	return values
}

package result

import (
	"math"
	"slices"

	"golang.org/x/perf/benchmath"
)

// Estimate is the median of the repetitions. Low and High bound its 95%
// confidence interval, and are nil with fewer than [RunsForInterval].
type Estimate struct {
	Median float64  `json:"median"`
	Low    *float64 `json:"low"`
	High   *float64 `json:"high"`
}

// RunsForInterval is the fewest runs that give a confidence interval. The interval
// assumes no distribution, so at its widest it spans all the runs. The true median
// lies outside five runs one time in 16, and outside six one time in 32.
const RunsForInterval = 6

// NewEstimate returns the median of values with its interval, or nil for no values.
func NewEstimate(values []float64) *Estimate {
	if len(values) == 0 {
		return nil
	}
	sample := benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds) // it sorts what it is given
	summary := benchmath.AssumeNothing.Summary(sample, 0.95)
	estimate := &Estimate{Median: summary.Center}
	if !math.IsInf(summary.Lo, 0) && !math.IsInf(summary.Hi, 0) {
		estimate.Low, estimate.High = &summary.Lo, &summary.Hi
	}
	return estimate
}

// HasInterval reports whether there is an estimate, and it has both bounds.
func (e *Estimate) HasInterval() bool { return e != nil && e.Low != nil && e.High != nil }

// NotableInterference is the share of the CPU whose loss is enough to mislead. It
// equals the change on which `bench compare` fails by default.
const NotableInterference = 0.1

// Interference returns the median share of the CPU that other programs took during runs.
func Interference(runs []BenchRun) float64 {
	if len(runs) == 0 {
		return 0
	}
	shares := make([]float64, len(runs))
	for i, run := range runs {
		shares[i] = run.Interference
	}
	return NewEstimate(shares).Median
}

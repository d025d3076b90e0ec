package compare

import (
	"fmt"
	"slices"

	"github.com/aclements/go-moremath/stats"

	benchresult "example.com/commitlab/internal/bench/result"
)

const (
	// alpha is the chance of calling two alike samples different.
	alpha = 0.05

	// passMargin is how far beyond the threshold a pass must rule out a fall in
	// throughput. With none, a store that is just within the threshold could never
	// pass. With no such rule at all, noise alone would let any store pass.
	passMargin = 0.1
)

// advice says how to get a verdict where noise prevented one.
func (p *pair) advice() string {
	if p.interleaved {
		return "use more runs"
	}
	return "use more runs, or interleave the two builds"
}

func (p *pair) judge(metric *Metric) Row {
	return p.judgeValues(metric, p.before.values(metric), p.after.values(metric))
}

func (p *pair) judgeValues(metric *Metric, before, after []float64) Row {
	row := Row{
		Case: p.id, Metric: metric, Verdict: Held,
		Before: benchresult.NewEstimate(before), After: benchresult.NewEstimate(after),
		P: pValue(before, after),
	}
	if row.After.Median != row.Before.Median {
		row.Change = row.After.Median/row.Before.Median - 1
	}
	// The bar is what the new values must surely be worse than.
	bar, barP := before, row.P
	if metric.volatile {
		bar = scaled(before, 1+metric.worse()*p.threshold)
		barP = pValue(bar, after)
	}
	sure := barP < alpha || p.roundsAgree(bar, after, metric.worse())
	beyond := row.Change*metric.worse() > p.threshold
	switch {
	case beyond && sure:
		row.Verdict = Regression
		if barP >= alpha {
			row.Reason = "the rounds, compared one by one, agree that it is worse; p does not take them in pairs"
		}
	case beyond:
		row.Verdict, row.Reason = Undecided, "worse, but within the noise; "+p.advice()
	}
	return row
}

// roundsAgree reports whether after surely lies on one side of before, round by
// round. That cancels whatever drift the runs of a round share.
func (p *pair) roundsAgree(before, after []float64, side float64) bool {
	if !p.interleaved || len(before) != len(after) {
		return false
	}
	leads := make([]float64, len(before))
	for i := range leads {
		leads[i] = side * (after[i] - before[i])
	}
	low := benchresult.NewEstimate(leads).Low
	return low != nil && *low > 0
}

func scaled(values []float64, factor float64) []float64 {
	values = slices.Clone(values)
	for i := range values {
		values[i] *= factor
	}
	return values
}

// pValue is that of the two-sided Mann-Whitney test. The library's own two-sided test takes
// the distribution for symmetric, which it is not with ties and unequal numbers of runs.
// So this asks it for each tail.
func pValue(a, b []float64) float64 {
	less, err := stats.MannWhitneyUTest(a, b, stats.LocationLess)
	greater, swappedErr := stats.MannWhitneyUTest(b, a, stats.LocationLess)
	if err != nil || swappedErr != nil {
		return 1 // All the values are equal, or a side has none.
	}
	return min(1, 2*min(less.P, greater.P))
}

// doubt says why the machine, and not the store, may be behind a row's verdict.
func (p *pair) doubt(row Row, all []*pair) string {
	busier := benchresult.Interference(p.after.scored) - benchresult.Interference(p.before.scored)
	corrected := row.Verdict
	if before, after, ok := p.withoutDrift(row.Metric); ok {
		corrected = p.judgeValues(row.Metric, before, after).Verdict
	}
	switch {
	case row.Verdict == Held && busier < -benchresult.NotableInterference:
		return "other programs took more of the CPU during OLD, which could hide a regression"
	case row.Verdict == Held && corrected != Held:
		return "the machine was faster during NEW, which could hide a regression; " + p.advice()
	case row.Verdict == Held && p.tooNoisyToPass(row.Metric):
		return fmt.Sprintf("too noisy to rule out a fall of %.0f%%; %s", 100*(p.threshold+passMargin), p.advice())
	case row.Verdict == Regression && busier > benchresult.NotableInterference:
		return "other programs took more of the CPU during NEW"
	case row.Verdict == Regression && p.rawSlowedAsMuch(row.Metric, row.Change, all):
		return "raw changed with it, so the machine may be the cause"
	case row.Verdict == Regression && corrected != Regression:
		return "the machine's own speed changed, and may be the cause; " + p.advice()
	}
	return ""
}

// tooNoisyToPass reports whether the runs are so scattered that a real fall, well
// beyond the threshold, would look the same. A tail is exempt, because it is always
// scattered and would leave most comparisons undecided.
func (p *pair) tooNoisyToPass(metric *Metric) bool {
	if metric.volatile {
		return false
	}
	bar := scaled(p.before.values(metric), 1+metric.worse()*(p.threshold+passMargin))
	after := p.after.values(metric)
	const oneSided = 2 * alpha
	return pValue(bar, after) >= oneSided && !p.roundsAgree(bar, after, -metric.worse())
}

// rawSlowedAsMuch reports whether raw, on the same load, surely got worse by
// enough to bring the change within the threshold.
func (p *pair) rawSlowedAsMuch(metric *Metric, change float64, all []*pair) bool {
	for _, raw := range all {
		if raw.id.Store != benchresult.RawStore || raw.id.Load() != p.id.Load() {
			continue
		}
		if len(raw.before.scored) == 0 || len(raw.after.scored) == 0 {
			return false
		}
		control := raw.judge(metric)
		changeAgainstRaw := (1+change)/(1+control.Change) - 1
		return control.P < alpha && changeAgainstRaw*metric.worse() <= p.threshold
	}
	return false
}

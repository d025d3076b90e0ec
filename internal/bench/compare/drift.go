package compare

import (
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"

	benchresult "example.com/commitlab/internal/bench/result"
)

// withoutDrift returns both sides' values as if the machine had kept one speed. ok is
// false if there is nothing to correct, or nothing to correct it with.
//
// Each run comes with a calibration: the time that a fixed piece of work took just
// then. If a store's speed followed the machine's exactly, multiplying its throughput
// by that time would cancel the drift. Not every store does, and correcting one that
// mostly waits for something else would add the calibration's noise to it. The runs
// show how closely it follows: if the store varies half as much as the calibration,
// it can depend on it at most half as much, so it gets half the correction.
func (p *pair) withoutDrift(metric *Metric) (before, after []float64, ok bool) {
	unmeasured := func(run benchresult.BenchRun) bool { return run.CalibrationNS <= 0 || metric.OfRun(&run) <= 0 }
	if p.interleaved || slices.ContainsFunc(slices.Concat(p.before.scored, p.after.scored), unmeasured) {
		return nil, nil, false
	}
	storeSpread := p.spread(metric.OfRun)
	machineSpread := p.spread(func(run *benchresult.BenchRun) float64 { return run.CalibrationNS })
	dependence := 1.0
	if storeSpread < machineSpread {
		dependence = storeSpread / machineSpread
	}
	correct := func(s side) []float64 {
		values := s.values(metric)
		for i, run := range s.scored {
			values[i] *= math.Pow(run.CalibrationNS, -metric.worse()*dependence)
		}
		return values
	}
	return correct(p.before), correct(p.after), true
}

// spread is how much a figure varies, relatively, within the two sides.
func (p *pair) spread(value func(*benchresult.BenchRun) float64) float64 {
	variance := 0.0
	for _, s := range []side{p.before, p.after} {
		logs := make([]float64, len(s.scored))
		for i, run := range s.scored {
			logs[i] = math.Log(value(&run))
		}
		variance += stats.Variance(logs)
	}
	return math.Sqrt(variance)
}

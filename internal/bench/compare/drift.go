package compare

import (
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"

	benchresult "example.com/commitlab/internal/bench/result"
)

// withoutDrift returns both sides' values as if the machine had kept one speed,
// going by the yardstick that was timed around each run. ok is false if there is
// nothing to correct, or nothing to correct it with.
func (p *pair) withoutDrift(metric *Metric) (before, after []float64, ok bool) {
	unmeasured := func(run benchresult.BenchRun) bool { return run.YardstickNS <= 0 || metric.of(run) <= 0 }
	if p.interleaved || slices.ContainsFunc(slices.Concat(p.before.scored, p.after.scored), unmeasured) {
		return nil, nil, false
	}
	// A store that stays steady while the yardstick wavers does not depend on it.
	yardstick := func(run benchresult.BenchRun) float64 { return run.YardstickNS }
	dependence := 1.0
	if own, machine := p.spread(metric.of), p.spread(yardstick); own < machine {
		dependence = own / machine
	}
	correct := func(s side) []float64 {
		values := s.values(metric)
		for i, run := range s.scored {
			values[i] *= math.Pow(run.YardstickNS, -metric.worse*dependence)
		}
		return values
	}
	return correct(p.before), correct(p.after), true
}

// spread is how much a figure varies, relatively, within the two sides.
func (p *pair) spread(figure func(benchresult.BenchRun) float64) float64 {
	variance := 0.0
	for _, s := range []side{p.before, p.after} {
		logs := make([]float64, len(s.scored))
		for i, run := range s.scored {
			logs[i] = math.Log(figure(run))
		}
		variance += stats.Variance(logs)
	}
	return math.Sqrt(variance)
}

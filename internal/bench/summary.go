package bench

import (
	"math"
	"path/filepath"
	"slices"

	"golang.org/x/perf/benchmath"

	"example.com/commitlab/internal/bench/latency"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/driver"
)

// Estimate returns the median of values with its 95% interval, or nil for no values.
func Estimate(values []float64) *benchresult.Estimate {
	if len(values) == 0 {
		return nil
	}
	summary := benchmath.AssumeNothing.Summary(benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds), 0.95)
	estimate := &benchresult.Estimate{Median: summary.Center}
	if !math.IsInf(summary.Lo, 0) && !math.IsInf(summary.Hi, 0) {
		estimate.Low, estimate.High = &summary.Lo, &summary.Hi
	}
	return estimate
}

// NotableInterference is the share of the CPU whose loss is enough to mislead.
const NotableInterference = 0.1

// Interference returns the median interference of some runs.
func Interference(runs []benchresult.BenchRun) float64 {
	if len(runs) == 0 {
		return 0
	}
	shares := make([]float64, len(runs))
	for i, r := range runs {
		shares[i] = r.Interference
	}
	return Estimate(shares).Median
}

// summarise also writes the distribution's file. The rivals may include raw.
func (c *contender) summarise(rivals []*contender) (benchresult.BenchSummary, error) {
	s := c.describe()
	if !s.Verdict.Scored() {
		return s, nil
	}
	c.addFigures(&s)
	if s.PacerLateNS != nil && s.PacerLateNS.P99.Median > s.AppendNS.P99.Median/2 {
		s.Notes = append(s.Notes, "much of its append p99 is the pacer's lateness; see the service time")
	}
	s.Saturated = s.MessagesPerSecond.Median < keepingUp*c.rate
	for _, rival := range rivals {
		if rival.Name == driver.Raw && rival != c && c.rate == 0 {
			s.RatioToRaw = c.ratioTo(rival)
		}
	}
	s.Distribution = c.fileName() + ".hgrm"
	return s, c.pooled.append.WriteDistribution(filepath.Join(c.session.Out, s.Distribution))
}

func (c *contender) describe() benchresult.BenchSummary {
	l, offer := c.script.load, c.hello.Promises[string(c.ranUnder)]
	if c.ranUnder != l.Promise {
		c.note("it has no settings for %s, and ran under %s", l.Promise, c.ranUnder)
	}
	if share := Interference(c.runs); share > NotableInterference {
		c.note("other programs took %.0f%% of the machine's CPU, so these figures are unreliable", 100*share)
	}
	if c.hello.Note != "" {
		c.note("%s", c.hello.Note)
	}
	s := benchresult.BenchSummary{
		BenchCase: c.id(), Verdict: c.verdict(c.failure), Runs: len(c.runs),
		StoreVersion: c.hello.Version, RanUnder: string(c.ranUnder), Options: c.options, Settings: offer.Settings, Claims: offer.Claims,
		Notes: slices.Concat(l.Notes, c.notes), Rate: c.rate, Search: c.search,
		Shape: benchresult.Shape{
			Topics: l.Topics, Queues: l.Queues(), Producers: len(c.script.traffic.Producers), Consumers: len(c.script.traffic.Consumers),
			MeanBodyBytes: l.MeanSize(), MeanBatch: l.meanBatch(), Rate: l.Rate, FindRate: l.FindRate, Seconds: l.Duration.Seconds(),
			HistoryBytes: l.HistoryBytes, BacklogBytes: l.BacklogBytes, LogFileBytes: l.LogFileBytes,
		},
	}
	if c.failure != nil {
		s.Reason = c.failure.Error()
	} else if len(c.runs) == 0 {
		s.Verdict, s.Reason = benchresult.BenchUndecided, interrupted
	}
	return s
}

type run = benchresult.BenchRun

// estimate summarises a figure that is 0 in the runs that do not have it.
func (c *contender) estimate(figure func(run) float64) *benchresult.Estimate {
	var values []float64
	for _, r := range c.runs {
		if value := figure(r); value > 0 {
			values = append(values, value)
		}
	}
	return Estimate(values)
}

func (c *contender) addFigures(s *benchresult.BenchSummary) {
	s.MessagesPerSecond = c.estimate(func(r run) float64 { return *r.MessagesPerSecond })
	s.AppendNS = c.latency(c.pooled.append, func(r run) *benchresult.Latency { return &r.AppendNS })
	s.ServiceNS = c.latency(c.pooled.service, func(r run) *benchresult.Latency { return &r.ServiceNS })
	s.EndToEndNS = c.latency(c.pooled.endToEnd, func(r run) *benchresult.Latency { return r.EndToEndNS })
	s.PacerLateNS = c.latency(c.pooled.pacerLate, func(r run) *benchresult.Latency { return r.PacerLateNS })
	s.PayloadBytes = c.estimate(func(r run) float64 { return float64(r.PayloadBytes) })
	s.AnonRSSBytes = c.estimate(func(r run) float64 { return float64(r.AnonRSSBytes) })
	s.CPUNSPerMessage = c.estimate(func(r run) float64 { return r.CPUSeconds * 1e9 / float64(r.Messages) })
	s.WrittenPerPayloadByte = c.estimate(func(r run) float64 { return float64(r.WrittenBytes) / float64(r.PayloadBytes) })
	s.SyncsPerMessage = c.syncs
	s.CreateNS = c.estimate(func(r run) float64 { return float64(r.CreateNS) })
	s.OpenAfterKillNS = c.estimate(func(r run) float64 { return float64(r.OpenAfterKillNS) })
	s.OpenAfterCloseNS = c.estimate(func(r run) float64 { return float64(r.OpenAfterCloseNS) })
	if c.runs[0].Backlog != nil {
		s.DrainMessagesPerSecond = c.estimate(func(r run) float64 { return r.Backlog.MessagesPerSecond })
	}
	if c.runs[0].ColdRead != nil {
		s.ColdReadMessagesPerSecond = c.estimate(func(r run) float64 { return r.ColdRead.MessagesPerSecond })
	}
}

func (c *contender) latency(pooled *latency.Histogram, of func(run) *benchresult.Latency) *benchresult.LatencySummary {
	var p50, p99, p999 []float64
	for _, r := range c.runs {
		if l := of(r); l != nil {
			p50, p99, p999 = append(p50, float64(l.P50)), append(p99, float64(l.P99)), append(p999, float64(l.P999))
		}
	}
	if len(p50) == 0 {
		return nil
	}
	all := pooled.Summary()
	return &benchresult.LatencySummary{
		P50: *Estimate(p50), P99: *Estimate(p99), P999: *Estimate(p999),
		Max: all.Max, Count: all.Count, Clamped: all.Clamped, Curve: pooled.Curve(), Bins: pooled.Bins(),
	}
}

// ratioTo pairs runs of the same round, which cancels the machine's drift.
func (c *contender) ratioTo(rival *contender) *benchresult.Estimate {
	var ratios []float64
	for i := range min(len(c.runs), len(rival.runs)) {
		ratios = append(ratios, *c.runs[i].MessagesPerSecond / *rival.runs[i].MessagesPerSecond)
	}
	return Estimate(ratios)
}

package report

import (
	"slices"

	"github.com/dustin/go-humanize"

	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/text/units"
)

// Measure is one figure of a benchmark summary.
type Measure struct {
	Name          string
	Format        func(float64) string
	LowerIsBetter bool

	get func(benchresult.BenchSummary) *benchresult.Estimate
}

// Of returns the entry's figure, or nil if it was not taken or cannot be trusted.
func (m Measure) Of(entry Entry) *benchresult.Estimate {
	if !entry.Verdict.Scored() {
		return nil
	}
	return m.get(entry.BenchSummary)
}

// Text returns the entry's figure in words, or a dash.
func (m Measure) Text(entry Entry) string {
	if estimate := m.Of(entry); estimate != nil {
		return m.Format(estimate.Median)
	}
	return "–"
}

// Interval returns the figure's 95% confidence interval in words, if it has one.
func (m Measure) Interval(entry Entry) string {
	estimate := m.Of(entry)
	if estimate == nil || estimate.Low == nil || estimate.High == nil {
		return ""
	}
	return m.Format(*estimate.Low) + " to " + m.Format(*estimate.High)
}

// TakenIn reports whether any of the entries has the figure.
func (m Measure) TakenIn(entries []Entry) bool {
	return slices.ContainsFunc(entries, func(entry Entry) bool { return m.Of(entry) != nil })
}

type (
	summary  = benchresult.BenchSummary
	estimate = benchresult.Estimate
	latency  = benchresult.LatencySummary
)

// The measures that the published baseline shows as well.
var (
	Throughput = rate("Throughput", func(s summary) *estimate { return s.MessagesPerSecond })
	RatioToRaw = Measure{Name: "Of raw", Format: percent, get: func(s summary) *estimate { return s.RatioToRaw }}
	AppendP50  = ofLatency("Append p50", appends, p50)
	AppendP99  = ofLatency("Append p99", appends, p99)
	Memory     = cost("Memory", units.Bytes, func(s summary) *estimate { return s.AnonRSSBytes })
)

var (
	drain          = rate("Backlog drain", func(s summary) *estimate { return s.DrainMessagesPerSecond })
	coldRead       = rate("Cold read", func(s summary) *estimate { return s.ColdReadMessagesPerSecond })
	openAfterKill  = cost("Open after a kill", units.Duration, func(s summary) *estimate { return s.OpenAfterKillNS })
	openAfterClose = cost("Open after a close", units.Duration, func(s summary) *estimate { return s.OpenAfterCloseNS })
	endToEndP99    = ofLatency("End-to-end p99", endToEnd, p99)
)

// speedColumns, costColumns and errorColumns are the tables of a contest.
var (
	speedColumns = []Measure{
		Throughput, RatioToRaw, drain, coldRead, openAfterKill, openAfterClose,
		AppendP50, AppendP99,
		ofLatency("p99.9", appends, func(l latency) *estimate { return &l.P999 }),
		ofLatency("Max", appends, highest),
		ofLatency("Service p99", func(s summary) *latency { return s.ServiceNS }, p99),
		endToEndP99,
	}
	costColumns = []Measure{
		cost("CPU a message", units.Duration, func(s summary) *estimate { return s.CPUNSPerMessage }),
		Memory,
		cost("Written per byte", units.Number, func(s summary) *estimate { return s.WrittenPerPayloadByte }),
		cost("Syncs a message", units.Number, func(s summary) *estimate {
			if s.SyncsPerMessage == nil {
				return nil
			}
			return &estimate{Median: *s.SyncsPerMessage}
		}),
		cost("Data in a run", units.Bytes, func(s summary) *estimate { return s.PayloadBytes }),
	}
	errorColumns = []Measure{
		cost("Runs", humanize.Commaf, func(s summary) *estimate { return &estimate{Median: float64(s.Runs)} }),
		cost("Latencies taken", humanize.Commaf, func(s summary) *estimate {
			return total(func(l latency) int64 { return l.Count }, s.AppendNS)
		}),
		cost("Clamped", humanize.Commaf, clampedValues),
		ofLatency("Pacer late p50", pacer, p50),
		ofLatency("Pacer late p99", pacer, p99),
		ofLatency("Pacer late max", pacer, highest),
	}
)

func appends(s summary) *latency  { return s.AppendNS }
func endToEnd(s summary) *latency { return s.EndToEndNS }
func pacer(s summary) *latency    { return s.PacerLateNS }

func p50(l latency) *estimate     { return &l.P50 }
func p99(l latency) *estimate     { return &l.P99 }
func highest(l latency) *estimate { return &estimate{Median: float64(l.Max)} }

// clampedValues counts the latencies that were outside their histograms' range.
func clampedValues(s summary) *estimate {
	return total(func(l latency) int64 { return l.Clamped }, s.AppendNS, s.ServiceNS, s.EndToEndNS)
}

func total(of func(latency) int64, latencies ...*latency) *estimate {
	var sum estimate
	for _, l := range latencies {
		if l != nil {
			sum.Median += float64(of(*l))
		}
	}
	return &sum
}

func rate(name string, get func(summary) *estimate) Measure {
	return Measure{Name: name, Format: perSecond, get: get}
}

func cost(name string, format func(float64) string, get func(summary) *estimate) Measure {
	return Measure{Name: name, Format: format, LowerIsBetter: true, get: get}
}

func ofLatency(name string, which func(summary) *latency, part func(latency) *estimate) Measure {
	return cost(name, units.Duration, func(s summary) *estimate {
		if l := which(s); l != nil {
			return part(*l)
		}
		return nil
	})
}

func perSecond(messages float64) string { return units.Count(messages) + "/s" }

func percent(ratio float64) string { return units.Number(100*ratio) + "%" }

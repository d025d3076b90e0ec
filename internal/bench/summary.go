package bench

import (
	"fmt"
	"regexp"
	"slices"

	"example.com/commitlab/internal/bench/figure"
	"example.com/commitlab/internal/bench/latency"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/store"
)

// benchCase collects what was measured of one store on one load, for its summary.
type benchCase struct {
	store  *storeUnderTest
	number int // of its summary, from 1

	search []benchresult.RateTrial
	runs   []benchresult.BenchRun // the scored ones
	pooled latencies              // of the scored runs together
	syncs  *float64               // for each message; nil if not counted
	notes  []string
	failed *benchresult.BenchRun // the run after which the store dropped out, if it did
}

func newCase(store *storeUnderTest, number int) *benchCase {
	return &benchCase{store: store, number: number, pooled: newLatencies()}
}

// note adds those of the notes that the case does not have yet.
func (c *benchCase) note(notes ...string) {
	for _, note := range notes {
		if !slices.Contains(c.notes, note) {
			c.notes = append(c.notes, note)
		}
	}
}

func (c *benchCase) score(done outcome) {
	c.runs = append(c.runs, done.row)
	c.pooled.add(done.measured.latencies)
	c.store.script.expect(done.measured)
}

// dropOut ends a case after a failed run. Scoring only its other runs would flatter
// a store that fails under load.
func (c *benchCase) dropOut(failed benchresult.BenchRun) {
	c.failed = &failed
	c.store.stop()
}

var unsafeInNames = regexp.MustCompile(`[^A-Za-z0-9]+`)

// fileName returns the stem of the case's files. Names are users' text, so only their
// letters and digits are kept, and the number tells apart those that then look alike.
func (c *benchCase) fileName() string {
	part := func(text string) string { return unsafeInNames.ReplaceAllString(text, "-") }
	id := c.store.id()
	return fmt.Sprintf("%02d-%.30s-%.30s-%s", c.number, part(id.Store), part(id.Workload), id.Promise)
}

// summarise returns the case's summary. The cases on the same load may include raw's.
func (c *benchCase) summarise(sameLoad []*benchCase) benchresult.BenchSummary {
	s := c.describe()
	if !s.Verdict.Scored() {
		return s
	}
	figure.Summarise(&s, c.runs)
	s.AppendNS = c.latency(c.pooled.append, func(r *benchresult.BenchRun) *benchresult.Latency { return &r.AppendNS })
	s.ServiceNS = c.latency(c.pooled.service, func(r *benchresult.BenchRun) *benchresult.Latency { return &r.ServiceNS })
	s.EndToEndNS = c.latency(c.pooled.endToEnd, func(r *benchresult.BenchRun) *benchresult.Latency { return r.EndToEndNS })
	s.PacerLateNS = c.latency(c.pooled.pacerLate, func(r *benchresult.BenchRun) *benchresult.Latency { return r.PacerLateNS })
	s.SyncsPerMessage = c.syncs
	s.Saturated = s.MessagesPerSecond.Median < keepingUp*s.Rate
	if s.PacerLateNS != nil && s.PacerLateNS.P99.Median > s.AppendNS.P99.Median/2 {
		s.Notes = append(s.Notes, "much of its append p99 is the pacer's lateness; see the service time")
	}
	for _, other := range sameLoad {
		// At a fixed rate all that keep up have the same throughput, so a ratio says nothing.
		if other.store.spec.Name == benchresult.RawStore && other != c && s.Rate == 0 {
			s.RatioToRaw = c.ratioTo(other)
		}
	}
	return s
}

// describe returns the part of the summary that an unscored case has too.
func (c *benchCase) describe() benchresult.BenchSummary {
	tested := c.store
	hello := tested.drivers.Hello()
	offer := hello.Promises[string(tested.ranUnder)]
	s := benchresult.BenchSummary{
		BenchCase: tested.id(), Runs: len(c.runs),
		LabelOf: tested.spec.LabelOf, StoreVersion: hello.Version, RanUnder: string(tested.ranUnder),
		Options: tested.spec.options, Settings: offer.Settings, Claims: offer.Claims,
		Shape: tested.script.shape(), Notes: c.allNotes(),
		Rate: tested.rate, Search: c.search,
	}
	switch {
	case c.failed != nil:
		s.Verdict, s.Reason = c.failed.Verdict, c.failed.Reason
	case len(c.runs) == 0:
		s.Verdict, s.Reason = benchresult.BenchUndecided, interrupted
	default:
		s.Verdict = tested.verdict(nil)
	}
	return s
}

func (c *benchCase) allNotes() []string {
	s, l := c.store, c.store.script.load
	notes := slices.Clone(l.Notes)
	if l.Warmup > 0 && !s.canWarmUp() {
		notes = append(notes, "not warmed up, since its driver opens only one folder")
	}
	notes = append(notes, c.notes...)
	notes = append(notes, retentionNotes(c.runs)...)
	switch pipelines := s.claims(store.Pipelining); {
	case l.InFlight > 1 && !pipelines:
		notes = append(notes, "pipelining is not claimed, so each producer had one append in flight")
	case l.InFlight <= 1 && l.Producers == 1 && l.Rate == 0 && pipelines:
		notes = append(notes, "this is the rate of one append at a time; the workload pipelined keeps several in flight")
	}
	if s.ranUnder != l.Promise {
		notes = append(notes, fmt.Sprintf("it has no settings for %s, and ran under %s", l.Promise, s.ranUnder))
	}
	if share := benchresult.Interference(c.runs); share > benchresult.NotableInterference {
		notes = append(notes, fmt.Sprintf("other programs took %.0f%% of the machine's CPU, so these figures are unreliable", 100*share))
	}
	if own := s.drivers.Hello().Note; own != "" {
		notes = append(notes, own)
	}
	return notes
}

// latency summarises one kind of latency, or returns nil if no run has it. The usual
// percentiles are medians over the runs, so that one disturbed run cannot move them.
// The far tail needs every sample there is, so it comes from the pooled histogram.
func (c *benchCase) latency(pooled *latency.Histogram, of func(*benchresult.BenchRun) *benchresult.Latency) *benchresult.LatencySummary {
	var p50, p99, p999 []float64
	for i := range c.runs {
		if l := of(&c.runs[i]); l != nil {
			p50 = append(p50, float64(l.P50))
			p99 = append(p99, float64(l.P99))
			p999 = append(p999, float64(l.P999))
		}
	}
	if len(p50) == 0 {
		return nil
	}
	all := pooled.Summary()
	return &benchresult.LatencySummary{
		P50: *benchresult.NewEstimate(p50), P99: *benchresult.NewEstimate(p99), P999: *benchresult.NewEstimate(p999),
		Max: all.Max, Count: all.Count, Clamped: all.Clamped, Curve: pooled.Curve(), Bins: pooled.Bins(),
	}
}

// ratioTo divides the throughputs of runs in the same round, which met the machine in
// nearly the same state. That cancels drift, as a ratio of the medians would not.
func (c *benchCase) ratioTo(other *benchCase) *benchresult.Estimate {
	var ratios []float64
	for i := range min(len(c.runs), len(other.runs)) {
		ratios = append(ratios, c.runs[i].Speed()/other.runs[i].Speed())
	}
	return benchresult.NewEstimate(ratios)
}

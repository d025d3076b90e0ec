package report

import (
	"cmp"
	"html/template"
	"slices"

	"github.com/dustin/go-humanize"

	"example.com/commitlab/internal/bench/figure"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/report/chart"
	"example.com/commitlab/internal/text/units"
)

// titledChart is a chart with its caption. Names stay out of its SVG: they go in the page's legend.
type titledChart struct {
	Title string
	SVG   template.HTML
}

// gallery is charts that share a legend.
type gallery struct {
	Stores []string
	Charts []titledChart

	pens map[string]chart.Pen
}

var (
	latencyAxis = chart.Axis{Log: true, Format: units.Duration}
	rateAxis    = chart.Axis{Format: units.Count}
	timeAxis    = chart.Axis{Title: "seconds into the median run", Format: units.Number}

	// A percentile p lies at 1/(1-p), which gives each further nine the same room.
	percentileAxis = chart.Axis{
		Title: "percentile", Log: true, Ticks: []float64{1, 1e1, 1e2, 1e3, 1e4, 1e5},
		Format: func(x float64) string { return humanize.FtoaWithDigits(100-100/x, 3) },
	}
)

// add draws a line for each store, unless there is nothing to draw.
func (g *gallery) add(title string, x, y chart.Axis, points func(store string) []chart.Point) {
	var lines []chart.Line
	for _, store := range g.Stores {
		lines = append(lines, chart.Line{Pen: g.pens[store], Points: points(store)})
	}
	if svg := chart.Lines(x, y, lines); svg != "" {
		g.Charts = append(g.Charts, titledChart{title, template.HTML(svg)})
	}
}

func comparisonGallery(comparison Comparison, runs map[benchresult.BenchCase][]benchresult.BenchRun, pens map[string]chart.Pen) gallery {
	g := gallery{pens: pens}
	entries := map[string]Entry{}
	for _, entry := range comparison.Entries {
		if entry.Verdict.Scored() {
			g.Stores = append(g.Stores, entry.Store)
			entries[entry.Store] = entry
		}
	}
	g.add("Append latency", percentileAxis, latencyAxis, func(store string) []chart.Point {
		return curve(entries[store].AppendNS)
	})
	g.add("End-to-end latency", percentileAxis, latencyAxis, func(store string) []chart.Point {
		return curve(entries[store].EndToEndNS)
	})
	g.add("Append p99 against offered rate", chart.Axis{Title: "messages a second, while searching", Log: true, Format: units.Count}, latencyAxis,
		func(store string) []chart.Point { return trials(entries[store].Search) })

	timeline := func(value func(benchresult.Interval) float64) func(string) []chart.Point {
		return func(store string) (points []chart.Point) {
			for _, step := range medianRun(runs[entries[store].BenchCase]).Timeline {
				points = append(points, chart.Point{X: step.StartSeconds + step.Seconds/2, Y: value(step)})
			}
			return points
		}
	}
	g.add("Messages a second, over time", timeAxis, rateAxis, timeline(func(step benchresult.Interval) float64 {
		return step.MessagesPerSecond
	}))
	g.add("Append p99, over time", timeAxis, latencyAxis, timeline(func(step benchresult.Interval) float64 {
		return float64(step.AppendNS.P99)
	}))
	return g
}

func curve(l *benchresult.LatencySummary) (points []chart.Point) {
	if l == nil {
		return nil
	}
	for _, point := range l.Curve {
		points = append(points, chart.Point{X: 100 / (100 - point.Percent), Y: float64(point.NS)})
	}
	return points
}

func trials(search []benchresult.RateTrial) (points []chart.Point) {
	for _, trial := range search {
		points = append(points, chart.Point{X: trial.Rate, Y: float64(trial.AppendP99NS)})
	}
	return leftToRight(points)
}

func leftToRight(points []chart.Point) []chart.Point {
	slices.SortStableFunc(points, func(a, b chart.Point) int { return cmp.Compare(a.X, b.X) })
	return points
}

// medianRun returns the scored repetition of middling throughput, if there is any.
func medianRun(runs []benchresult.BenchRun) benchresult.BenchRun {
	runs = slices.DeleteFunc(slices.Clone(runs), func(run benchresult.BenchRun) bool { return run.MessagesPerSecond == nil })
	if len(runs) == 0 {
		return benchresult.BenchRun{}
	}
	slices.SortFunc(runs, func(a, b benchresult.BenchRun) int { return cmp.Compare(*a.MessagesPerSecond, *b.MessagesPerSecond) })
	return runs[(len(runs)-1)/2]
}

// knobTitles are the harness's own words for each knob, as a chart needs.
var knobTitles = map[string]string{
	"rate": "offered rate", "producers": "producers", "in-flight": "appends in flight", "queues": "queues",
	"size": "body size", "batch": "batch size", "history": "history",
}

// sweptFigures are drawn for a sweep. Each is a rate or, if lower is better, a time.
var sweptFigures = []*figure.Figure{
	figure.OpenAfterKill, figure.OpenAfterClose, figure.ColdRead, figure.BacklogDrain,
	figure.Settled, figure.Throughput, figure.AppendP50, figure.AppendP99, figure.EndToEndP99,
}

// sweepGallery draws each figure against the knob that comparisons differ in.
func sweepGallery(comparisons []Comparison, pens map[string]chart.Pen) gallery {
	g := gallery{pens: pens}
	knob := comparisons[0].Knob
	x := chart.Axis{Title: cmp.Or(knobTitles[knob], "swept value"), Format: knobFormat(knob)}
	if knob == "rate" {
		x.Format = units.Count
	}
	entries := map[string][]Entry{}
	for _, comparison := range comparisons {
		x.Ticks = append(x.Ticks, comparison.Value)
		for _, entry := range comparison.Entries {
			g.Stores = appendNew(g.Stores, entry.Store)
			entries[entry.Store] = append(entries[entry.Store], entry)
		}
	}
	slices.Sort(x.Ticks)
	// A wide range needs a logarithmic axis, which has no place for 0. That suits a
	// rate of 0, which means flat out and does not belong at the left end anyway.
	lowest, highest := x.Ticks[0], x.Ticks[len(x.Ticks)-1]
	x.Log = highest >= 8*lowest && (lowest > 0 || knob == "rate")
	for _, f := range sweptFigures {
		y := rateAxis
		y.Log = x.Log && knob == "rate" // so that keeping up is a straight line
		if !f.HigherIsBetter {
			y = latencyAxis
		}
		g.add(f.Title+" against "+x.Title, x, y, func(store string) (points []chart.Point) {
			for _, entry := range entries[store] {
				point := chart.Point{X: entry.Value, Y: -1} // no axis shows this, so no score leaves a gap
				if estimate := entry.Estimate(f); estimate != nil {
					point.Y = estimate.Median
				}
				points = append(points, point)
			}
			return leftToRight(points)
		})
	}
	return g
}

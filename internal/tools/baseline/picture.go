package main

import (
	"fmt"
	"strings"

	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/report"
	"example.com/commitlab/internal/report/chart"
	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/internal/text/units"
)

var tones = map[report.Verdict]chart.Tone{report.Held: chart.Good, report.Violated: chart.Bad}

// picture draws the first workload that was run under each promise.
func picture(benches []benchresult.Bench, targets []report.Target) string {
	var panels []chart.Panel
	drawn := map[string]bool{}
	footer := report.Origin(benches[0])
	for _, bench := range benches {
		for _, comparison := range report.Comparisons(bench, targets) {
			if !drawn[comparison.Promise] {
				drawn[comparison.Promise] = true
				panels = append(panels, panel(comparison))
			}
		}
		for _, alert := range report.Alerts(bench) {
			if !strings.Contains(footer, alert.Label) {
				footer = alert.Label + " · " + footer
			}
		}
	}
	return chart.Sheet("Speed, and whether the same settings kept their promise in crash tests", plain.Line(footer), panels)
}

func panel(comparison report.Comparison) chart.Panel {
	panel := chart.Panel{
		Title:    plain.Line(fmt.Sprintf("%s, promise %s", comparison.Figure.Title, comparison.Promise)),
		Subtitle: plain.Line(comparison.Describe()),
	}
	if basis := comparison.Basis(); basis != "" {
		panel.Subtitle = plain.Line("under " + basis + " · workload " + comparison.Name())
	}
	for _, entry := range comparison.Entries {
		// The options themselves can be too long for the picture, and the page lists them.
		options := len(entry.Options)
		entry.Options = nil
		aside := entry.Caveats()
		if options > 0 {
			aside = strings.TrimPrefix(aside+", "+units.Counted(options, "option")+" set", ", ")
		}
		bar := chart.Bar{
			Label:  plain.Line(entry.Store),
			Figure: entry.ScoreText,
			Remark: entry.Ranked.Verdict.Label(),
			Aside:  plain.Line(aside),
			Tone:   tones[entry.Ranked.Verdict],
		}
		if entry.Score != nil {
			bar.Value = entry.Score.Median
		}
		panel.Bars = append(panel.Bars, bar)
	}
	return panel
}

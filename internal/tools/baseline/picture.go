package main

import (
	"fmt"
	"strings"

	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/report"
	"example.com/commitlab/internal/report/chart"
	"example.com/commitlab/internal/text/plain"
)

var tones = map[report.Status]chart.Tone{report.Held: chart.Good, report.Violated: chart.Bad}

// picture draws the first workload that was run under each promise.
func picture(benches []benchresult.Bench, campaigns []report.Campaign) string {
	var panels []chart.Panel
	drawn := map[string]bool{}
	footer := report.Origin(benches[0])
	for _, bench := range benches {
		for _, contest := range report.Contests(bench, campaigns) {
			if !drawn[contest.Promise] {
				drawn[contest.Promise] = true
				panels = append(panels, panel(contest))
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

func panel(contest report.Contest) chart.Panel {
	panel := chart.Panel{
		Title:    plain.Line(fmt.Sprintf("%s, promise %s", contest.Measure.Name, contest.Promise)),
		Subtitle: plain.Line(contest.Describe()),
	}
	for _, entry := range contest.Entries {
		bar := chart.Bar{
			Label:  plain.Line(entry.Store),
			Figure: entry.Figure,
			Remark: entry.Standing.Status.Label(),
			Aside:  plain.Line(entry.Caveats()),
			Tone:   tones[entry.Standing.Status],
		}
		if entry.Score != nil {
			bar.Value = entry.Score.Median
		}
		panel.Bars = append(panel.Bars, bar)
	}
	return panel
}

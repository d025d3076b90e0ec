package report

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/kballard/go-shellquote"

	benchresult "example.com/commitlab/internal/bench/result"
	crashrender "example.com/commitlab/internal/crash/render"
	"example.com/commitlab/internal/report/chart"
	"example.com/commitlab/internal/text/units"
)

//go:embed page
var pageFiles embed.FS

// WriteHTML writes the whole report.
func (in Input) WriteHTML(w io.Writer) error {
	pens := in.pens()
	templates, err := template.New("page.html").Funcs(template.FuncMap{
		"bytes":         func(n int64) string { return units.Bytes(float64(n)) },
		"date":          Date,
		"alerts":        Alerts,
		"origin":        Origin,
		"conditions":    Conditions,
		"comma":         humanize.Comma,
		"join":          strings.Join,
		"shell":         func(words []string) string { return shellquote.Join(words...) },
		"colour":        func(store string) int { return pens[store].Colour() },
		"swatch":        func(store string) template.HTML { return template.HTML(pens[store].Swatch()) },
		"pairs":         crashrender.Pairs,
		"coverage":      crashrender.Coverage,
		"evidence":      crashrender.Evidence,
		"remarks":       crashrender.Remarks,
		"replay":        crashrender.ReplayCommand,
		"diagnosis":     diagnosis,
		"traceText":     crashrender.TraceText,
		"outcome":       crashrender.Outcome,
		"faultHeadings": FaultHeadings,
		"messages":      func(n int64) string { return units.Counted(n, "message") },
		"seconds":       func(s float64) string { return units.Duration(s * 1e9) },
		"strips":        strips,
	}).ParseFS(pageFiles, "page/*")
	if err != nil {
		return err
	}
	return templates.Execute(w, in.view())
}

func (in Input) view() page {
	view, pens := page{Crashes: in.Crashes, Targets: in.Targets()}, in.pens()
	for i, bench := range in.Benches {
		view.Benches = append(view.Benches, newBenchView(fmt.Sprint("bench-", i+1), bench, view.Targets, pens))
	}
	view.Overview = overview(view.Benches, view.Targets)
	return view
}

// pens gives each store one look throughout the page. A write-only store keeps pen 0,
// the quiet one, since it is there to measure the others by.
func (in Input) pens() map[string]chart.Pen {
	pens := map[string]chart.Pen{}
	var last chart.Pen
	for _, bench := range in.Benches {
		for _, summary := range bench.Summaries {
			if pens[summary.Store] == 0 && !isWriteOnly(summary) {
				last++
				pens[summary.Store] = last
			}
		}
	}
	return pens
}

type page struct {
	Overview []OverviewGroup
	Benches  []benchView
	Crashes  []CrashResult
	Targets  []Target
}

// benchView is one benchmark result. Stores are never compared across two.
type benchView struct {
	benchresult.Bench
	ID          string
	Comparisons []comparisonView
	Sections    []section
	Notes       []Note // those that hold for a store under every load
}

// section is one workload under one promise: a comparison, or a sweep of them.
type section struct {
	benchresult.BenchCase
	ID          string
	Comparisons []comparisonView
	Sweep       gallery
}

type comparisonView struct {
	Comparison
	ID      string
	Gallery gallery
	Notes   []Note
}

func newBenchView(id string, bench benchresult.Bench, targets []Target, pens map[string]chart.Pen) benchView {
	notebook := NewNotebook(bench)
	view := benchView{Bench: bench, ID: id, Notes: notebook.General()}
	for i, comparison := range Comparisons(bench, targets) {
		shown := comparisonView{
			Comparison: comparison,
			ID:         fmt.Sprintf("%s-load-%d", id, i+1),
			Gallery:    comparisonGallery(comparison, notebook.runs, pens),
			Notes:      notebook.About(comparison),
		}
		view.Comparisons = append(view.Comparisons, shown)
		view.place(shown)
	}
	for i := range view.Sections {
		view.Sections[i].drawSweep(pens)
	}
	return view
}

func (b *benchView) place(comparison comparisonView) {
	key := comparison.BenchCase
	key.Value = 0
	i := slices.IndexFunc(b.Sections, func(s section) bool { return s.BenchCase == key })
	if i < 0 {
		i = len(b.Sections)
		b.Sections = append(b.Sections, section{BenchCase: key, ID: comparison.ID + "-section"})
	}
	b.Sections[i].Comparisons = append(b.Sections[i].Comparisons, comparison)
}

func (s *section) drawSweep(pens map[string]chart.Pen) {
	if len(s.Comparisons) < 2 {
		return
	}
	var comparisons []Comparison
	for _, shown := range s.Comparisons {
		comparisons = append(comparisons, shown.Comparison)
	}
	s.Sweep = sweepGallery(comparisons, pens)
}

// bar is an entry's score and its interval, in percent of the longest.
type bar struct {
	Entry
	Length   float64
	Interval *span
}

func (c comparisonView) Bars() []bar {
	var longest float64
	for _, entry := range c.Entries {
		if entry.Score != nil {
			longest = max(longest, entry.Score.Median)
		}
	}
	place := func(value float64) float64 { return min(max(94*value/longest, 0), 100) } // leaving room for an interval
	bars := make([]bar, len(c.Entries))
	for i, entry := range c.Entries {
		bars[i].Entry = entry
		score := entry.Score
		if score == nil || longest <= 0 {
			continue
		}
		bars[i].Length = place(score.Median)
		if score.HasInterval() {
			bars[i].Interval = &span{place(*score.Low), place(*score.High) - place(*score.Low)}
		}
	}
	return bars
}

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
		"bytes":      func(n int64) string { return units.Bytes(float64(n)) },
		"date":       Date,
		"alerts":     Alerts,
		"origin":     Origin,
		"conditions": Conditions,
		"comma":      humanize.Comma,
		"join":       strings.Join,
		"shell":      func(words []string) string { return shellquote.Join(words...) },
		"colour":     func(store string) int { return pens[store].Colour() },
		"swatch":     func(store string) template.HTML { return template.HTML(pens[store].Swatch()) },
		"pairs":      crashrender.Pairs,
		"coverage":   crashrender.Coverage,
		"evidence":   crashrender.Evidence,
		"remarks":    crashrender.Remarks,
		"replay":     crashrender.ReplayCommand,
		"strips":     strips,
	}).ParseFS(pageFiles, "page/*")
	if err != nil {
		return err
	}
	view := page{Crashes: in.Crashes, Campaigns: in.Campaigns()}
	for i, bench := range in.Benches {
		view.Benches = append(view.Benches, newBenchView(fmt.Sprint("bench-", i+1), bench, view.Campaigns, pens))
	}
	return templates.Execute(w, view)
}

// pens gives each store one look throughout the page.
func (in Input) pens() map[string]chart.Pen {
	pens := map[string]chart.Pen{}
	var last chart.Pen
	for _, bench := range in.Benches {
		for _, summary := range bench.Summaries {
			if pens[summary.Store] == 0 && !isYardstick(summary) {
				last++
				pens[summary.Store] = last
			}
		}
	}
	return pens
}

type page struct {
	Benches   []benchView
	Crashes   []CrashResult
	Campaigns []Campaign
}

// benchView is one benchmark result. Stores are never compared across two.
type benchView struct {
	benchresult.Bench
	ID       string
	Contests []contestView
	Sections []section
	Notes    []Note // those that hold for a store under every load
}

// section is one workload under one promise: a contest, or a sweep of them.
type section struct {
	benchresult.BenchCase
	ID       string
	Contests []contestView
	Sweep    gallery
}

type contestView struct {
	Contest
	ID      string
	Gallery gallery
	Notes   []Note
}

func newBenchView(id string, bench benchresult.Bench, campaigns []Campaign, pens map[string]chart.Pen) benchView {
	notebook := NewNotebook(bench)
	view := benchView{Bench: bench, ID: id, Notes: notebook.General()}
	for i, contest := range Contests(bench, campaigns) {
		shown := contestView{
			Contest: contest,
			ID:      fmt.Sprintf("%s-load-%d", id, i+1),
			Gallery: contestGallery(contest, notebook.runs, pens),
			Notes:   notebook.About(contest),
		}
		view.Contests = append(view.Contests, shown)
		view.place(shown)
	}
	for i := range view.Sections {
		view.Sections[i].drawSweep(pens)
	}
	return view
}

func (b *benchView) place(contest contestView) {
	key := contest.BenchCase
	key.Value = 0
	i := slices.IndexFunc(b.Sections, func(s section) bool { return s.BenchCase == key })
	if i < 0 {
		i, b.Sections = len(b.Sections), append(b.Sections, section{BenchCase: key, ID: contest.ID + "-section"})
	}
	b.Sections[i].Contests = append(b.Sections[i].Contests, contest)
}

func (s *section) drawSweep(pens map[string]chart.Pen) {
	if len(s.Contests) < 2 {
		return
	}
	var contests []Contest
	for _, shown := range s.Contests {
		contests = append(contests, shown.Contest)
	}
	s.Sweep = sweepGallery(contests, pens)
}

// table is a contest's entries by those of some measures that were taken.
type table struct {
	Entries []Entry
	Columns []Measure
}

func (c contestView) SpeedTable() table { return c.table(speedColumns) }
func (c contestView) CostTable() table  { return c.table(costColumns) }
func (c contestView) ErrorTable() table { return c.table(errorColumns) }

func (c contestView) table(columns []Measure) table {
	return table{c.Entries, slices.DeleteFunc(slices.Clone(columns), func(m Measure) bool { return !m.TakenIn(c.Entries) })}
}

// bar is an entry's score and its interval, in percent of the longest.
type bar struct {
	Entry
	Length   float64
	Interval *span
}

func (c contestView) Bars() []bar {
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
		if score := entry.Score; score != nil && longest > 0 {
			if bars[i].Length = place(score.Median); score.Low != nil && score.High != nil {
				bars[i].Interval = &span{place(*score.Low), place(*score.High) - place(*score.Low)}
			}
		}
	}
	return bars
}

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/kballard/go-shellquote"

	"example.com/commitlab/internal/bench/figure"
	benchresult "example.com/commitlab/internal/bench/result"
	crashrender "example.com/commitlab/internal/crash/render"
	"example.com/commitlab/internal/report"
	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/internal/text/units"
)

const introduction = `# Baseline

![Each store's speed and crash verdict, as in the table below](` + chartFile + `)

Each row is one store with one set of options: its speed, and what each kind of fault does to it. A speed is in messages a second, and is the median of interleaved
runs, with the slowest and the fastest in brackets. Compare speeds only under one promise. "Held" means that no violation was found in
the states tried, which is evidence and not proof. Campaigns mostly use files of a few KiB, so a violation may need far more traffic
at a store's default sizes.

`

// page collects Markdown.
type page struct{ strings.Builder }

func (p *page) heading(text string) {
	fmt.Fprintf(p, "\n## %s\n\n", plain.Markdown(text))
}

func (p *page) header(cells ...string) {
	p.WriteString(plain.MarkdownHeader(cells...))
}

func (p *page) item(label, text string) {
	fmt.Fprintf(p, "- **%s:** %s\n", plain.Markdown(label), plain.Markdown(text))
}

func markdown(input report.Input, fragments []string, examples []example) string {
	var p page
	p.WriteString(introduction)
	groups := input.Overview()
	p.overview(groups, input.Benches)
	for _, fragment := range fragments {
		p.WriteString("\n" + fragment + "\n")
	}
	p.violations(examples)
	p.doubts(input.Targets())
	p.settings(groups, input.Targets())
	p.provenance(input)
	return p.String()
}

func (p *page) overview(groups []report.OverviewGroup, benches []benchresult.Bench) {
	p.header(slices.Concat([]string{"Store", "Promise", "Speed"}, report.FaultHeadings(), []string{"Most lost to one power cut"})...)
	for _, group := range groups {
		for _, row := range group.Rows {
			cells := []string{row.Store, group.Promise, "not measured"}
			if row.Speed != nil {
				cells[2] = speed(*row.Speed, group.Load.Figure, benches)
			}
			for _, cell := range row.Faults() {
				cells = append(cells, marks[cell.Verdict]+withAside(cell.Text, cell.Remark))
			}
			worst := "not tested"
			if loss := row.WorstLoss(); loss != nil {
				worst = units.Counted(loss.Messages, "message")
			}
			p.WriteString(plain.MarkdownRow(append(cells, worst)...))
		}
	}
	for _, group := range groups {
		if group.Load != nil {
			p.load(group, benches)
		}
	}
}

var marks = map[report.Verdict]string{report.Held: "✓ ", report.Violated: "✗ ", report.Undecided: "? "}

// speed gives the range of the runs, since three are too few for a confidence interval.
func speed(entry report.Entry, f *figure.Figure, benches []benchresult.Bench) string {
	text := entry.ScoreText
	if values := f.Values(runsOf(entry, benches)); len(values) > 1 {
		text = withAside(text, f.Unit.Cell(slices.Min(values))+" to "+f.Unit.Cell(slices.Max(values)))
	}
	if entry.RanUnder != "" && entry.RanUnder != entry.Promise {
		text += ", set for " + entry.RanUnder
	}
	return text
}

// runsOf returns an entry's scored runs from the first benchmark that has its case, as the overview does.
func runsOf(entry report.Entry, benches []benchresult.Bench) []benchresult.BenchRun {
	for _, bench := range benches {
		runs := slices.DeleteFunc(slices.Clone(bench.Runs), func(run benchresult.BenchRun) bool {
			return run.BenchCase != entry.BenchCase || !run.Verdict.Scored()
		})
		if len(runs) > 0 {
			return runs
		}
	}
	return nil
}

// load says how the speeds of a group were measured.
func (p *page) load(group report.OverviewGroup, benches []benchresult.Bench) {
	load := group.Load
	text := fmt.Sprintf("%s. The figure is %s, under the workload %s: %s", group.Meaning(), strings.ToLower(load.Figure.Title), load.Name(), load.Describe())
	if runs := runsOf(*group.Rows[0].Speed, benches); len(runs) > 0 {
		// A run's own length would include the time that the store took to catch up afterwards.
		text += fmt.Sprintf(", in %s with up to %.0f s of appends", units.Counted(len(runs), "run"), group.Rows[0].Speed.Shape.Seconds)
	}
	fmt.Fprintf(p, "\n**Promise %s.** %s.\n\n", plain.Markdown(group.Promise), plain.Markdown(text))
	for _, entry := range load.Entries {
		if entry.CrashStatus.Verdict == report.WriteOnly {
			p.item(entry.Store, speed(entry, load.Figure, benches))
		}
	}
	p.facts(group.Alerts)
	p.notes(load.Notes)
}

func (p *page) facts(facts []crashrender.Fact) {
	for _, fact := range facts {
		p.item(fact.Label, strings.Join(fact.Lines, "; "))
	}
}

func (p *page) notes(notes []report.Note) {
	for _, note := range notes {
		p.item(strings.Join(note.Stores, ", "), note.Text)
	}
}

func withAside(text, aside string) string {
	if aside == "" {
		return text
	}
	return text + " (" + aside + ")"
}

func (p *page) violations(examples []example) {
	if len(examples) == 0 {
		return
	}
	p.heading("Violations")
	p.WriteString("This is the smallest example of each signature. `crashtest replay FILE` shows it, with its cause. The file has the store's\n" +
		"other settings, and [Method](#method) the campaign's command. A store that cannot make its files so small makes them as small as it can.\n\n")
	p.header("Store", "Promise", "Harm", "Faults needed", "Disk model", "Log file; index file", "Replay file")
	for _, e := range examples {
		row := plain.MarkdownRow(e.store, e.promise, e.Harm(), cmp.Or(strings.Join(e.Faults, ", "), "none"), e.Needs, e.sizes)
		fmt.Fprintf(p, "%s [%s](%s) |\n", strings.TrimSpace(row), plain.Markdown(e.Signature), e.published)
	}
}

func (p *page) doubts(targets []report.Target) {
	targets = slices.DeleteFunc(targets, func(t report.Target) bool { return len(t.Doubts) == 0 })
	if len(targets) > 0 {
		p.heading("Doubts")
	}
	for _, t := range targets {
		for _, doubt := range t.Doubts {
			p.item(t.Store+", promise "+t.Promise, doubt)
		}
	}
}

func (p *page) settings(groups []report.OverviewGroup, targets []report.Target) {
	p.heading("Versions and settings")
	p.header("Store", "Promise", "Version", "Settings in the benchmark", "States tried")
	for _, group := range groups {
		for _, row := range group.Rows {
			settings := row.Options
			if row.Speed != nil {
				settings = row.Speed.Settings
			}
			var states int64
			for _, t := range targets {
				if t.Store == row.Store && t.Promise == group.Promise {
					states += t.States
				}
			}
			p.WriteString(plain.MarkdownRow(row.Store, group.Promise, row.Version, strings.Join(crashrender.Pairs(settings), ", "), humanize.Comma(states)))
		}
	}
}

// provenance says each fact once, though every benchmark has it.
func (p *page) provenance(input report.Input) {
	p.heading("Method")
	var commands string
	said := map[string]bool{}
	once := func(label, text string) {
		if !said[label+text] {
			p.item(label, text)
		}
		said[label+text] = true
	}
	for _, bench := range input.Benches {
		once("Date", bench.Started.UTC().Format("2 January 2006"))
		for _, fact := range report.Conditions(bench) {
			once(fact.Label, strings.Join(fact.Lines, "; "))
		}
		for _, note := range report.NewNotebook(bench).General() {
			once(strings.Join(note.Stores, ", "), note.Text)
		}
		commands += plain.Line(shellquote.Join(bench.Command...)) + "\n"
	}
	for _, crash := range input.Crashes {
		commands += plain.Line(shellquote.Join(crash.Command...)) + "\n"
	}
	p.WriteString("\n" + plain.MarkdownBlock(commands))
}

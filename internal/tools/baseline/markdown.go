package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/kballard/go-shellquote"

	"example.com/commitlab/internal/bench/figure"
	crashrender "example.com/commitlab/internal/crash/render"
	"example.com/commitlab/internal/report"
	"example.com/commitlab/internal/text/plain"
)

const introduction = `# Baseline

Each store's speed, beside the crash verdict of the same version, promise and options.
"Held" means that no violation was found in the states tried: evidence, not proof.
Figures are medians of interleaved runs, with the 95% interval where there were six or more.
Compare stores only within one table. They are ranked only on the faults that all of them met, and never on thin evidence.
Campaigns use files of a few KiB, so a violation may need far more traffic at a store's default sizes.

![Each store's speed and crash verdict, as in the tables below](` + chartFile + `)
`

// page collects Markdown.
type page struct{ strings.Builder }

func (p *page) heading(text string) {
	fmt.Fprintf(p, "\n## %s\n\n", plain.Markdown(text))
}

func (p *page) header(cells ...string) {
	p.WriteString(plain.MarkdownRow(cells...) + strings.Repeat("|---", len(cells)) + "|\n")
}

func (p *page) item(label, text string) {
	fmt.Fprintf(p, "- **%s:** %s\n", plain.Markdown(label), plain.Markdown(text))
}

func markdown(input report.Input) string {
	var p page
	p.WriteString(introduction)
	targets := input.Targets()
	for _, bench := range input.Benches {
		alerts, notebook := report.Alerts(bench), report.NewNotebook(bench)
		for _, comparison := range report.Comparisons(bench, targets) {
			p.comparison(comparison, alerts, notebook)
		}
	}
	if len(targets) > 0 {
		p.verdicts(targets)
	}
	p.provenance(input)
	return p.String()
}

func (p *page) comparison(comparison report.Comparison, alerts []crashrender.Fact, notebook report.Notebook) {
	p.heading(fmt.Sprintf("%s, promise %s", comparison.Name(), comparison.Promise))
	fmt.Fprintf(p, "%s.\n\n", plain.Markdown(comparison.Describe()))
	columns := []*figure.Figure{figure.Throughput, figure.RatioToRaw, figure.AppendP50, figure.AppendP99, figure.Memory}
	columns = slices.DeleteFunc(columns, func(f *figure.Figure) bool { return f == comparison.Figure || !comparison.Has(f) })
	header := []string{"Store", "Crash verdict", comparison.Figure.Title}
	for _, column := range columns {
		header = append(header, column.Title)
	}
	p.header(header...)
	for _, entry := range comparison.Entries {
		verdict := entry.Ranked.Verdict.Label()
		if entry.Ranked.Detail != "" {
			verdict += ": " + entry.Ranked.Detail
		}
		if beyond := entry.Beyond(); beyond != "" {
			verdict += "; " + beyond
		}
		cells := []string{withAside(entry.Store, entry.Caveats()), verdict, withAside(entry.ScoreText, entry.Interval(comparison.Figure))}
		for _, column := range columns {
			cells = append(cells, entry.Text(column))
		}
		p.WriteString(plain.MarkdownRow(cells...))
	}

	p.WriteString("\n")
	answer, winner := comparison.Answer(), "none"
	if answer.Winner != nil {
		winner = answer.Winner.Store
	}
	if basis := comparison.Basis(); basis != "" {
		p.item("Judged on the faults that all met", basis)
	}
	p.item("Fastest that kept its promise", withAside(winner, answer.Remark))
	p.facts(alerts)
	p.notes(notebook.About(comparison))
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

func (p *page) verdicts(targets []report.Target) {
	p.heading("Crash campaigns")
	p.header("Store", "Promise", "Disk", "Faults that fired", "States", "Verdict", "Findings")
	for _, c := range targets {
		status := c.CrashStatus()
		var findings []string
		for _, v := range c.Violations {
			if !slices.Contains(findings, v.Signature) {
				findings = append(findings, v.Signature)
			}
		}
		if status.Verdict == report.Undecided {
			findings = append(findings, status.Detail)
		}
		p.WriteString(plain.MarkdownRow(
			withAside(c.Store, strings.Join(crashrender.Pairs(c.Options), ", ")), c.Promise, c.Disk, strings.Join(c.Fired(), ", "),
			humanize.Comma(c.States), status.Verdict.Label(), strings.Join(findings, ", ")))
	}
}

func (p *page) provenance(input report.Input) {
	var commands string
	for _, bench := range input.Benches {
		p.heading("Benchmark of " + report.Date(bench.Started))
		p.facts(report.Conditions(bench))
		p.notes(report.NewNotebook(bench).General())
		commands += plain.Line(shellquote.Join(bench.Command...)) + "\n"
	}
	for _, crash := range input.Crashes {
		commands += plain.Line(shellquote.Join(crash.Command...)) + "\n"
	}
	p.heading("Commands")
	p.WriteString(plain.MarkdownBlock(commands))
}

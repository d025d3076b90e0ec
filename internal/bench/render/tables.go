package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-runewidth"

	"example.com/commitlab/internal/bench/figure"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/internal/text/units"
)

// column is left out of a table in which all its cells are empty.
type column struct {
	title string
	cell  func(summary) string
}

func (c column) used(rows []summary) bool {
	return slices.ContainsFunc(rows, func(s summary) bool { return c.cell(s) != "" })
}

// speedColumns are those of the first table, which lists unscored cases too.
func speedColumns() []column {
	about := []column{
		{"read back", readBack},
		{"runs", func(s summary) string { return strconv.Itoa(s.Runs) }},
		{"rate found", func(s summary) string { return onlyIf(s.Shape.FindRate && s.Rate > 0, units.Count(s.Rate)) }},
	}
	return append(about, figureColumns(figure.Speed, figure.Append)...)
}

// readBack avoids the word "held", which under a promise would read as a crash verdict.
func readBack(s summary) string {
	switch s.Verdict {
	case benchresult.BenchHeld:
		return "all"
	case benchresult.BenchViolated:
		return "LOST OR CHANGED"
	case benchresult.BenchUnchecked:
		return "write-only"
	}
	return "unfinished"
}

// detailTables returns the columns of each further table. The figures are spread over
// several so that each fits the width of a terminal.
func detailTables(m benchresult.Machine) [][]column {
	// A run that fits in memory measures the page cache more than the disk.
	ofRAM := column{"of RAM", func(s summary) string {
		payload := figure.Payload.OfCase(&s)
		if payload == nil || m.MemoryBytes <= 0 {
			return ""
		}
		return units.Percent(payload.Median / float64(m.MemoryBytes))
	}}
	return [][]column{
		figureColumns(figure.Delivery, figure.Instrument),
		figureColumns(figure.Recovery),
		append(figureColumns(figure.Cost), ofRAM),
	}
}

func figureColumns(groups ...figure.Group) []column {
	var columns []column
	for _, f := range figure.In(groups...) {
		if f.Heading != "" {
			columns = append(columns, column{f.Heading, func(s summary) string { return figureCell(f, s) }})
		}
	}
	return columns
}

func figureCell(f *figure.Figure, s summary) string {
	estimate := f.OfCase(&s)
	switch {
	case estimate == nil, f.PacedOnly && s.Rate == 0:
		return ""
	case f.ShowInterval:
		return f.CellWithInterval(estimate)
	}
	return f.Unit.Cell(estimate.Median)
}

func onlyIf(wanted bool, text string) string {
	if wanted {
		return text
	}
	return ""
}

// sweepCell returns the swept setting's value, or "" outside a sweep.
func sweepCell(s summary) string {
	switch {
	case s.Knob == "":
		return ""
	case s.Knob == "rate" && s.Value == 0:
		return "max"
	case s.Knob == "history":
		return units.Bytes(s.Value)
	}
	return asNumber(s.Value)
}

func printTable(out io.Writer, rows []summary, columns []column) {
	names := []column{
		{"store", func(s summary) string { return s.Store }},
		{rows[0].Knob, sweepCell},
	}
	columns = append(names, columns...)
	cells := make([][]string, 1+len(rows))
	for _, c := range columns {
		if !c.used(rows) {
			continue
		}
		cells[0] = append(cells[0], c.title)
		for i, s := range rows {
			cells[i+1] = append(cells[i+1], cmp.Or(c.cell(s), "-"))
		}
	}
	Table(out, 1, cells)
}

// Table prints rows of equal length. The first textColumns are aligned left, and
// the rest right. The cells may be untrusted text.
func Table(out io.Writer, textColumns int, rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(plain.Line(cell)))
		}
	}
	for _, row := range rows {
		padded := make([]string, len(row))
		for i, cell := range row {
			pad := runewidth.FillLeft
			if i < textColumns {
				pad = runewidth.FillRight
			}
			padded[i] = pad(plain.Line(cell), widths[i])
		}
		fmt.Fprintln(out, strings.TrimRight(strings.Join(padded, "  "), " "))
	}
}

package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-runewidth"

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

var speedColumns = []column{
	{"verdict", func(s summary) string { return string(s.Verdict) }},
	{"runs", func(s summary) string { return strconv.Itoa(s.Runs) }},
	{"rate found", func(s summary) string { return onlyIf(s.Shape.FindRate && s.Rate > 0, units.Count(s.Rate)) }},
	{"messages/s", func(s summary) string { return WithInterval(s.MessagesPerSecond, units.Count) }},
	{"of raw", func(s summary) string { return median(s.RatioToRaw, percent) }},
	{"append p50", func(s summary) string { return percentile(s.AppendNS, p50) }},
	{"p99", func(s summary) string { return percentile(s.AppendNS, p99) }},
	{"p99.9", func(s summary) string { return percentile(s.AppendNS, p999) }},
	{"max", func(s summary) string { return percentile(s.AppendNS, highest) }},
}

// Flat out, service time is append latency, and is not repeated.
var detailColumns = []column{
	{"service p50", func(s summary) string { return onlyIf(s.Rate > 0, percentile(s.ServiceNS, p50)) }},
	{"p99", func(s summary) string { return onlyIf(s.Rate > 0, percentile(s.ServiceNS, p99)) }},
	{"end-to-end p50", func(s summary) string { return percentile(s.EndToEndNS, p50) }},
	{"p99", func(s summary) string { return percentile(s.EndToEndNS, p99) }},
	{"p99.9", func(s summary) string { return percentile(s.EndToEndNS, p999) }},
	{"pacer late p50", func(s summary) string { return percentile(s.PacerLateNS, p50) }},
	{"p99", func(s summary) string { return percentile(s.PacerLateNS, p99) }},
}

var recoveryColumns = []column{
	{"backlog read/s", func(s summary) string { return WithInterval(s.DrainMessagesPerSecond, units.Count) }},
	{"cold read/s", func(s summary) string { return WithInterval(s.ColdReadMessagesPerSecond, units.Count) }},
	{"open after kill", func(s summary) string { return WithInterval(s.OpenAfterKillNS, units.Duration) }},
	{"open after close", func(s summary) string { return WithInterval(s.OpenAfterCloseNS, units.Duration) }},
}

func costColumns(m benchresult.Machine) []column {
	ofMemory := func(bytes float64) string { return onlyIf(m.MemoryBytes > 0, percent(bytes/float64(m.MemoryBytes))) }
	return []column{
		{"CPU/message", func(s summary) string { return median(s.CPUNSPerMessage, units.Duration) }},
		{"anon memory", func(s summary) string { return median(s.AnonRSSBytes, units.Bytes) }},
		{"written/payload", func(s summary) string { return median(s.WrittenPerPayloadByte, units.Number) }},
		{"syncs/message", func(s summary) string {
			if s.SyncsPerMessage == nil {
				return ""
			}
			return units.Number(*s.SyncsPerMessage)
		}},
		{"create", func(s summary) string { return median(s.CreateNS, units.Duration) }},
		{"payload/run", func(s summary) string { return median(s.PayloadBytes, units.Bytes) }},
		{"of RAM", func(s summary) string { return median(s.PayloadBytes, ofMemory) }},
	}
}

func p50(l *benchresult.LatencySummary) float64     { return l.P50.Median }
func p99(l *benchresult.LatencySummary) float64     { return l.P99.Median }
func p999(l *benchresult.LatencySummary) float64    { return l.P999.Median }
func highest(l *benchresult.LatencySummary) float64 { return float64(l.Max) }

func percentile(l *benchresult.LatencySummary, which func(*benchresult.LatencySummary) float64) string {
	if l == nil {
		return ""
	}
	return units.Duration(which(l))
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func onlyIf(wanted bool, text string) string {
	if wanted {
		return text
	}
	return ""
}

func median(e *benchresult.Estimate, format func(float64) string) string {
	if e == nil {
		return ""
	}
	return format(e.Median)
}

// WithInterval formats a median, with the wider side of its interval if it has one.
func WithInterval(e *benchresult.Estimate, format func(float64) string) string {
	if e == nil || e.Low == nil || e.High == nil || e.Median == 0 {
		return median(e, format)
	}
	return fmt.Sprintf("%s ±%.0f%%", format(e.Median), 100*max(*e.High-e.Median, e.Median-*e.Low)/e.Median)
}

func printTable(out io.Writer, rows []summary, columns []column) {
	columns = slices.Concat([]column{
		{"store", func(s summary) string { return s.Store }},
		{rows[0].Knob, func(s summary) string {
			switch {
			case s.Knob == "rate" && s.Value == 0:
				return "max"
			case s.Knob == "history":
				return units.Bytes(s.Value)
			}
			return strings.TrimPrefix(s.Point(), s.Knob+"=")
		}},
	}, columns)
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
// the rest right.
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

// Package render writes a benchmark's result as text: tables and histograms
// for a terminal, CSV, and Go's benchmark format.
package render

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/internal/text/units"
)

type summary = benchresult.BenchSummary

// Print shows a result: the machine, and then for each load its tables,
// histograms and notes. A sweep's points share one table.
func Print(out io.Writer, result *benchresult.Bench) {
	printMachine(out, result.Machine)
	for rest := result.Summaries; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Workload == rest[0].Workload && rest[n].Promise == rest[0].Promise {
			n++
		}
		printLoad(out, rest[:n], result.Machine)
		rest = rest[n:]
	}
	if result.Partial != "" {
		fmt.Fprintf(out, "\nPARTIAL RESULT: %s\n", plain.Line(result.Partial))
	}
}

func printMachine(out io.Writer, m benchresult.Machine) {
	fmt.Fprintf(out, "%s, %d cores, %s of memory; %s %s\n", plain.Line(m.CPU), m.Cores, units.Bytes(float64(m.MemoryBytes)), m.OS, plain.Line(m.Kernel))
	fmt.Fprintf(out, "%s, where a sync takes %s; reading the clock takes %s\n",
		plain.Line(m.FileSystem), units.Duration(float64(m.SyncNS)), units.Duration(float64(m.TimerNS)))
}

func printLoad(out io.Writer, rows []summary, m benchresult.Machine) {
	first := rows[0]
	fmt.Fprintf(out, "\n== %s, promise %s ==\n%s\n\n", plain.Line(first.Workload), first.Promise, describeShape(first))
	printTable(out, rows, speedColumns)
	scored := slices.DeleteFunc(slices.Clone(rows), func(s summary) bool { return !s.Verdict.Scored() })
	for _, columns := range [][]column{detailColumns, recoveryColumns, costColumns(m)} {
		if slices.ContainsFunc(columns, func(c column) bool { return c.used(scored) }) {
			fmt.Fprintln(out)
			printTable(out, scored, columns)
		}
	}
	if first.Knob == "" {
		for _, s := range scored {
			printHistogram(out, s)
		}
	}
	printNotes(out, rows)
}

func describeShape(s summary) string {
	shape := s.Shape
	rate := "flat out"
	if shape.FindRate {
		rate = "the highest sustainable rate"
	} else if shape.Rate > 0 {
		rate = units.Count(shape.Rate) + " messages/s"
	}
	var parts []string
	add := func(wanted bool, knob, text string) {
		if wanted && (knob == "" || knob != s.Knob) {
			parts = append(parts, text)
		}
	}
	add(true, "queues", plural(shape.Queues, "queue"))
	add(true, "producers", plural(shape.Producers, "producer"))
	add(shape.Consumers > 0, "", plural(shape.Consumers, "consumer"))
	add(true, "size", "bodies of "+units.Bytes(shape.MeanBodyBytes))
	add(shape.MeanBatch > 1, "batch", "batches of "+units.Number(shape.MeanBatch))
	add(shape.HistoryBytes > 0, "history", units.Bytes(float64(shape.HistoryBytes))+" of history")
	add(shape.BacklogBytes > 0, "", "a backlog of "+units.Bytes(float64(shape.BacklogBytes)))
	add(true, "rate", rate)
	add(true, "", "runs of up to "+strconv.FormatFloat(shape.Seconds, 'f', -1, 64)+" s")
	return strings.Join(parts, ", ")
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// printHistogram draws the distribution, with the percentile that each bin reaches.
func printHistogram(out io.Writer, s summary) {
	const width = 40
	l := s.AppendNS
	fmt.Fprintf(out, "\n%s: latency of %s appends\n", plain.Line(s.Store), units.Count(float64(l.Count)))
	var tallest, below int64
	for _, bin := range l.Bins {
		tallest = max(tallest, bin.Count)
	}
	for _, bin := range l.Bins {
		below += bin.Count
		// Cut, not rounded, so that only the last bin says 100.
		percent := float64(int64(1e6*float64(below)/float64(l.Count))) / 1e4
		fmt.Fprintf(out, "  < %7s  %-*s %10d  %8.4f%%\n", units.Duration(float64(bin.BelowNS)), width, bar(width*float64(bin.Count)/float64(tallest)), bin.Count, percent)
	}
}

// bar is never empty for a length above 0, so that the tail shows.
func bar(length float64) string {
	if length == 0 {
		return ""
	}
	eighths := max(1, int(length*8))
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

// printNotes gives a note that all rows have once, and any other with its rows.
func printNotes(out io.Writer, rows []summary) {
	var notes []string
	about := map[string][]summary{}
	for _, s := range rows {
		for _, note := range notesOf(s) {
			if about[note] == nil {
				notes = append(notes, note)
			}
			about[note] = append(about[note], s)
		}
	}
	if len(notes) > 0 {
		fmt.Fprintln(out)
	}
	for _, note := range notes {
		fmt.Fprintf(out, "* %s%s\n", whose(about[note], rows), strings.ReplaceAll(plain.Text(note), "\n", "\n  "))
	}
}

func whose(some, all []summary) string {
	if len(some) == len(all) {
		return ""
	}
	ofStore := func(rows []summary, store string) int {
		return len(slices.DeleteFunc(slices.Clone(rows), func(s summary) bool { return s.Store != store }))
	}
	var names []string
	for _, s := range some {
		name := s.Store
		if ofStore(some, s.Store) < ofStore(all, s.Store) {
			name += " at " + s.Point()
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return plain.Line(strings.Join(names, ", ")) + ": "
}

func notesOf(s summary) []string {
	notes := slices.Clone(s.Notes)
	if s.Reason != "" {
		notes = append(notes, "no score: "+strings.TrimPrefix(s.Reason, s.Store+": "))
	}
	if s.Saturated {
		notes = append(notes, "it did not keep up with the rate, so its append latency grows with the length of the run")
	}
	var options []string
	for _, key := range slices.Sorted(maps.Keys(s.Options)) {
		options = append(options, key+"="+s.Options[key])
	}
	if len(options) > 0 {
		notes = append(notes, "with "+strings.Join(options, ", ")+", which may weaken the promise")
	}
	var clamped int64
	for _, l := range []*benchresult.LatencySummary{s.AppendNS, s.ServiceNS, s.EndToEndNS, s.PacerLateNS} {
		if l != nil {
			clamped += l.Clamped
		}
	}
	if clamped > 0 {
		notes = append(notes, fmt.Sprintf("%d latencies were below 0 or above an hour, and were clamped; check the driver's clock and pacing", clamped))
	}
	return notes
}

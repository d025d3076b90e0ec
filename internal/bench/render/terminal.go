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
	if len(result.Summaries) > 0 {
		fmt.Fprintln(out, "\nReading back does not show that a store keeps its promise; `crashtest run` tests that.")
	}
	if result.Partial != "" {
		fmt.Fprintln(out)
		plain.Printf(out, "PARTIAL RESULT: %s", result.Partial)
	}
}

func printMachine(out io.Writer, m benchresult.Machine) {
	memory := units.Bytes(float64(m.MemoryBytes))
	plain.Printf(out, "%s, %d cores, %s of memory; %s %s", m.CPU, m.Cores, memory, m.OS, m.Kernel)
	plain.Printf(out, "%s, where a sync takes %s; reading the clock takes %s",
		m.FileSystem, units.Duration(float64(m.SyncNS)), units.Duration(float64(m.TimerNS)))
}

func printLoad(out io.Writer, rows []summary, m benchresult.Machine) {
	first := rows[0]
	fmt.Fprintln(out)
	plain.Printf(out, "== %s, promise %s ==", first.Workload, first.Promise)
	fmt.Fprintf(out, "%s\n\n", describeShape(first))
	printTable(out, rows, speedColumns())
	scored := slices.DeleteFunc(slices.Clone(rows), func(s summary) bool { return !s.Verdict.Scored() })
	for _, columns := range detailTables(m) {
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
	add(shape.InFlight > 1, "in-flight", strconv.Itoa(shape.InFlight)+" appends in flight")
	add(shape.Consumers > 0, "", plural(shape.Consumers, "consumer"))
	add(true, "size", "bodies of "+units.Bytes(shape.MeanBodyBytes))
	add(shape.MeanBatch > 1, "batch", "batches of "+units.Number(shape.MeanBatch))
	add(shape.HistoryBytes > 0, "history", units.Bytes(float64(shape.HistoryBytes))+" of history")
	add(shape.BacklogBytes > 0, "", "a backlog of "+units.Bytes(float64(shape.BacklogBytes)))
	add(shape.RetentionBytes > 0, "", "expiry down to "+units.Bytes(float64(shape.RetentionBytes)))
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
	fmt.Fprintln(out)
	plain.Printf(out, "%s: latency of %s appends", s.Store, units.Count(float64(l.Count)))
	var tallest, below int64
	for _, bin := range l.Bins {
		tallest = max(tallest, bin.Count)
	}
	for _, bin := range l.Bins {
		below += bin.Count
		// Cut, not rounded, so that only the last bin says 100.
		percent := float64(int64(1e6*float64(below)/float64(l.Count))) / 1e4
		edge := units.Duration(float64(bin.BelowNS))
		drawn := bar(width * float64(bin.Count) / float64(tallest))
		fmt.Fprintf(out, "  < %7s  %-*s %10d  %8.4f%%\n", edge, width, drawn, bin.Count, percent)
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
		fmt.Fprintln(out, plain.Indented("* "+whose(about[note], rows)+note, "  "))
	}
}

// whose names the rows that a note is about, as briefly as it can: nothing if it is
// about all, and a store alone if it is about every point of that store's sweep.
func whose(some, all []summary) string {
	if len(some) == len(all) {
		return ""
	}
	pointsLeftOut := map[string]int{}
	for _, s := range all {
		pointsLeftOut[s.Store]++
	}
	for _, s := range some {
		pointsLeftOut[s.Store]--
	}
	var names []string
	for _, s := range some {
		name := s.Store
		if pointsLeftOut[s.Store] > 0 {
			name += " at " + s.Point()
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return plain.Line(strings.Join(names, ", ")) + ": "
}

// notesOf returns what must be said beside a case's figures. Only the reason for a
// missing score may span lines, since it can end with what the driver last printed.
func notesOf(s summary) []string {
	var notes []string
	if s.LabelOf != "" {
		notes = append(notes, "the store is "+plain.Line(s.LabelOf))
	}
	for _, note := range s.Notes {
		notes = append(notes, plain.Line(note))
	}
	if s.Reason != "" {
		notes = append(notes, "no score: "+strings.TrimPrefix(s.Reason, plain.Line(s.Store)+": "))
	}
	if s.Saturated {
		notes = append(notes, "it did not keep up with the rate, so its append latency grows with the length of the run")
	}
	var options []string
	for _, key := range slices.Sorted(maps.Keys(s.Options)) {
		options = append(options, plain.Line(key+"="+s.Options[key]))
	}
	if len(options) > 0 {
		notes = append(notes, "with "+strings.Join(options, ", ")+", which may weaken the promise")
	}
	if clamped := s.Clamped(); clamped > 0 {
		notes = append(notes, fmt.Sprintf("%d latencies were below 0 or above an hour, and were clamped; check the driver's clock and pacing", clamped))
	}
	return notes
}

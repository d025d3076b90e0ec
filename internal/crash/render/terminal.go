// Package render presents the result of a crash campaign: in a terminal, as
// JUnit XML and as a Markdown summary.
package render

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/mitchellh/go-wordwrap"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/internal/text/units"
)

const (
	textWidth = 100 // of a wrapped line, without its label
	maxLosses = 6   // listed for one fault; result.json has them all
)

// Print writes the report of the result stored in dir. The verdicts come last,
// where a terminal leaves them in view.
func Print(w io.Writer, result crashresult.Crash, dir string) {
	for _, target := range result.Stores {
		fmt.Fprintf(w, "== %s\n", plain.Line(Title(target)))
		printFacts(w, "  ", Coverage(target))
		for _, group := range target.ByCause() {
			fmt.Fprintln(w)
			printCause(w, group, dir)
		}
		if target.Hang != nil {
			fmt.Fprintln(w)
			printExample(w, "UNDECIDED", *target.Hang, dir)
		}
		if outcome := Outcome(target); len(outcome) > 0 {
			fmt.Fprintln(w)
			printFacts(w, "  ", outcome)
		}
		fmt.Fprintln(w)
	}
	if remarks := Remarks(result); len(remarks) > 0 {
		printFacts(w, "", remarks)
		fmt.Fprintln(w)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ToUpper(strings.Join(tableHeader, "\t")))
	for _, target := range result.Stores {
		cells := tableRow(target)
		for i, cell := range cells {
			cells[i] = plain.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	table.Flush()
}

// printCause writes the gravest violation of a cause in full, and names the others.
func printCause(w io.Writer, group []crashresult.Violation, dir string) {
	PrintViolation(w, group[0], dir)
	var others []string
	for _, v := range group[1:] {
		others = append(others, fmt.Sprintf("%s (%s)", v.Signature, units.Counted(v.Occurrences, "time")))
	}
	printFacts(w, "  ", withoutEmpty([]Fact{{"The same cause also showed as", others}}))
}

// PrintViolation writes one violation of the result stored in dir as a bug report.
func PrintViolation(w io.Writer, v crashresult.Violation, dir string) {
	heading := "VIOLATION"
	if v.Known {
		heading = "KNOWN VIOLATION"
	}
	printExample(w, heading, v, dir)
}

func printExample(w io.Writer, heading string, v crashresult.Violation, dir string) {
	fmt.Fprintf(w, "%s %s\n", heading, plain.Line(v.Signature))
	for _, line := range wrap(v.Invariant + ": " + v.Message) {
		fmt.Fprintf(w, "  %s\n", line)
	}
	fmt.Fprintln(w)
	if v.Cause != "" {
		printFacts(w, "  ", append([]Fact{{"Cause", []string{v.Cause}}, {"Why", []string{v.Explanation}}}, Gravity(v)...))
		fmt.Fprintln(w)
	}
	for i, event := range v.Timeline {
		printEvent(w, i+1, event)
	}
	fmt.Fprintln(w)
	printTrace(w, v.Trace)
	printFacts(w, "  ", Evidence(v))
	if command := ReplayCommand(v, dir); command != "" {
		fmt.Fprintf(w, "  Replay it with:\n    %s\n", plain.Line(command))
	}
}

func printTrace(w io.Writer, trace []crashresult.TraceLine) {
	if len(trace) == 0 {
		return
	}
	fmt.Fprintln(w, "  System calls:")
	for _, line := range trace {
		fmt.Fprintf(w, "  %s\n", plain.Line(TraceText(line)))
	}
	fmt.Fprintln(w)
}

// TraceText returns a line of a trace as it is to be shown in a fixed-width font.
func TraceText(line crashresult.TraceLine) string {
	if line.Thread == 0 {
		return "       -- " + line.Text
	}
	mark := "  "
	if line.Guilty {
		mark = "=>"
	}
	text := fmt.Sprintf("%s T%-3d %s", mark, line.Thread, line.Text)
	// The innermost function is often a wrapper that every call goes through.
	const mostFunctions = 3
	var functions []string
	for _, frame := range line.Stack[:min(len(line.Stack), mostFunctions)] {
		function, _, _ := strings.Cut(frame, " ")
		functions = append(functions, function[strings.LastIndexByte(function, '.')+1:])
	}
	if len(functions) > 0 {
		text += "  [" + strings.Join(functions, " < ") + "]"
	}
	return text
}

func printEvent(w io.Writer, number int, event crashresult.Event) {
	label := fmt.Sprintf("%d. %-9s", number, plain.Line(string(event.Kind)))
	lines := wrap(event.Text)
	for _, loss := range event.Losses[:min(len(event.Losses), maxLosses)] {
		lines = append(lines, "- "+plain.Line(loss.Text))
	}
	if more := len(event.Losses) - maxLosses; more > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more, listed in %s", more, resultfile.FileName))
	}
	for _, line := range lines {
		fmt.Fprintf(w, "  %13s  %s\n", label, line)
		label = ""
	}
}

func printFacts(w io.Writer, indent string, facts []Fact) {
	table := tabwriter.NewWriter(w, 0, 0, 1, ' ', 0)
	for _, fact := range facts {
		label := fact.Label + ":"
		for _, line := range wrap(strings.Join(fact.Lines, "\n")) {
			fmt.Fprintf(table, "%s%s\t%s\n", indent, label, line)
			label = ""
		}
	}
	table.Flush()
}

// wrap returns text as safe lines. Its own line breaks are kept, since a driver's
// error may hold a stack trace.
func wrap(text string) []string {
	var lines []string
	for line := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		line = plain.Line(strings.ReplaceAll(line, "\t", "  "))
		// Wrapping can bring a CI runner's command to the start of a line, so each is escaped again.
		for part := range strings.SplitSeq(wordwrap.WrapString(line, textWidth), "\n") {
			lines = append(lines, plain.Line(part))
		}
	}
	return lines
}

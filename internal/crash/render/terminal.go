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
)

const (
	textWidth = 100 // of a wrapped line, without its label
	maxLosses = 12  // listed for one fault; result.json has them all
)

// Print writes the report of the result stored in dir. The verdicts come last,
// where a terminal leaves them in view.
func Print(w io.Writer, result crashresult.Crash, dir string) {
	for _, target := range result.Stores {
		fmt.Fprintf(w, "== %s\n", plain.Line(Title(target)))
		printFacts(w, "  ", Coverage(target))
		for _, v := range target.Violations {
			fmt.Fprintln(w)
			PrintViolation(w, v, dir)
		}
		if target.Hang != nil {
			fmt.Fprintln(w)
			printExample(w, "UNDECIDED", *target.Hang, dir)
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
	for i, event := range v.Timeline {
		printEvent(w, i+1, event)
	}
	fmt.Fprintln(w)
	printFacts(w, "  ", Evidence(v))
	if command := ReplayCommand(v, dir); command != "" {
		fmt.Fprintf(w, "  Replay it with:\n    %s\n", plain.Line(command))
	}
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

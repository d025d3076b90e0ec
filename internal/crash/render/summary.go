package render

import (
	"fmt"
	"html"
	"strings"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/internal/text/units"
)

// maxSummaryBytes leaves room below 1 MiB, past which GitHub drops a job summary.
const maxSummaryBytes = 900 << 10

func summary(result crashresult.Crash, dir string) string {
	var page strings.Builder
	fmt.Fprintf(&page, "## Crash campaign: %s\n\n", result.Verdict())
	page.WriteString(plain.MarkdownRow(tableHeader...) + "|---|---|---|---|--:|--:|---|\n")
	for _, target := range result.Stores {
		page.WriteString(plain.MarkdownRow(tableRow(target)...))
	}
	writeFacts(&page, Remarks(result))
	for _, target := range result.Stores {
		fmt.Fprintf(&page, "\n### Coverage of %s\n", plain.Markdown(Title(target)))
		writeFacts(&page, append(Outcome(target), Coverage(target)...))
	}
	omitted := 0
	for _, target := range result.Stores {
		for _, group := range target.ByCause() {
			if section := causeSection(target, group, dir); page.Len()+len(section) <= maxSummaryBytes {
				page.WriteString(section)
			} else {
				omitted++
			}
		}
	}
	if omitted > 0 {
		fmt.Fprintf(&page, "\nLeft out for lack of room: %s. See %s.\n", units.Counted(omitted, "violation"), resultfile.FileName)
	}
	return page.String()
}

func writeFacts(page *strings.Builder, facts []Fact) {
	if len(facts) > 0 {
		page.WriteString("\n")
	}
	for _, fact := range facts {
		fmt.Fprintf(page, "- **%s:** %s\n", fact.Label, plain.Markdown(strings.Join(fact.Lines, "; ")))
	}
}

// causeSection is folded away if the cause is known.
func causeSection(target crashresult.Target, group []crashresult.Violation, dir string) string {
	var text strings.Builder
	printCause(&text, group, dir)
	v := group[0]
	state, heading := " open", "Violation"
	if v.Known {
		state, heading = "", "Known violation"
	}
	title := html.EscapeString(plain.Line(v.Signature + " in " + Title(target)))
	return fmt.Sprintf("\n<details%s><summary><b>%s</b> %s</summary>\n\n%s\n</details>\n",
		state, heading, title, plain.MarkdownBlock(text.String()))
}

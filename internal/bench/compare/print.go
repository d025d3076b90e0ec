package compare

import (
	"fmt"
	"io"
	"slices"
	"strings"

	benchrender "example.com/commitlab/internal/bench/render"
	"example.com/commitlab/internal/text/plain"
)

// Print shows the comparison as a table, with each reason once as a footnote.
func (c Outcome) Print(out io.Writer) {
	table := [][]string{{"store", "workload", "promise", "metric", "verdict", "old", "new", "change", "p"}}
	var reasons []string
	for _, row := range c.Rows {
		verdict := row.Verdict.String()
		if row.Reason != "" {
			if !slices.Contains(reasons, row.Reason) {
				reasons = append(reasons, row.Reason)
			}
			verdict += fmt.Sprintf(" [%d]", slices.Index(reasons, row.Reason)+1)
		}
		figures := []string{"-", verdict, "-", "-", "-", "-"}
		if m := row.Metric; m != nil {
			figures = []string{
				m.Name, verdict, m.CellWithInterval(row.Before), m.CellWithInterval(row.After),
				fmt.Sprintf("%+.1f%%", 100*row.Change), fmt.Sprintf("%.3f", row.P),
			}
		}
		workload := strings.TrimSpace(row.Case.Workload + " " + row.Case.Point())
		table = append(table, append([]string{row.Case.Store, workload, row.Case.Promise}, figures...))
	}
	benchrender.Table(out, 5, table)
	fmt.Fprintln(out)
	for i, reason := range reasons {
		plain.Printf(out, "[%d] %s", i+1, reason)
	}
	for _, doubt := range c.Doubts {
		plain.Printf(out, "* %s", doubt)
	}
	fmt.Fprintf(out, "Verdict: %s\n", c.Verdict)
}

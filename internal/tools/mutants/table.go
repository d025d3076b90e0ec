package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"example.com/commitlab/internal/text/plain"
)

var columns = []string{"Bug", "Seed", "Invariant", "Promise", "Needs", "States", "Seconds", "Mistake"}

func (o outcome) cells() []string {
	number, title := strconv.Itoa(o.bug.number), o.bug.title
	if o.bug.number == 0 {
		number, title = "-", "None: the control"
	}
	if o.bug.isAdapted() {
		title += " (see below)"
	}
	needs := "-"
	if o.violation != nil {
		needs = o.violation.Needs
	}
	return []string{
		number, strconv.FormatUint(o.seed, 10), o.verdict(), cmp.Or(string(o.setting.promise), "-"), needs,
		strconv.FormatInt(o.states, 10), fmt.Sprintf("%.1f", o.elapsed.Seconds()), title,
	}
}

// verdict is the broken invariant, or what happened instead.
func (o outcome) verdict() string {
	switch {
	case o.violation != nil:
		return o.violation.Invariant
	case o.bug.number != 0:
		return "MISSED"
	case o.passed():
		return "held"
	}
	return "UNDECIDED"
}

// detail is the evidence behind the verdict.
func (o outcome) detail() string {
	if o.violation != nil {
		return o.violation.Signature + ": " + o.violation.Message
	}
	return strings.TrimSuffix(o.verdict()+": "+o.doubt, ": ")
}

// report is every outcome, the control's first.
type report []outcome

// missed returns the numbers of the bugs that some seed did not catch.
func (r report) missed() map[int]bool {
	missed := map[int]bool{}
	for _, o := range r {
		if o.bug.number != 0 && !o.passed() {
			missed[o.bug.number] = true
		}
	}
	return missed
}

func (r report) passed(allowedMisses int) bool {
	controlFailed := slices.ContainsFunc(r, func(o outcome) bool { return o.bug.number == 0 && !o.passed() })
	return !controlFailed && len(r.missed()) <= allowedMisses
}

// remarks lists the bugs that were planted in a nearest form, and what went wrong.
func (r report) remarks() []string {
	var remarks []string
	for _, o := range r {
		if o.bug.isAdapted() {
			remarks = append(remarks, fmt.Sprintf("Bug %d: %s", o.bug.number, o.bug.note))
		}
	}
	for _, o := range r {
		if !o.passed() {
			remarks = append(remarks, fmt.Sprintf("%s, seed %d: %s", o.bug.name(), o.seed, o.detail()))
		}
	}
	return append(slices.Compact(remarks), r.causeRemarks()...)
}

// summary counts a bug as caught only if every seed caught it.
func (r report) summary() string {
	planted := map[int]bool{}
	var states []int64
	control := "The control was not run."
	for _, o := range r {
		switch {
		case o.bug.number == 0 && o.passed():
			control = "The control held."
		case o.bug.number == 0:
			control = "The control did NOT hold, so the catches prove nothing."
		default:
			planted[o.bug.number] = true
			states = append(states, o.states)
		}
	}
	summary := fmt.Sprintf("Caught %d of %d planted bugs on every seed. %s", len(planted)-len(r.missed()), len(planted), control)
	if len(states) == 0 {
		return summary
	}
	slices.Sort(states)
	return fmt.Sprintf("%s The median took %d states, counting a miss as the states tried.", summary, states[len(states)/2])
}

func (r report) print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(columns, "\t"))
	for _, o := range r {
		fmt.Fprintln(table, strings.Join(o.cells(), "\t"))
	}
	fmt.Fprintln(table)
	for _, remark := range r.remarks() {
		fmt.Fprintln(table, plain.Line(remark))
	}
	fmt.Fprintln(table, r.summary())
	return table.Flush()
}

func (r report) markdown() string {
	var text strings.Builder
	text.WriteString(r.summary() + "\n\n")
	text.WriteString(plain.MarkdownRow(columns...) + plain.MarkdownRow(slices.Repeat([]string{"---"}, len(columns))...))
	for _, o := range r {
		text.WriteString(plain.MarkdownRow(o.cells()...))
	}
	for _, remark := range r.remarks() {
		text.WriteString("\n" + plain.Markdown(remark) + "\n")
	}
	return text.String()
}

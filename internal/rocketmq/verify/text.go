package verify

import (
	"fmt"
	"strings"

	"example.com/commitlab/internal/text/plain"
)

const (
	shownPlaces = 5
	shownRanges = 20
)

// String renders the report for people, with the verdict last.
func (r *Report) String() string {
	var text plain.Lines
	for _, f := range r.Findings {
		f.Render(&text, shownRanges)
		text.Add("")
	}
	for _, note := range r.Notes {
		text.Add("%s", note)
	}
	for _, u := range r.Unchecked {
		text.Add("not checked: %s (%s)", u.What, u.Why)
	}
	if r.Log != nil {
		shutdown := "closed cleanly"
		if !r.Log.Clean {
			shutdown = "not closed cleanly (abort exists)"
		}
		text.Add("%d records, %d queues; log positions %d to %d in files of %d bytes; %s",
			r.Records, len(r.Queues), r.Log.Start, r.Log.End, r.Log.FileSize, shutdown)
	}
	text.Add("%s", r.verdictLine())
	return text.String()
}

// verdictLine gives the verdict with whatever limits it.
func (r *Report) verdictLine() string {
	if r.Verdict == Undecided {
		return fmt.Sprintf("%s: %s", r.Verdict, r.Reason)
	}
	line := string(r.Verdict)
	if r.Quick {
		line += " (quick check)"
	}
	switch count := len(r.Unchecked); {
	case count == 1:
		line += " (1 thing not checked)"
	case count > 1:
		line += fmt.Sprintf(" (%d things not checked)", count)
	}
	return line
}

// Render adds the finding to text, with up to maxRanges of each list of messages.
func (f Finding) Render(text *plain.Lines, maxRanges int) {
	text.Add("%s  %s  %s, byte %d", strings.ToUpper(string(f.Effect)), f.Kind, f.File, f.Offset)
	text.Add("  %s", f.Message)
	for _, place := range f.Also[:min(len(f.Also), shownPlaces)] {
		text.Add("  also: %s, byte %d", place.File, place.Offset)
	}
	if len(f.Also) > shownPlaces {
		text.Add("  also: more, which --json lists")
	}
	renderRanges(text, "damaged", f.Damaged, maxRanges)
	renderRanges(text, "intact, but dropped at start", f.Dropped, maxRanges)
	for i, reading := range f.Readings {
		lead := "or"
		if i == 0 {
			lead = "either"
		}
		text.Add("  %s: %s Then give %s.", lead, reading.Text, reading.Flag)
	}
	text.Add("  remedy: %s", f.Remedy)
}

func renderRanges(text *plain.Lines, label string, ranges []Queue, limit int) {
	for _, r := range ranges[:min(len(ranges), limit)] {
		offsets := fmt.Sprintf("offsets %d to %d", r.Min, r.Max-1)
		if r.Max == r.Min+1 {
			offsets = fmt.Sprintf("offset %d", r.Min)
		}
		text.Add("  %s: %s queue %d, %s", label, r.Topic, r.Queue, offsets)
	}
	if len(ranges) > limit {
		text.Add("  %s: %d more ranges, which --json lists", label, len(ranges)-limit)
	}
}

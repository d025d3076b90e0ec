package verify

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/internal/rocketmq/ondisk"
)

// Verdict is the answer for a whole folder.
type Verdict string

// The verdicts.
const (
	Consistent   Verdict = "consistent"
	Inconsistent Verdict = "inconsistent"
	Undecided    Verdict = "undecided"
)

// Effect is what a finding does to a broker that is started on the folder.
type Effect string

// The effects, worst first.
const (
	BlocksStart Effect = "blocks-start"
	LosesData   Effect = "loses-data" // it starts, but drops, hides, repeats or garbles messages
	Uncertain   Effect = "uncertain"  // the folder may be healthy or damaged here: see [Reading]
	SelfHeals   Effect = "self-heals"
	Harmless    Effect = "harmless"
)

func (e Effect) rank() int {
	return slices.Index([]Effect{BlocksStart, LosesData, Uncertain, SelfHeals, Harmless}, e)
}

// Report is the result of [Run].
type Report struct {
	resultfile.Header
	Verdict  Verdict   `json:"verdict"`
	Reason   string    `json:"reason,omitempty"` // why it is undecided
	Quick    bool      `json:"quick"`
	Notes    []string  `json:"notes,omitempty"`
	Records  int64     `json:"records"`
	Log      *Log      `json:"log,omitempty"`
	Queues   []Queue   `json:"queues"`
	Findings []Finding `json:"findings"`

	Unchecked []Unchecked `json:"unchecked,omitempty"`

	Folder   *ondisk.Folder `json:"-"`
	Unread   bool           `json:"-"` // for Reason, the folder or a part of it could not be checked
	Problems []Problem      `json:"-"` // the findings before grouping
}

// Unchecked is something that a broker loads, and that the verdict does not cover.
type Unchecked struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

// Log describes the CommitLog.
type Log struct {
	Start    int64 `json:"start"`
	End      int64 `json:"end"`
	FileSize int64 `json:"file_size"`
	Clean    bool  `json:"closed_cleanly"`

	RecordsEnd int64 `json:"-"` // below End if a blank follows the last record
	IndexEnd   int64 `json:"-"` // below End if the last records must not get entries yet
}

// Queue is the range of offsets, Max excluded, that a queue should serve.
type Queue struct {
	Topic string `json:"topic"`
	Queue int    `json:"queue"`
	Min   int64  `json:"min"`
	Max   int64  `json:"max"`
}

func compareQueues(a, b Queue) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Min, b.Min))
}

// Place is a byte in a file, named relative to the store where it lies below it.
type Place struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
}

// Finding is one cause, and where it first shows.
type Finding struct {
	Kind   Kind   `json:"kind"`
	Effect Effect `json:"effect"`
	Place
	Message string  `json:"message"`
	Remedy  string  `json:"remedy"`
	Count   int64   `json:"count"`             // of entries, files or places
	Also    []Place `json:"also,omitempty"`    // where else a grouped finding shows
	Damaged []Queue `json:"damaged,omitempty"` // the messages within damage to the log
	Dropped []Queue `json:"dropped,omitempty"` // intact ones that the broker would cut off with it

	Readings []Reading `json:"readings,omitempty"` // where the folder fits more than one history
}

// Fix is what repair can do about a problem.
type Fix uint8

// The fixes.
const (
	Leave     Fix = iota // nothing, and it is not in repair's way
	Stop                 // nothing, and a repair around it could lose records
	Rebuild              // write the queue again from the log
	MoveAside            // take Path out of the store
	Extend               // fill the log file at Path up with zeros
)

// Problem is a finding with what repair must know about it.
type Problem struct {
	Finding
	Fix    Fix
	Path   string   // the finding's file
	Topic  string   // empty if it is not about one topic
	Source *Source  // for Rebuild
	Hints  []string // what to know before a repair

	Withheld bool // repair could mend its kind, but not here; Remedy says why

	disagrees bool // a queue differs from the log, which a clean shutdown never leaves
}

// Source says what a queue must be rebuilt from.
type Source struct {
	Queue       *ondisk.Queue
	Kind        ondisk.Kind  // Batch if the records need it, where no folder says
	First, Last ondisk.Entry // of its records in the log; zero if all have expired
	Expired     ondisk.Entry // the last entry that points below the log, if any
	ExpiredSlot int64
}

const (
	maxUngrouped  = 8
	maxAlsoPlaces = 1000
)

// conclude groups the problems into findings, worst first, and gives the verdict.
func (r *Report) conclude() {
	slices.SortStableFunc(r.Problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Effect.rank(), b.Effect.rank()), cmp.Compare(b.weight(), a.weight()), cmp.Compare(a.Kind, b.Kind))
	})
	r.Findings = Group(r.Problems)
	r.Unread = r.Reason != ""
	isDamage := func(p Problem) bool {
		return p.Effect == BlocksStart || p.Effect == LosesData || p.disagrees && r.Log.Clean
	}
	isUncertain := func(p Problem) bool { return p.Effect == Uncertain }
	switch {
	case slices.ContainsFunc(r.Problems, isDamage):
		r.Verdict = Inconsistent
	case r.Unread:
		r.Verdict = Undecided
	case slices.ContainsFunc(r.Problems, isUncertain):
		r.Verdict = Undecided
		r.Reason = "nothing is plainly damaged, but the folder alone cannot settle the uncertain findings. Each names the flag that does"
	default:
		r.Verdict = Consistent
	}
}

// weight puts first what must be dealt with first.
func (p Problem) weight() int {
	switch {
	case p.Dropped != nil:
		return 3
	case p.Fix == Stop:
		return 2
	case p.Withheld:
		return 1
	}
	return 0
}

func (p Problem) isLike(other Problem) bool {
	return p.Kind == other.Kind && p.Effect == other.Effect && p.Withheld == other.Withheld
}

// Group turns each long run of problems of one kind and effect into one finding.
func Group(problems []Problem) []Finding {
	findings := []Finding{}
	for len(problems) > 0 {
		first, length := problems[0].Finding, 1
		for length < len(problems) && problems[length].isLike(problems[0]) {
			length++
		}
		if length <= maxUngrouped {
			length = 1 // and the rest of the run is shorter still
		} else {
			first.Message += fmt.Sprintf(" The same cause shows in %d more places.", length-1)
		}
		for _, p := range problems[1:length] {
			first.Count += p.Count
			first.Damaged = append(first.Damaged, p.Damaged...)
			first.Dropped = append(first.Dropped, p.Dropped...)
			if len(first.Also) < maxAlsoPlaces {
				first.Also = append(first.Also, p.Place)
			}
		}
		findings = append(findings, first)
		problems = problems[length:]
	}
	return findings
}

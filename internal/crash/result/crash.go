// Package result is what a crash campaign leaves in result.json: its targets, their
// violations and verdicts, and the merging of shards. It imports no runner.
package result

import (
	"slices"
	"time"

	"example.com/commitlab/internal/resultfile"
)

// KindCrash is the kind of a crash campaign's result file.
const KindCrash = "crash"

// Crash is the result.json of `crashtest run` and `crashtest merge`. Names and
// messages in it come from users and drivers, so they are untrusted text.
type Crash struct {
	resultfile.Header
	Version string    `json:"commitlab"`
	Command []string  `json:"command"`
	Started time.Time `json:"started"`

	// Partial says why the campaign ended early; it is empty if it did not.
	Partial string `json:"partial,omitempty"`

	Stores []Target `json:"stores"`

	// Known lists the accepted signatures, and KnownUnseen those that did not occur.
	Known       []string `json:"known,omitempty"`
	KnownUnseen []string `json:"known_unseen,omitempty"`
}

// Verdict is the outcome of a campaign.
type Verdict string

// The verdicts.
const (
	Held      Verdict = "held"
	Violated  Verdict = "violated"
	Undecided Verdict = "undecided"
)

// Target is the outcome for one store under one promise, which is one entry of "stores".
type Target struct {
	Store    string   `json:"store"`
	Promise  string   `json:"promise"`
	Disk     string   `json:"disk"`
	Faults   []string `json:"faults"`
	Workload string   `json:"workload"`
	Seed     uint64   `json:"seed"`
	Shard    string   `json:"shard"` // "I/N"; a whole campaign is "1/1"

	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason"`
	States  int64   `json:"states"` // distinct folders that the store was made to recover
	Seconds float64 `json:"seconds"`

	Violations []Violation `json:"violations"`

	// Doubts are the reasons why a campaign with no new violation is undecided.
	Doubts []string `json:"doubts,omitempty"`

	// Hang tells how the store was brought to give no answer, if it was. That is a
	// doubt and no violation, since a slow machine looks the same.
	Hang *Violation `json:"hang,omitempty"`

	StoreVersion string            `json:"store_version,omitempty"`
	RanUnder     string            `json:"ran_under"` // the promise whose settings were used
	Options      map[string]string `json:"options,omitempty"`
	Settings     map[string]string `json:"settings,omitempty"`
	Claims       []string          `json:"claims,omitempty"`

	// Scenarios lists the scenarios begun. Shards share none.
	Scenarios []Series `json:"scenarios"`

	// Hits counts, for each fault class that applied, how often it fired, and
	// Failpoints how often the process died at each.
	Hits       map[string]int64 `json:"hits"`
	Failpoints map[string]int64 `json:"failpoints,omitempty"`

	// NotCovered says in words what the campaign left out by design.
	NotCovered []string `json:"not_covered,omitempty"`

	// Notes say how the store was treated differently from one in real use.
	Notes []string `json:"notes,omitempty"`
}

// Series is Count scenario numbers: First, First+Step, and so on.
type Series struct {
	First uint64 `json:"first"`
	Step  uint64 `json:"step"`
	Count uint64 `json:"count"`
}

// Violation is the smallest example found of one cause.
type Violation struct {
	Invariant string `json:"invariant"`
	Signature string `json:"signature"`

	// Needs is the disk that it takes: "none" if no power cut is
	// involved, "linux" or "posix"; or "kernel" if a real file system was cut.
	Needs   string `json:"needs"`
	Message string `json:"message"`
	Replay  string `json:"replay"` // a file, relative to the result's folder

	// SeenOnRealDisks says that it needs the linux model, and only kinds of loss that
	// real ext4 and XFS were seen to leave. Assumes lists whatever else it needs.
	SeenOnRealDisks bool     `json:"seen_on_real_disks,omitempty"`
	Assumes         []string `json:"assumes,omitempty"`

	Known       bool    `json:"known,omitempty"`
	Occurrences int64   `json:"occurrences"`
	Operations  int     `json:"operations"`    // after shrinking
	FirstState  int64   `json:"first_state"`   // states checked when it was first seen
	FirstSecond float64 `json:"first_seconds"` // and the time that took

	Timeline []Event `json:"timeline"`
}

// Event is one line of a violation's timeline.
type Event struct {
	Kind   EventKind `json:"kind"`
	Text   string    `json:"text"`
	Losses []Loss    `json:"losses,omitempty"` // of a power cut or of damage
}

// EventKind groups the lines of a timeline, for drawing.
type EventKind string

// The kinds of event.
const (
	EventOpen      EventKind = "open"
	EventWrite     EventKind = "write"
	EventRead      EventKind = "read"
	EventSync      EventKind = "sync"
	EventExpire    EventKind = "expire"
	EventTruncate  EventKind = "truncate"
	EventClose     EventKind = "close"
	EventKill      EventKind = "kill"
	EventPowerCut  EventKind = "power-cut"
	EventIOError   EventKind = "io-error"
	EventDamage    EventKind = "damage"
	EventViolation EventKind = "violation"
)

// Loss is a part of a file, or a name, that a fault took or changed.
type Loss struct {
	Kind      string `json:"kind"`
	File      string `json:"file"`
	Offset    int64  `json:"offset"`
	Length    int64  `json:"length"`
	FileBytes int64  `json:"file_bytes"` // the file's length before the fault; 0 if unknown
	Text      string `json:"text"`       // the same in words
}

// Verdict returns the verdict of the whole: any violation, else any doubt.
func (c Crash) Verdict() Verdict {
	for _, verdict := range []Verdict{Violated, Undecided} {
		if slices.ContainsFunc(c.Stores, func(target Target) bool { return target.Verdict == verdict }) {
			return verdict
		}
	}
	if c.Partial != "" || len(c.Stores) == 0 {
		return Undecided
	}
	return Held
}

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

	// Known lists the accepted causes and signatures, and KnownUnseen those that did not occur.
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

	// Violations has one example for each cause and signature.
	Violations []Violation `json:"violations"`

	// ByFault has a verdict for each fault class that applied.
	ByFault map[string]FaultVerdict `json:"by_fault,omitempty"`

	// WorstLoss is set if the power was cut, even if that never cost a message.
	WorstLoss *Stake `json:"worst_loss,omitempty"`

	// Doubts are the reasons why a campaign with no new violation is undecided.
	Doubts []string `json:"doubts,omitempty"`

	// Hang tells how the store was brought to give no answer, if it was. That is a
	// doubt and no violation, since a slow machine looks the same.
	Hang *Violation `json:"hang,omitempty"`

	// Check is set for a command. Store is then its program, and Promise is "check".
	Check string `json:"check,omitempty"`
	// Exhausted says that its search ended early, because new states had stopped coming.
	Exhausted bool `json:"exhausted,omitempty"`
	// Warnings say why a pass may mean less than it seems to.
	Warnings []string `json:"warnings,omitempty"`
	// From identifies the prepared folder by its content, if there was one.
	From string `json:"from,omitempty"`

	LabelOf      string            `json:"label_of,omitempty"` // the store that Store names, if that is a label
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

	// Exercised counts what the store was made to do. A zero is something that never happened.
	Exercised map[string]int64 `json:"exercised,omitempty"`

	// Behaviour is set if the store's system calls were watched.
	Behaviour *Behaviour `json:"behaviour,omitempty"`

	// NotCovered says in words what the campaign left out by design.
	NotCovered []string `json:"not_covered,omitempty"`

	// Notes say how the store was treated differently from one in real use.
	Notes []string `json:"notes,omitempty"`
}

// FaultVerdict is the outcome under one fault class. A state or a violation that takes
// several classes belongs to the last of them, in the order of [FaultClasses].
type FaultVerdict struct {
	Verdict Verdict `json:"verdict"`
	States  int64   `json:"states"`
}

// FaultClasses lists the fault classes, each asking more of a store than the one before.
func FaultClasses() []string { return []string{"kill", "power", "io", "damage"} }

// Stake is an amount of acknowledged messages. Seconds is how long before the crash the
// oldest of them was acknowledged.
type Stake struct {
	Messages int64   `json:"messages"`
	Bytes    int64   `json:"bytes"`
	Seconds  float64 `json:"seconds"`
}

// Max returns the larger of each figure. They may come from different crashes.
func (s Stake) Max(other Stake) Stake {
	return Stake{max(s.Messages, other.Messages), max(s.Bytes, other.Bytes), max(s.Seconds, other.Seconds)}
}

// Behaviour says how many kinds of system call the store made, and when the last new one came.
type Behaviour struct {
	Kinds        int   `json:"kinds"`
	LastNewState int64 `json:"last_new_state"`

	// Growing says that a new kind came in the last quarter of the states.
	Growing bool `json:"growing"`
}

// Series is Count scenario numbers: First, First+Step, and so on.
type Series struct {
	First uint64 `json:"first"`
	Step  uint64 `json:"step"`
	Count uint64 `json:"count"`
}

// Violation is the smallest example found of one cause and signature.
type Violation struct {
	Invariant string `json:"invariant"`
	Signature string `json:"signature"` // It says what a user would see.

	// Cause says what the store did wrong, in a form that stays the same from run to run.
	// Explanation says it in a sentence, for this example.
	Cause       string   `json:"cause,omitempty"`
	Explanation string   `json:"explanation,omitempty"`
	Severity    Severity `json:"severity,omitempty"`

	// Faults are the fewest classes that show it. None means that it needs no fault.
	Faults []string `json:"faults"`

	// AtStake is the most acknowledged messages that it lost, or kept out of reach, in any occurrence.
	AtStake int64 `json:"at_stake"`

	// Trace has the system calls around the guilty one, which was made at Site.
	Trace []TraceLine `json:"trace,omitempty"`
	Site  string      `json:"site,omitempty"`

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

	// ShrinkingCutShort says that time ran out while a smaller example was still possible.
	ShrinkingCutShort bool `json:"shrinking_cut_short,omitempty"`

	Timeline []Event `json:"timeline"`
}

// TraceLine is a system call, or something that happened between two of them.
type TraceLine struct {
	// Thread numbers the store's threads from 1. It is 0 for a line that is no call.
	Thread int    `json:"thread,omitempty"`
	Text   string `json:"text"`
	Guilty bool   `json:"guilty,omitempty"`

	// Stack has the program's own functions that made the call, the innermost first,
	// each as "function file:line".
	Stack []string `json:"stack,omitempty"`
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

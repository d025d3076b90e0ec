// Package scenario describes chains of writes and crashes, generates them from
// a seed, and proposes smaller ones.
package scenario

import (
	"encoding/binary"
	"fmt"
	"time"

	"example.com/commitlab/internal/keyed"
	"example.com/commitlab/store"
)

// Scenario is the life of one store folder.
type Scenario struct {
	Seed             uint64        `json:"seed"`
	Topics           []store.Topic `json:"topics"`
	LogFileBytes     int64         `json:"log_file_bytes"`
	QueueFileEntries int           `json:"queue_file_entries"`

	// Large says in which way the scenario is far larger than the usual ones, if it is.
	Large Large `json:"large,omitempty"`

	Sessions []Session `json:"sessions"`

	// Repeated counts the first sessions that an earlier scenario had too. They are
	// run only for the folder that they leave.
	Repeated int `json:"-"`

	// FollowUps are short workloads that are run on some of the crash states which
	// branch off the sessions, since many bugs show only after a recovered store
	// has been used. Their key is the one that version 1 of a replay file has.
	FollowUps [][]Session `json:"sequels,omitempty"`

	// FaultyRecoveries are follow-up workloads too, but are given to other states; see [FaultyRecovery].
	FaultyRecoveries [][]Session `json:"-"`
}

// Session opens the store, checks what it recovered, runs its steps and ends.
type Session struct {
	Steps []Step `json:"steps,omitempty"`
	End   End    `json:"end,omitempty"`

	Kill  *Trigger `json:"kill,omitempty"` // kills the process before the steps are done
	Error *IOError `json:"error,omitempty"`

	// SyncMicros holds each sync back, as a slow disk would, so that other threads get ahead.
	SyncMicros int `json:"sync_micros,omitempty"`

	// Stall holds one call back for long, so that other threads do whole jobs meanwhile.
	// Its Call and At are set.
	Stall *Trigger `json:"stall,omitempty"`

	// Seed picks the moments to look at, and the state that a power cut leaves.
	Seed uint64 `json:"seed,omitempty"`
}

// End is what follows a session's last step.
type End string

// The ends.
const (
	Leave End = ""      // nothing: the last step closed the store, or no session follows
	Kill  End = "kill"  // SIGKILL
	Power End = "power" // a power cut, at some moment of the session
	// Copy goes on with a copy of the idle store's folder, which is what a kill
	// would leave, without the cost of a new process.
	Copy End = "copy"
)

// Trigger says when a process is killed. One of its ways is set.
type Trigger struct {
	Failpoint string  `json:"failpoint,omitempty"`
	Skip      int     `json:"skip,omitempty"`    // hits of the failpoint to let pass
	Acks      int     `json:"acks,omitempty"`    // after this many answered appends
	Call      int     `json:"call,omitempty"`    // on entering this file system call, counted from 1
	At        string  `json:"at,omitempty"`      // if set, Call counts only calls of this kind
	Opening   float64 `json:"opening,omitempty"` // after this share of the usual time to open
}

// IOError makes system calls of one kind fail.
type IOError struct {
	Call   FailingCall `json:"call"`
	Skip   int         `json:"skip,omitempty"`    // calls to let pass first
	Count  int         `json:"count"`             // consecutive calls that fail
	InOpen bool        `json:"in_open,omitempty"` // whether calls made while opening count
	At     string      `json:"at,omitempty"`      // if set, only calls of this kind count

	// OneSite keeps the failures after the first to calls of its kind and from its line. A store
	// that overlooks the error then meets it in each pass of its loop, and one of those may matter.
	OneSite bool `json:"one_site,omitempty"`
}

// FailingCall is a way for a system call to fail.
type FailingCall string

// The failures.
const (
	FailedSync     FailingCall = "sync"        // EIO
	FailedWrite    FailingCall = "write"       // ENOSPC, from an allocation too
	ShortWrite     FailingCall = "short-write" // a short count, then ENOSPC
	FailedRead     FailingCall = "read"        // of a file, or of a folder's names
	FailedOpen     FailingCall = "open"        // or the mapping of a file
	FailedCreate   FailingCall = "create"      // of a file, a folder or a link
	FailedRename   FailingCall = "rename"
	FailedRemove   FailingCall = "remove"
	FailedTruncate FailingCall = "truncate"
)

// OnlyReads reports whether the calls that fail in this way change nothing.
func (f FailingCall) OnlyReads() bool { return f == FailedRead || f == FailedOpen }

// FailingCalls lists the failures.
func FailingCalls() []FailingCall {
	return []FailingCall{FailedSync, FailedWrite, ShortWrite, FailedRead, FailedOpen, FailedCreate, FailedRename, FailedRemove, FailedTruncate}
}

// Op is a kind of step.
type Op string

// The steps.
const (
	Write  Op = "write"
	Sync   Op = "sync"
	Scan   Op = "scan"
	Expire Op = "expire"
	Pause  Op = "pause"
	Close  Op = "close"

	// Truncate is only for a store that claims it.
	Truncate Op = "truncate"
	// Run is the one step of a command, in which its program runs.
	Run Op = "run"
)

// Step is one thing asked of an open store.
type Step struct {
	Op        Op         `json:"op"`
	Producers [][]Append `json:"producers,omitempty"` // Write: each producer's appends
	Consume   bool       `json:"consume,omitempty"`   // Write: a consumer follows every queue
	Share     float64    `json:"share,omitempty"`     // Expire: how much of each queue may go; Truncate: of the one
	Spare     int        `json:"spare,omitempty"`     // Expire: this queue, counted from 1, keeps all that it has
	Millis    int        `json:"millis,omitempty"`    // Pause
	Queue     int        `json:"queue,omitempty"`     // Truncate
	Cut       int        `json:"cut,omitempty"`       // Truncate: so many messages go, beyond the share

	// Maintenance overlaps with a Write, and is only for a store that claims overlap.
	Maintenance []Task `json:"maintenance,omitempty"`
}

// Messages counts the messages that the step sends.
func (s Step) Messages() (count int) {
	for _, appends := range s.Producers {
		for _, a := range appends {
			count += a.Count
		}
	}
	return count
}

// Append is a batch of Count messages, numbered from ID. Their content follows
// from the numbers, so it stays the same when a scenario shrinks.
type Append struct {
	ID    int    `json:"id"`
	Queue int    `json:"queue"`
	Count int    `json:"count"`
	Size  int    `json:"size"`
	Tag   string `json:"tag,omitempty"`
	Keyed bool   `json:"keyed,omitempty"`
}

// idBytes is how much of a body its number takes. Shorter bodies are told apart by their keys.
const idBytes = 8

// Messages returns the append's messages, which differ from all others of the scenario.
func (a Append) Messages(seed uint64) []store.Message {
	messages := make([]store.Message, a.Count)
	for i := range messages {
		id := a.ID + i
		body := fmt.Appendf(make([]byte, 0, a.Size+2*idBytes), "<%06d>", id)
		for len(body) < a.Size {
			// No byte is zero, so a zeroed sector always changes a body.
			word := keyed.Sum(seed+uint64(id), body[len(body)-idBytes:])
			body = binary.LittleEndian.AppendUint64(body, word|0x0101010101010101)
		}
		messages[i] = store.Message{Body: body[:a.Size], Tag: []byte(a.Tag)}
		if a.Keyed || a.Size < idBytes {
			messages[i].Key = fmt.Appendf(nil, "k%06d", id)
		}
	}
	return messages
}

// Marker returns bytes that only the message with this number and size has: the start
// of its body, or else its key.
func Marker(id, size int) []byte {
	m := Append{ID: id, Count: 1, Size: min(size, idBytes)}.Messages(0)[0]
	if size < idBytes {
		return m.Key
	}
	return m.Body
}

// MayRefuse reports whether a sound store may turn an append down: a batch, an empty
// body, or one that is large in itself or beside a log file.
func (s Scenario) MayRefuse(a Append) bool {
	tooLarge := a.Size > maxBodyBytes || s.LogFileBytes > 0 && int64(a.Size) > s.LogFileBytes/4
	return a.Count > 1 || a.Size == 0 || tooLarge
}

// Queues returns how many queues the scenario's topics have.
func (s Scenario) Queues() int { return store.Config{Topics: s.Topics}.Queues() }

// Appends lists the appends of the sessions, in order.
func Appends(sessions []Session) []Append {
	var appends []Append
	for _, session := range sessions {
		for _, step := range session.Steps {
			for _, producer := range step.Producers {
				appends = append(appends, producer...)
			}
		}
	}
	return appends
}

// Operations counts the appends and the other steps of the sessions and follow-up workloads.
func (s Scenario) Operations() int {
	total := 0
	for _, sessions := range append([][]Session{s.Sessions}, s.FollowUps...) {
		total += len(Appends(sessions))
		for _, session := range sessions {
			for _, step := range session.Steps {
				total += len(step.Maintenance)
				if step.Op != Write {
					total++
				}
			}
		}
	}
	return total
}

// Closes reports whether the session's last step closes the store.
func (s Session) Closes() bool {
	return len(s.Steps) > 0 && s.Steps[len(s.Steps)-1].Op == Close
}

// Failpoint returns the failpoint at which the session is to be killed, if any.
func (s Session) Failpoint() string {
	if s.Kill == nil {
		return ""
	}
	return s.Kill.Failpoint
}

// IsBare reports whether the session only opens the store, with no fault.
func (s Session) IsBare() bool {
	return len(s.Steps) == 0 && s.End == Leave && s.Kill == nil && s.Error == nil
}

// NeedsSupervisor reports whether the session has a fault that the supervisor must inject,
// a power cut that it must prepare for, or a program to run.
func (s Session) NeedsSupervisor() bool { return s.FaultsCalls() || s.End == Power || s.RunsProgram() }

// FaultsCalls reports whether the session has a fault at a system call.
func (s Session) FaultsCalls() bool {
	return s.Error != nil || s.Stall != nil || s.Kill != nil && s.Kill.Call > 0
}

// Pauses returns how long the sessions spend in their Pause steps.
func (s Scenario) Pauses() time.Duration {
	var total time.Duration
	for _, session := range s.Sessions {
		for _, step := range session.Steps {
			total += time.Duration(step.Millis) * time.Millisecond
		}
	}
	return total
}

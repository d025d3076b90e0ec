// Package property is the judge. Given the history of what a store was sent,
// what it answered, how it was crashed and what it served afterwards, it finds
// the first broken invariant. docs/crash-model.md states the invariants.
package property

import (
	"hash/crc32"

	"example.com/commitlab/internal/keyed"
	"example.com/commitlab/property/replay"
	"example.com/commitlab/store"
)

// Kind says what an [Event] records.
type Kind string

// The kinds of event, with the fields that each uses.
const (
	// Sent: an append may have begun. Append, Producer, Queue, Messages.
	Sent Kind = "sent"
	// Acknowledged: Append, and the Offset of its first message.
	Acknowledged Kind = "acknowledged"
	// Refused: the Append returned an error, in Detail.
	Refused Kind = "refused"
	// Seen: a consumer read a body with this CRC at Queue and Offset.
	Seen Kind = "seen"
	// Synced: Sync returned, and no append overlapped with it.
	Synced Kind = "synced"
	// SyncBegan: a Sync that overlaps with appends is about to be called.
	SyncBegan Kind = "sync-began"
	// SyncEnded: that Sync returned with no error. It covers what came before SyncBegan.
	SyncEnded Kind = "sync-ended"
	// Truncating: the store may now cut Queue back, as far as to end at Offset.
	Truncating Kind = "truncating"
	// Truncated: that truncation returned with no error.
	Truncated Kind = "truncated"
	// Expiring: the store may now drop what lies below each queue's offset in Before.
	Expiring Kind = "expiring"
	// Scanned: a running store served Queues.
	Scanned Kind = "scanned"
	// Closed: Close returned.
	Closed Kind = "closed"

	// Killed: the process died.
	Killed Kind = "killed"
	// PowerCut: the machine died. LostFailedSync may be set.
	PowerCut Kind = "power-cut"
	// SyncFailed: a sync call was made to fail.
	SyncFailed Kind = "sync-failed"
	// WriteFailed: a write or an allocation was made to fail.
	WriteFailed Kind = "write-failed"
	// CallFailed: another call on the folder, such as a read or a rename, was made to fail.
	CallFailed Kind = "call-failed"
	// Damaged: the folder was damaged while the store was down.
	Damaged Kind = "damaged"

	// Recovered: the store opened and served Queues. Index may be set.
	Recovered Kind = "recovered"
	// OpenFailed: the store refused to open or died trying, as Detail says.
	OpenFailed Kind = "open-failed"
	// Unavailable: a store that had recovered refused a request or died, as Detail
	// says, with no fault to excuse it.
	Unavailable Kind = "unavailable"
)

// Event is one step of a history.
type Event struct {
	Kind Kind `json:"kind"`

	// Append identifies an append within the history. A Producer makes its
	// appends one at a time.
	Append   int `json:"append,omitempty"`
	Producer int `json:"producer,omitempty"`

	Queue    int       `json:"queue,omitempty"`
	Offset   int64     `json:"offset,omitempty"`
	CRC      uint32    `json:"crc,omitempty"`
	Messages []Message `json:"messages,omitempty"`
	Before   []int64   `json:"before,omitempty"`
	Queues   []Queue   `json:"queues,omitempty"`

	// Index is the first place where the queue files differ from the log.
	Index *replay.Mismatch `json:"index,omitempty"`

	// LostFailedSync says that the cut lost pages which a failed sync had left behind.
	LostFailedSync bool `json:"lost_failed_sync,omitempty"`

	// Detail is an error's text, or says where a fault struck.
	Detail string `json:"detail,omitempty"`
}

// Message identifies a message's content. No two messages sent in one history
// may be equal.
type Message struct {
	Hash uint64 `json:"hash"` // of the body
	CRC  uint32 `json:"crc"`  // of the body, as consumers report it
	Size int    `json:"size"`
	Tag  string `json:"tag,omitempty"`
	Key  string `json:"key,omitempty"`
}

// Fingerprint returns the identity of a message.
func Fingerprint(m store.Message) Message {
	return Message{
		Hash: keyed.Sum(0, m.Body), CRC: crc32.ChecksumIEEE(m.Body), Size: len(m.Body),
		Tag: string(m.Tag), Key: string(m.Key),
	}
}

// Queue is what a store served from one queue, in the order it was served.
type Queue struct {
	Min    int64    `json:"min"`
	Max    int64    `json:"max"` // exclusive
	Error  string   `json:"error,omitempty"`
	Served []Served `json:"served,omitempty"`
}

// Served is a message, at the offset where it was read.
type Served struct {
	Offset int64 `json:"offset"`
	Message
}

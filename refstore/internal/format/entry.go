package format

import (
	"math"
	"math/bits"
)

// An Entry is a queue's pointer to one record.
type Entry struct {
	Position  int64
	TagCode   int64
	StoreTime int64 // stored only by Batch
	Offset    int64 // of the first message; in Simple, implied by the slot
	Size      int32
	Count     int32 // of messages; in Simple, always 1
}

// Filler returns the entry that stands in for an expired message.
func Filler(offset int64) Entry { return Entry{Size: math.MaxInt32, Offset: offset, Count: 1} }

// IsFiller reports whether e came from [Filler].
func (e *Entry) IsFiller() bool { return e.Position == 0 && e.Size == math.MaxInt32 }

// Valid is RocketMQ's test of whether a slot has been written.
func (e *Entry) Valid() bool { return e.Position >= 0 && e.Size > 0 && e.Offset >= 0 && e.Count > 0 }

// End returns the log position just past the record.
func (e *Entry) End() int64 { return e.Position + int64(e.Size) }

// Next returns the queue offset just past the record.
func (e *Entry) Next() int64 { return e.Offset + int64(e.Count) }

// HasExtAddress reports whether TagCode is an address in RocketMQ's
// consumequeue_ext files, which says nothing about the tag.
func (e *Entry) HasExtAddress() bool { return e.TagCode < math.MinInt32 }

// Digest hashes what a filtered read trusts without seeing the record. Digests
// are summed, so that a queue's total can follow appends and expiry.
func (e *Entry) Digest() uint64 {
	const odd = 0x9E3779B97F4A7C15
	mix := func(hash uint64, field int64) uint64 { return (bits.RotateLeft64(hash*odd, 31) ^ uint64(field)) * odd }
	hash := mix(uint64(e.Offset), e.TagCode)
	hash = mix(hash, int64(e.Count))
	hash = mix(hash, e.Position)
	return hash ^ hash>>32
}

// A Layout is the form of the entries in one kind of queue.
type Layout interface {
	// Width is the length of an entry.
	Width() int64
	// Append appends the encoding of e.
	Append(b []byte, e Entry) []byte
	// Decode reads the entry that b starts with, found in the given slot.
	Decode(b []byte, slot int64) Entry
}

// Simple is the layout of a ConsumeQueue:
//
//	log position 8 | record size 4 | tag code 8
type Simple struct{}

// Width implements [Layout].
func (Simple) Width() int64 { return 20 }

// Append implements [Layout].
func (Simple) Append(b []byte, e Entry) []byte {
	b = be.AppendUint64(b, uint64(e.Position))
	b = be.AppendUint32(b, uint32(e.Size))
	return be.AppendUint64(b, uint64(e.TagCode))
}

// Decode implements [Layout].
func (Simple) Decode(b []byte, slot int64) Entry {
	return Entry{
		Position: int64(be.Uint64(b)),
		Size:     int32(be.Uint32(b[8:])),
		TagCode:  int64(be.Uint64(b[12:])),
		Offset:   slot,
		Count:    1,
	}
}

// Batch is the layout of a BatchConsumeQueue:
//
//	log position 8 | record size 4 | tag code 8 | store time 8 |
//	first offset 8 | count 2 | compacted offset 4 (always -1) | zero 4
type Batch struct{}

// Width implements [Layout].
func (Batch) Width() int64 { return 46 }

// Append implements [Layout].
func (Batch) Append(b []byte, e Entry) []byte {
	b = Simple{}.Append(b, e)
	b = be.AppendUint64(b, uint64(e.StoreTime))
	b = be.AppendUint64(b, uint64(e.Offset))
	b = be.AppendUint16(b, uint16(e.Count))
	return be.AppendUint32(be.AppendUint32(b, math.MaxUint32), 0)
}

// Decode implements [Layout].
func (Batch) Decode(b []byte, _ int64) Entry {
	e := Simple{}.Decode(b, int64(be.Uint64(b[28:])))
	e.StoreTime = int64(be.Uint64(b[20:]))
	e.Count = int32(int16(be.Uint16(b[36:])))
	return e
}

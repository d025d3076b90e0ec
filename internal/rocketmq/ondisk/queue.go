package ondisk

import (
	"cmp"
	"iter"
	"math"
)

// Kind is a format of queue.
type Kind uint8

// The kinds of queue, with the fields of their entries.
const (
	Simple Kind = iota + 1 // position (8), size (4), tags code (8)
	Batch                  // the same, store time (8), offset (8), count (2), -1 (4), 0 (4)
)

// EntrySize returns the bytes in an entry.
func (k Kind) EntrySize() int64 {
	if k == Batch {
		return 46
	}
	return 20
}

// Tree returns the folder, below the store's, that holds queues of this kind.
func (k Kind) Tree() string {
	if k == Batch {
		return "batchconsumequeue"
	}
	return "consumequeue"
}

// Append encodes an entry onto dst.
func (k Kind) Append(dst []byte, e Entry) []byte {
	dst = be.AppendUint64(dst, uint64(e.Position))
	dst = be.AppendUint32(dst, uint32(e.Size))
	dst = be.AppendUint64(dst, uint64(e.TagsCode))
	if k == Batch {
		dst = be.AppendUint64(dst, uint64(e.StoreTime))
		dst = be.AppendUint64(dst, uint64(e.Offset))
		dst = be.AppendUint16(dst, uint16(e.Count))
		dst = be.AppendUint32(dst, math.MaxUint32) // the compacted offset, which is always -1
		dst = be.AppendUint32(dst, 0)
	}
	return dst
}

// Entry is a queue's pointer to a record. An unwritten slot is the zero Entry.
// In a simple queue, Offset is the slot's number and StoreTime is not stored.
type Entry struct {
	Position  int64
	TagsCode  int64
	StoreTime int64
	Offset    int64
	Size      int32
	Count     int16
}

// Valid is RocketMQ's test for a written entry.
func (e Entry) Valid() bool { return e.Position >= 0 && e.Size > 0 && e.Offset >= 0 && e.Count > 0 }

// Filler reports whether the entry pads a queue that starts in mid-file.
func (e Entry) Filler() bool { return e.Position == 0 && e.Size == math.MaxInt32 }

// Next returns the queue offset that follows the entry.
func (e Entry) Next() int64 { return e.Offset + int64(e.Count) }

// Queue is the files of one queue: an array of slots, each with room for an entry.
type Queue struct {
	Stream
	Topic string
	ID    int
	Kind  Kind
	Index int // in [Folder.Queues]

	folder    *Folder
	window    window
	cursor    int64 // the slot that Match tries next in a batch queue, or -1
	ext       *Stream
	extWindow window
}

// CompareQueues orders queues by topic, then by id.
func CompareQueues(a, b *Queue) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.ID, b.ID))
}

// FirstSlot returns the first slot of the first file.
func (q *Queue) FirstSlot() int64 { return q.Start() / q.Kind.EntrySize() }

// Slot returns what a slot holds. Reading slots in order is fast.
func (q *Queue) Slot(slot int64) Entry {
	data := q.slotBytes(slot)
	position := int64(be.Uint64(data))
	size := int32(be.Uint32(data[8:]))
	code := int64(be.Uint64(data[12:]))
	var storeTime, offset int64
	var count int16
	if q.Kind == Batch {
		storeTime = int64(be.Uint64(data[20:]))
		offset = int64(be.Uint64(data[28:]))
		count = int16(be.Uint16(data[36:]))
	} else if position != 0 || size != 0 || code != 0 {
		offset, count = slot, 1
	}
	return Entry{Position: position, TagsCode: code, StoreTime: storeTime, Offset: offset, Size: size, Count: count}
}

func (q *Queue) slotBytes(slot int64) []byte {
	size := q.Kind.EntrySize()
	if at := slot*size - q.window.start; at >= 0 && at+size <= int64(len(q.window.block)) {
		return q.window.block[at : at+size]
	}
	data, err := q.window.at(&q.Stream, slot*size, size, q.windowEntries()*size)
	q.folder.fail(err)
	return data
}

func (q *Queue) windowEntries() int64 {
	share := windowBudget / int64(len(q.folder.Queues)) / q.Kind.EntrySize()
	return max(minWindowEntries, min(maxWindowEntries, share))
}

// Written yields the slots in [from, to) that are not all zeros, and passes
// quickly over the rest.
func (q *Queue) Written(from, to int64) iter.Seq2[int64, Entry] {
	return func(yield func(int64, Entry) bool) {
		size := q.Kind.EntrySize()
		for slot := from; slot < to; slot++ {
			if allZero(q.slotBytes(slot)) {
				slot = q.nextWritten(slot, min(to, math.MaxInt64/size))
				if slot < 0 {
					return
				}
			}
			if !yield(slot, q.Slot(slot)) {
				return
			}
		}
	}
}

// nextWritten returns the first written slot after an unwritten one and below to, or -1.
func (q *Queue) nextWritten(slot, to int64) int64 {
	f, size := q.folder, q.Kind.EntrySize()
	for slot++; slot < to && (slot+1)*size <= q.window.start+int64(len(q.window.block)); slot++ {
		if !allZero(q.slotBytes(slot)) {
			return slot
		}
	}
	if len(q.from(slot*size)) == 0 {
		return -1
	}
	if f.scratch == nil {
		f.scratch = make([]byte, min(searchStepBytes, max(q.FileSize, pageBytes)))
	}
	found, err := q.nextNonZero(slot*size, to*size, f.scratch)
	f.fail(err)
	if found >= to*size {
		return -1
	}
	return found / size
}

// Match finds the slot for the next entry that the log calls for, and what that
// slot holds. A batch queue has no fixed slots, so its entries must be matched
// in log order; if it has left this one out, Match returns the slot of the
// following entry, the zero Entry and false.
func (q *Queue) Match(want Entry) (slot int64, got Entry, hasSlot bool) {
	if q.Kind == Simple {
		return want.Offset, q.Slot(want.Offset), true
	}
	if q.cursor < 0 {
		q.cursor = q.firstBatchSlot(want)
	}
	// An entry is passed over only if both its position and its offset are too low.
	// One damaged field would otherwise make a single wrong entry look like a shift.
	got = q.Slot(q.cursor)
	for got.Valid() && got.Position < want.Position && got.Offset < want.Offset {
		q.cursor++
		got = q.Slot(q.cursor)
	}
	if got.Valid() && got.Position > want.Position && got.Offset > want.Offset {
		return q.cursor, Entry{}, false
	}
	q.cursor++
	return q.cursor - 1, got, true
}

// firstBatchSlot returns the slot after the last entry that precedes want.
func (q *Queue) firstBatchSlot(want Entry) int64 {
	first := q.FirstSlot()
	for slot, e := range q.Written(first, math.MaxInt64) {
		if e.Valid() && e.Position >= want.Position && e.Offset >= want.Offset {
			break
		}
		if e.Valid() && e.Position < want.Position && e.Offset < want.Offset {
			first = slot + 1
		}
	}
	return first
}

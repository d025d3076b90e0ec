package refstore

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/disk"
	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/meta"
	"example.com/commitlab/refstore/internal/stream"
)

const (
	// maxQueueLead is the most bytes allocated past a queue's end.
	maxQueueLead = 64 << 10
	// entriesPerCopy is how many entries are read from a mapping at once.
	entriesPerCopy = 64
)

var errEntriesChanged = errors.New("the queue's entries are not those that were written; open with RebuildQueues")

// A queue is the index of one (topic, queue id): entries in numbered slots. Its
// layout is all that differs between the two queue types.
type queue struct {
	topic  *topic
	id     int32
	disk   *disk.Disk
	layout format.Layout
	width  int64
	files  *stream.Stream

	awaited atomic.Int32                // how many calls of Wait are in progress
	held    atomic.Pointer[heldEntries] // nil if every entry is in the files; changed under the dispatcher lock
	audited atomic.Int32                // whether the entries have been found to match their digest

	// Guarded by the maintenance lock.
	syncedSlot int64 // entries below are durable, and so are the names of their files
	inherited  bool  // an earlier process may have left changes unsynced
	oldestFile int64 // no file starts below
	keptFile   int64 // the saved table needs no file that starts below

	// Writers and the dispatcher both read the first fields, so what either changes
	// for each message is kept on other cache lines.
	_    cpu.CacheLinePad
	next int64 // the next offset to give; guarded by the writer lock
	_    cpu.CacheLinePad

	// Guarded by the dispatcher lock.
	allocated int64 // bytes below have blocks
	unshown   struct {
		file   *stream.File // pinned while there are entries that readers do not see yet
		slots  int64
		next   int64
		digest uint64
	}

	live struct {
		sync.Mutex
		meta.Extent
		waiters []chan struct{}
	}
}

const (
	notAudited = iota
	auditPassed
	auditFailed
)

func (q *queue) extent() meta.Extent {
	q.live.Lock()
	defer q.live.Unlock()
	return q.live.Extent
}

// extend accounts for one more entry.
func extend(x *meta.Extent, e format.Entry) {
	x.EndSlot++
	x.Max = e.Next()
	x.Digest += e.Digest()
}

// firstFile returns the start of the oldest file that x needs. A queue that has
// wholly expired keeps its last entry, from which RocketMQ takes the next offset.
func (q *queue) firstFile(x meta.Extent) int64 {
	return q.files.Base(max(min(x.FirstSlot, x.EndSlot-1), 0) * q.width)
}

// put writes the queue's next entry. Readers see it once show is called, if not before.
func (q *queue) put(e *format.Entry, encoded []byte) (err error) {
	if err := q.disk.Err(); err != nil {
		return err
	}
	u := &q.unshown
	// Only the dispatcher changes EndSlot, so it can read it without the queue's lock.
	pos := (q.live.EndSlot + u.slots) * q.width
	if err := q.allocate(pos); err != nil {
		return err
	}
	if u.file != nil && pos >= u.file.Base+q.files.FileSize {
		q.show()
	}
	if u.file == nil {
		u.file, err = q.files.PinIfCheap(pos)
		if err != nil {
			return err
		}
		if u.file == nil {
			return q.putUnmapped(e, encoded, pos)
		}
	}
	if err := q.write(u.file, encoded, pos-u.file.Base); err != nil {
		return err
	}
	u.slots++
	u.next = e.Next()
	u.digest += e.Digest()
	return nil
}

// putUnmapped writes an entry with a system call, and shows it at once.
func (q *queue) putUnmapped(e *format.Entry, encoded []byte, pos int64) error {
	if err := q.files.Put(encoded, pos); err != nil {
		return err
	}
	q.publish(1, e.Next(), e.Digest())
	return nil
}

// show lets readers see the entries that have been put. A busy queue so takes its
// locks once for many entries.
func (q *queue) show() {
	u := &q.unshown
	if u.file == nil {
		return
	}
	u.file.Release()
	if u.slots > 0 {
		q.publish(u.slots, u.next, u.digest)
	}
	u.file, u.slots, u.digest = nil, 0, 0
}

// publish extends the live part of the queue, and wakes those who wait for that.
func (q *queue) publish(slots, next int64, digest uint64) {
	q.live.Lock()
	defer q.live.Unlock()
	q.live.EndSlot += slots
	q.live.Max = next
	q.live.Digest += digest
	for _, waiter := range q.live.waiters {
		signal(waiter)
	}
}

func (q *queue) write(f *stream.File, encoded []byte, at int64) error {
	if q.disk.Watched() {
		q.disk.Reach(iohook.DispatchBeforeEntry)
		if err := f.WriteAt(encoded[:len(encoded)/2], at); err != nil {
			return err
		}
		q.disk.Reach(iohook.DispatchMidEntry)
	}
	return f.WriteAt(encoded, at)
}

// allocate backs the entry at pos with blocks. The lead grows with the file, so
// that a quiet queue takes one page of disk.
func (q *queue) allocate(pos int64) error {
	if pos+q.width <= q.allocated {
		return nil
	}
	base := q.files.Base(pos)
	used := pos - base + q.width
	to := base + min(disk.RoundUp(used+min(used, maxQueueLead), disk.PageSize), q.files.FileSize)
	if err := q.files.Allocate(pos, to, iohook.DispatchFileCreated); err != nil {
		return err
	}
	q.allocated = to
	return nil
}

// each visits the entries in slots [from, to) until visit returns false.
func (q *queue) each(scratch *[]byte, from, to int64, visit func(slot int64, e format.Entry) bool) error {
	held := q.held.Load()
	if held == nil {
		_, err := q.eachInFiles(scratch, from, to, visit)
		return err
	}
	more, err := q.eachInFiles(scratch, from, min(to, held.firstSlot), visit)
	for slot := max(from, held.firstSlot); more && slot < to; slot++ {
		raw := held.encoded[(slot-held.firstSlot)*q.width:]
		more = visit(slot, q.layout.Decode(raw, slot))
	}
	return err
}

// eachInFiles is each for entries that are not held. It reports whether visit wants more.
func (q *queue) eachInFiles(scratch *[]byte, from, to int64, visit func(slot int64, e format.Entry) bool) (more bool, err error) {
	for slot := from; slot < to; {
		pos := slot * q.width
		size := min(min(to-slot, entriesPerCopy)*q.width, q.files.Limit(pos)-pos)
		*scratch = slices.Grow((*scratch)[:0], int(size))[:size]
		if err := q.files.ReadAt(*scratch, pos); err != nil {
			return false, err
		}
		for raw := *scratch; len(raw) > 0; raw = raw[q.width:] {
			if !visit(slot, q.layout.Decode(raw, slot)) {
				return false, nil
			}
			slot++
		}
	}
	return true, nil
}

func (q *queue) entryAt(scratch *[]byte, slot int64) (entry format.Entry, err error) {
	err = q.each(scratch, slot, slot+1, func(_ int64, e format.Entry) bool {
		entry = e
		return false
	})
	return entry, err
}

// search returns the first live slot whose entry has reached a goal, or EndSlot.
func (q *queue) search(scratch *[]byte, x meta.Extent, reached func(slot int64, e format.Entry) (bool, error)) (int64, error) {
	low, high := x.FirstSlot, x.EndSlot
	for low < high {
		middle := low + (high-low)/2
		e, err := q.entryAt(scratch, middle)
		if err != nil {
			return 0, err
		}
		ok, err := reached(middle, e)
		if err != nil {
			return 0, err
		}
		if ok {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low, nil
}

// slotOf returns the slot that should hold a live offset.
func (q *queue) slotOf(scratch *[]byte, x meta.Extent, offset int64) (int64, error) {
	if oneMessagePerSlot := x.EndSlot-x.FirstSlot == x.Max-x.Min; oneMessagePerSlot {
		return x.FirstSlot + offset - x.Min, nil
	}
	slot, err := q.search(scratch, x, func(_ int64, e format.Entry) (bool, error) { return e.Next() > offset, nil })
	return min(slot, x.EndSlot-1), err
}

// audit checks the live entries against their digest, once for each Open.
// Entries have no checksum of their own, so whatever acts on one without reading
// its record must call this first.
func (q *queue) audit(scratch *[]byte) error {
	if q.audited.Load() == notAudited {
		x, digest := q.extent(), uint64(0)
		if err := q.each(scratch, x.FirstSlot, x.EndSlot, func(_ int64, e format.Entry) bool {
			digest += e.Digest()
			return true
		}); err != nil {
			return err
		}
		verdict := int32(auditFailed)
		if digest == x.Digest {
			verdict = auditPassed
		}
		// The first verdict stands. Expiry waits for one, and may then remove what a slower audit reads.
		q.audited.CompareAndSwap(notAudited, verdict)
	}
	if q.audited.Load() == auditFailed {
		return q.damage(q.extent().FirstSlot, errEntriesChanged)
	}
	return nil
}

func (q *queue) damage(slot int64, cause error) error { return damageAt(q.files, slot*q.width, cause) }

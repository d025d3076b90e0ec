package refstore

// Held entries
//
// An append is acknowledged once its record is in the log, and its entry is written
// a little later. By then the disk may be full. The record cannot be taken back, and
// to set a page aside for it first would put the creation of files on the path of an
// append. So an entry that cannot be written is held in memory instead, where readers
// find it, until it can be. Recovery does the same, which lets a full store open.
//
// Nothing rests on that memory. The index mark does not pass a held entry, so after
// a crash the replay derives it again. Expiry alone has to move the mark, and it then
// tells the next recovery to rebuild the queues (see saveSnapshot).
//
// The memory is bounded, because a queue that holds entries takes no appends, and
// while any queue does, no new one is made (see admission.go).

import (
	"slices"

	"example.com/commitlab/refstore/internal/format"
)

// heldEntries are a queue's last entries, which its files lack. A value never changes
// once it is published, so readers use it without a lock.
type heldEntries struct {
	firstSlot int64
	encoded   []byte
	cause     error // why the first could not be written
}

// hold keeps entries that start at a slot, which follows any that are held already.
// A later value may share the array of an earlier one, whose readers never look
// past their own length.
func (q *queue) hold(slot int64, encoded []byte, cause error) {
	next := heldEntries{firstSlot: slot, cause: cause}
	if held := q.held.Load(); held != nil {
		next = *held
	}
	next.encoded = append(next.encoded, encoded...)
	q.held.Store(&next)
}

// holdEntry is put and show for an entry that cannot go in the queue's files.
func (d *dispatcher) holdEntry(q *queue, e *format.Entry, cause error) {
	if q.held.Load() == nil {
		q.show()
		d.noteHolder(q)
	}
	q.hold(q.live.EndSlot, d.scratch, cause)
	q.publish(1, e.Next(), e.Digest())
}

func (d *dispatcher) noteHolder(q *queue) {
	d.holders = append(d.holders, q)
	d.holding.Store(true)
}

// whyHeld returns the reason why entries are held, or nil if none are. The caller
// holds the dispatcher lock.
func (d *dispatcher) whyHeld() error {
	if len(d.holders) == 0 {
		return nil
	}
	return d.holders[0].held.Load().cause
}

// dropHeldBelow forgets the held entries whose files have expired. The caller holds
// the dispatcher lock.
func (q *queue) dropHeldBelow(slot int64) {
	held := q.held.Load()
	if held == nil || held.firstSlot >= slot {
		return
	}
	expired := (slot - held.firstSlot) * q.width
	q.held.Store(&heldEntries{firstSlot: slot, encoded: held.encoded[expired:], cause: held.cause})
}

// writeHeld moves the queue's held entries to its files. The caller holds the
// dispatcher lock.
func (q *queue) writeHeld() error {
	held := q.held.Load()
	pos := held.firstSlot * q.width
	for rest := held.encoded; len(rest) > 0; {
		piece := rest[:min(int64(len(rest)), q.files.Limit(pos)-pos)]
		if err := q.files.Put(piece, pos); err != nil {
			return err
		}
		rest = rest[len(piece):]
		pos += int64(len(piece))
	}
	q.held.Store(nil)
	return nil
}

// writeAllHeld stops at the first queue that fails, since the others are likely to
// fail too. That queue goes to the back, so that it cannot keep them waiting for ever.
func (d *dispatcher) writeAllHeld() error {
	if !d.holding.Load() {
		return nil
	}
	d.Lock()
	defer d.Unlock()
	for len(d.holders) > 0 {
		q := d.holders[0]
		d.holders = d.holders[1:]
		if err := q.writeHeld(); err != nil {
			d.holders = append(d.holders, q)
			return err
		}
	}
	d.holding.Store(false)
	return nil
}

// writeHeldOf writes the held entries of one queue, if it has any.
func (d *dispatcher) writeHeldOf(q *queue) error {
	if q.held.Load() == nil {
		return nil
	}
	d.Lock()
	defer d.Unlock()
	if q.held.Load() == nil {
		return nil // another goroutine was quicker
	}
	if err := q.writeHeld(); err != nil {
		return err
	}
	d.holders = slices.DeleteFunc(d.holders, func(other *queue) bool { return other == q })
	d.holding.Store(len(d.holders) > 0)
	return nil
}

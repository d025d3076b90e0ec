package replay

import (
	"fmt"
	"math"
	"path/filepath"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// Served is the range [Min, Max) that an open store reports for one queue.
type Served struct {
	Topic    string
	Queue    int
	Min, Max int64
}

// Mismatch is the first difference of its kind in one queue. Kind is one of:
//
//	missing      the log has a record that the queue lacks or does not serve
//	wrong-field  an entry differs from its record
//	extra        the queue serves an offset for which the log has no record
//	expired      the same, where the entry points below the start of the log
//	duplicate    the log has a second record for a queue offset
//	bad-record   the queue serves a record that is malformed or fails a checksum
type Mismatch struct {
	Kind, Topic string
	Queue       int
	File        string // relative to the store
	Offset      int64  // in bytes, within File
	Message     string
}

// Compare checks that each served queue's entries in [Min, Max) equal the
// replay of the log in dir, and that the replay has no entry for it outside
// that range. With served nil, the ranges come from the queue files, for every
// queue.
//
// The log ends at the first bytes that are no record, and what lies beyond that
// end or beyond a queue's is not looked at. The store may be open, but must be idle.
func Compare(dir string, served []Served) ([]Mismatch, error) {
	f, err := ondisk.Open(dir, ondisk.Options{})
	if err != nil {
		return nil, err
	}
	c := comparison{folder: f, everyQueue: served == nil, queues: map[*ondisk.Queue]*progress{}}
	for _, s := range served {
		first := max(0, s.Min) // an empty batch queue reports -1
		c.queues[f.Queue(s.Topic, s.Queue)] = &progress{min: first, max: s.Max, next: first}
	}
	if err := f.Walk(c.replay); err != nil {
		return nil, err
	}
	for _, q := range f.Queues {
		if p := c.progressOf(q); p != nil {
			c.finish(q, p)
		}
	}
	if f.Err() != nil {
		return nil, f.Err()
	}
	return c.found, nil
}

type comparison struct {
	folder     *ondisk.Folder
	everyQueue bool
	queues     map[*ondisk.Queue]*progress
	found      []Mismatch
}

// progress is how far the replay has come through one queue's range.
type progress struct {
	min, max int64
	next     int64 // the queue offset that should come next
	nextSlot int64
	matched  bool
	reported map[string]bool
}

// progressOf returns nil for a queue that is not being compared.
func (c *comparison) progressOf(q *ondisk.Queue) *progress {
	p := c.queues[q]
	if p == nil && c.everyQueue {
		p = &progress{}
		p.min, p.max = c.storedRange(q)
		p.next = p.min
		c.queues[q] = p
	}
	return p
}

// storedRange returns the offsets from the first live entry to the first invalid one.
func (c *comparison) storedRange(q *ondisk.Queue) (first, end int64) {
	live := false
	for slot := q.FirstSlot(); ; slot++ {
		e := q.Slot(slot)
		if !e.Valid() {
			return first, end
		}
		end = e.Next()
		if live {
			continue
		}
		live = !e.Filler() && e.Position >= c.folder.Log.Start()
		first = end
		if live {
			first = e.Offset
		}
	}
}

// replay checks one record, and reports whether the log goes on after it.
func (c *comparison) replay(r *ondisk.Record) bool {
	if r.Flaw == ondisk.MissingFile {
		return true
	}
	if r.Flaw != ondisk.Sound && !c.servesFlawed(r) {
		return false
	}
	c.folder.Dispatch(r, c.check)
	return true
}

// servesFlawed decides whether the log goes on at a flawed record. Stores
// differ in the flaws that they look for, so it ends there unless the store
// serves the record.
func (c *comparison) servesFlawed(r *ondisk.Record) (serves bool) {
	c.folder.Dispatch(r, func(q *ondisk.Queue, want ondisk.Entry) {
		if p := c.progressOf(q); p != nil && want.Offset >= p.next && want.Offset < p.max {
			serves = true
			c.report(q, p, "bad-record", &c.folder.Log, r.Position, "offset %d is %s", want.Offset, r.Flaw)
		}
	})
	return serves
}

func (c *comparison) check(q *ondisk.Queue, want ondisk.Entry) {
	p := c.progressOf(q)
	switch {
	case p == nil:
		return
	case want.Offset < p.min || want.Next() > p.max:
		c.report(q, p, "missing", &q.Stream, slotNear(q, p, want.Offset)*q.Kind.EntrySize(),
			"the log has offset %d at position %d, outside the queue's range [%d, %d)", want.Offset, want.Position, p.min, p.max)
		return
	case want.Offset < p.next:
		c.report(q, p, "duplicate", &c.folder.Log, want.Position,
			"the record at position %d has offset %d, after offset %d", want.Position, want.Offset, p.next-1)
		return
	}
	slot, got, hasSlot := q.Match(want)
	if want.Offset > p.next || p.matched && slot > p.nextSlot {
		c.reportUnbacked(q, p, want.Offset)
	}
	if at := slot * q.Kind.EntrySize(); got == (ondisk.Entry{}) {
		c.report(q, p, "missing", &q.Stream, at, "offset %d, at position %d of the log, has no entry", want.Offset, want.Position)
	} else if fields := q.Diff(got, want); fields != 0 {
		c.report(q, p, "wrong-field", &q.Stream, at, "the entry for offset %d differs in %s: it is %+v, and the log gives %+v",
			want.Offset, fields, got, want)
	}
	p.next, p.nextSlot, p.matched = want.Next(), slot, true
	if hasSlot {
		p.nextSlot++
	}
}

func (c *comparison) finish(q *ondisk.Queue, p *progress) {
	if p.next < p.max {
		c.reportUnbacked(q, p, p.max)
	}
}

// reportUnbacked reports the served offsets from p.next to end, which have no record.
func (c *comparison) reportUnbacked(q *ondisk.Queue, p *progress, end int64) {
	slot, kind := slotNear(q, p, p.next), "extra"
	e := q.Slot(slot)
	if e.Valid() && e.Position < c.folder.Log.Start() {
		kind = "expired"
	}
	c.report(q, p, kind, &q.Stream, slot*q.Kind.EntrySize(), "the log has no record for offsets [%d, %d); the entry there is %+v", p.next, end, e)
}

// slotNear returns the slot at which to look for a queue offset.
func slotNear(q *ondisk.Queue, p *progress, offset int64) int64 {
	if q.Kind == ondisk.Simple {
		return min(offset, ondisk.MaxQueueOffset)
	}
	if p.matched {
		return p.nextSlot
	}
	next := q.FirstSlot()
	for slot, e := range q.Written(next, math.MaxInt64) {
		if e.Next() > offset {
			return slot
		}
		next = slot + 1
	}
	return next
}

func (c *comparison) report(q *ondisk.Queue, p *progress, kind string, in *ondisk.Stream, position int64, format string, args ...any) {
	if p.reported[kind] {
		return
	}
	if p.reported == nil {
		p.reported = map[string]bool{}
	}
	p.reported[kind] = true
	path, offset := in.Locate(position)
	if relative, err := filepath.Rel(c.folder.Dir, path); err == nil {
		path = relative
	}
	c.found = append(c.found, Mismatch{kind, q.Topic, q.ID, path, offset, fmt.Sprintf(format, args...)})
}

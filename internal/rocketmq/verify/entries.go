package verify

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// queueState follows one queue through the replay.
type queueState struct {
	source Source
	*ondisk.Queue
	broker brokerQueue

	nextOffset, nextSlot int64
	endSlot              int64 // where the queue must end for the broker to serve the log exactly
	since                int64 // earlier records are from before the queue was created anew
	lastOrphan           int64 // the position of the last of those
	syncedSlots          int64 // those that refstore's marks vouch for
	served               bool  // some record has its entry
	minOffset            int64 // -1 until a live entry or record is seen
	firstAfterCut        int64 // the first offset beyond where the broker would end the log
	broken               bool  // the broker would not serve the log exactly
	faults               []fault

	parent        *queueState // for a light queue, the queue of its last record
	restarts      restartWatch
	startsLate    bool // since marks the end of its fillers, and no restart
	hasInnerBatch bool
	discarded     bool // its folder is to go as a whole
}

type queueName struct {
	topic string
	id    int
}

func (s *queueState) key() queueName { return queueName{s.Topic, s.ID} }

// fault counts the entries of one queue that are wrong in one way.
type fault struct {
	kind   Kind
	stream *ondisk.Stream
	at     int64 // the position of the first
	detail string
	count  int64
}

func (c *checker) state(q *ondisk.Queue) *queueState {
	for len(c.queues) <= q.Index {
		next := c.Folder.Queues[len(c.queues)]
		c.queues = append(c.queues, &queueState{
			Queue:         next,
			source:        Source{Queue: next, Kind: next.Kind},
			broker:        loadQueue(next),
			nextSlot:      next.FirstSlot(),
			endSlot:       next.FirstSlot(),
			since:         c.hindsight.restarts[queueName{next.Topic, next.ID}],
			minOffset:     -1,
			firstAfterCut: math.MaxInt64,
		})
	}
	return c.queues[q.Index]
}

func (s *queueState) hasRecords() bool { return s.source.First.Size > 0 }

func (s *queueState) fault(kind Kind) *fault {
	if i := slices.IndexFunc(s.faults, func(f fault) bool { return f.kind == kind }); i >= 0 {
		return &s.faults[i]
	}
	return nil
}

// noteAt counts a fault. Only the first of a kind is described.
func (s *queueState) noteAt(kind Kind, stream *ondisk.Stream, position int64, describe func() string) {
	if f := s.fault(kind); f != nil {
		f.count++
	} else {
		s.faults = append(s.faults, fault{kind, stream, position, describe(), 1})
	}
}

func (s *queueState) note(kind Kind, slot int64, describe func() string) {
	s.noteAt(kind, &s.Stream, slot*s.Kind.EntrySize(), describe)
}

// checkEntry compares one entry that the log calls for with the queue's files.
func (c *checker) checkEntry(q *ondisk.Queue, want ondisk.Entry) {
	s := c.state(q)
	if ondisk.IsLightQueue(s.Topic) {
		s.parent = c.ownQueue
	} else {
		c.ownQueue = s
	}
	c.watchForRestart(s, want)
	c.replica.wantedEnd = want.Position + int64(want.Size)
	s.hasInnerBatch = s.hasInnerBatch || want.Count > 1
	if want.Count > 1 && len(q.Files) == 0 && c.config.topics == nil {
		s.source.Kind = ondisk.Batch
	}
	if (!s.hasRecords() || want.Offset != s.nextOffset) && !c.acceptJump(s, want) {
		return
	}
	slot, got, hasSlot := q.Match(want)
	if slot > s.nextSlot {
		c.sweep(s, slot)
	}
	if !s.hasRecords() {
		s.source.First = want
		if s.minOffset < 0 {
			s.minOffset = want.Offset
		}
	}
	if c.log.cutAt != nil {
		s.firstAfterCut = min(s.firstAfterCut, want.Offset)
	}
	s.source.Last = want
	s.nextOffset, s.nextSlot = want.Next(), slot
	if hasSlot {
		s.nextSlot++
	}
	if got.Position == want.Position && got.Valid() {
		c.noteServed(s, want)
	}
	c.noteSynced(s, slot, want)
	usable := c.compare(s, slot, got, want)
	rewritten := c.broker.dispatch(s, want)
	// The broker keeps the entries that it loads as they are, and writes the later ones anew.
	if slot < s.broker.loaded {
		s.broken = s.broken || !usable
		s.endSlot = s.nextSlot
	} else {
		s.broken = s.broken || !rewritten
		s.endSlot = s.broker.next
	}
}

// noteServed takes a record that has its entry.
func (c *checker) noteServed(s *queueState, want ondisk.Entry) {
	c.replica.indexedEnd = want.Position + int64(want.Size)
	if s.served {
		return
	}
	s.served = true
	if _, earlier := c.oldestServed[s.Topic]; !earlier {
		c.oldestServed[s.Topic] = want.Position
	}
}

// acceptJump deals with a queue's first record, or one that does not follow the
// one before, and reports whether it should be compared with its slot.
func (c *checker) acceptJump(s *queueState, want ondisk.Entry) bool {
	if !s.hasRecords() && s.since == 0 {
		c.findStart(s, want)
	}
	if want.Position < s.since && s.startsLate {
		s.noteAt(kindDeletedTopic, &c.Folder.Log, want.Position, func() string { return fmt.Sprintf("it is offset %d", want.Offset) })
		return false
	}
	if want.Position < s.since {
		s.lastOrphan = want.Position
		s.noteAt(kindRestarted, &c.Folder.Log, want.Position, func() string { return fmt.Sprintf("it starts again from offset 0 at position %d", s.since) })
		return false
	}
	startsAtZero := c.log.from == 0 && s.Slot(s.FirstSlot()).Position != want.Position && !s.Slot(s.FirstSlot()).Filler()
	if !s.hasRecords() && (want.Offset == 0 || !startsAtZero) {
		return true
	}
	if damage := c.log.spanAfter(s.source.Last.Position); damage != nil && want.Offset > s.nextOffset {
		if !s.Slot(s.nextSlot).Valid() { // or else the entries say more exactly where they lay
			damage.claim(s, s.nextOffset, want.Offset)
		}
		return true
	}
	s.broken = true
	s.noteAt(kindOrder, &c.Folder.Log, want.Position, func() string {
		return fmt.Sprintf("the record at position %d has offset %d where %d should follow", want.Position, want.Offset, s.nextOffset)
	})
	if s.hasRecords() && s.Slot(s.nextSlot).Position == want.Position {
		s.nextSlot, s.nextOffset = s.nextSlot+1, s.nextOffset+int64(want.Count)
		return false
	}
	return want.Offset > s.nextOffset
}

// entryAt returns the entry that the record at a position calls for in this queue.
func (c *checker) entryAt(s *queueState, position int64) (entry ondisk.Entry, found bool) {
	if r := c.Folder.RecordAt(position); r.Flaw == ondisk.Sound {
		c.Folder.Dispatch(r, func(q *ondisk.Queue, e ondisk.Entry) {
			if q == s.Queue {
				entry, found = e, true
			}
		})
	}
	return entry, found
}

// compare notes how an entry differs, and reports whether a consumer can rely on it.
func (c *checker) compare(s *queueState, slot int64, got, want ondisk.Entry) bool {
	fields := s.Diff(got, want)
	if fields == 0 {
		return true
	}
	kind := c.classify(s, slot, got, want, fields)
	s.note(kind, slot, func() string {
		switch kind {
		case kindShifted:
			own, _ := c.entryAt(s, got.Position)
			return fmt.Sprintf("the slot for offset %d points at the record of offset %d", want.Offset, own.Offset)
		case kindDeletedEntries:
			return fmt.Sprintf("offset %d points at position %d", got.Offset, got.Position)
		case kindTorn, kindWrongField, kindStale, kindExt, kindDelayLevels:
			return fmt.Sprintf("the entry for offset %d differs in its %s: it has %s, and the record gives %s",
				want.Offset, fields, s.describe(got), s.describe(want))
		}
		return fmt.Sprintf("it is offset %d, at position %d of the log", want.Offset, want.Position)
	})
	return kind == kindExt || kind == kindDelayLevels
}

func (s *queueState) describe(e ondisk.Entry) string {
	text := fmt.Sprintf("position %d, size %d, tags code %d", e.Position, e.Size, e.TagsCode)
	if s.Kind == ondisk.Batch {
		text += fmt.Sprintf(", store time %d, offset %d, count %d", e.StoreTime, e.Offset, e.Count)
	}
	return text
}

func (c *checker) classify(s *queueState, slot int64, got, want ondisk.Entry, fields ondisk.Fields) Kind {
	switch {
	case got == ondisk.Entry{}:
		return s.classifyAbsent(slot)
	case fields == ondisk.FieldExtAddress:
		return kindExt
	case fields == ondisk.FieldDelay:
		return kindDelayLevels
	case c.isOrphan(s, got):
		return kindDeletedEntries
	case isTorn(s.Kind.Append(nil, got), s.Kind.Append(nil, want)):
		return kindTorn
	case got.Position == want.Position:
		return kindWrongField
	}
	if _, own := c.entryAt(s, got.Position); own {
		return kindShifted
	}
	if fields.Len() == 1 {
		return kindWrongField
	}
	return kindStale
}

// isOrphan reports whether an entry is the right one for a record from before its queue restarted.
func (c *checker) isOrphan(s *queueState, e ondisk.Entry) bool {
	if e.Position >= s.since || s.startsLate {
		return false
	}
	own, found := c.entryAt(s, e.Position)
	return found && own.Offset == e.Offset && own.Size == e.Size
}

func (s *queueState) classifyAbsent(slot int64) Kind {
	if len(s.Files) == 0 {
		return kindNoQueue
	}
	position := slot * s.Kind.EntrySize()
	byStart := func(f ondisk.File, start int64) int { return int(f.Start - start) }
	i, found := slices.BinarySearchFunc(s.Files, position-position%s.FileSize, byStart)
	if !found && i < len(s.Files) {
		return kindGap
	}
	return kindMissing
}

// isTorn reports whether got is want with zeros in place of its head or its tail.
func isTorn(got, want []byte) bool {
	if len(got) > 38 {
		got, want = got[:38], want[:38] // the rest of a batch entry is constant
	}
	return bytes.HasPrefix(want, bytes.TrimRight(got, "\x00")) || bytes.HasSuffix(want, bytes.TrimLeft(got, "\x00"))
}

// sweep looks at the slots, up to end, for which the log has no record.
func (c *checker) sweep(s *queueState, end int64) {
	for slot, e := range s.Written(s.nextSlot, end) {
		damage := c.log.spanAt(e.Position)
		switch {
		case e.Valid() && !s.hasRecords() && (e.Filler() || e.Position < c.log.from && damage == nil):
			c.trust(s, slot, e)
		case !e.Valid() || end == math.MaxInt64 && slot >= s.broker.loaded && damage == nil:
			s.note(kindLeftover, slot, func() string { return fmt.Sprintf("it is slot %d", slot) })
		case damage != nil && damage.start != c.Log.End:
			damage.claim(s, e.Offset, e.Next())
			s.endSlot = slot + 1
		case damage != nil && end == math.MaxInt64:
			damage.claim(s, e.Offset, e.Next())
			damage.indexedTo = max(damage.indexedTo, e.Position+int64(e.Size))
			s.note(kindPastLog, slot, func() string { return fmt.Sprintf("offset %d points at position %d", e.Offset, e.Position) })
		case damage != nil:
			damage.claim(s, e.Offset, e.Next())
		case c.isOrphan(s, e):
			s.broken = true
			s.note(kindDeletedEntries, slot, func() string { return fmt.Sprintf("offset %d points at position %d", e.Offset, e.Position) })
		case c.isPassableRepeat(s, e):
			s.endSlot = max(slot+1, s.endSlot)
			if end == math.MaxInt64 && s.broker.appended {
				s.endSlot = s.broker.next
			}
			s.note(kindRepeated, slot, func() string { return fmt.Sprintf("it repeats offset %d", e.Offset) })
		default:
			s.broken = s.broken || slot < s.broker.loaded
			s.note(kindExtra, slot, func() string { return fmt.Sprintf("offset %d points at position %d", e.Offset, e.Position) })
		}
	}
}

// isPassableRepeat reports whether e is a batch queue's second entry for a
// record, and every later record would still have an entry after it. Readers
// search a batch queue by offset and not by slot, so such an entry hides nothing.
func (c *checker) isPassableRepeat(s *queueState, e ondisk.Entry) bool {
	// The broker's replay writes the later records' entries again, if it starts early enough to meet them all.
	last := s.source.Last
	replayed := e.Position >= c.broker.scanFrom || e.Next() == last.Offset && last.Position >= c.broker.scanFrom
	if s.Kind != ondisk.Batch || e.Offset != last.Offset && (!s.broker.appended || !replayed) {
		return false
	}
	own, found := c.entryAt(s, e.Position)
	return found && own == e
}

// trust accepts an entry whose record has expired, or lies before a quick scan.
func (c *checker) trust(s *queueState, slot int64, e ondisk.Entry) {
	if s.minOffset >= 0 && slot > s.endSlot {
		s.broken = true
		s.note(s.classifyAbsent(s.endSlot), s.endSlot, func() string { return fmt.Sprintf("it is offset %d", s.nextOffset) })
	}
	if s.minOffset < 0 && !e.Filler() && e.Position >= c.Log.Start {
		s.minOffset = e.Offset
	}
	c.noteSynced(s, slot, e)
	s.source.Expired, s.source.ExpiredSlot = e, slot
	s.endSlot, s.nextOffset = slot+1, e.Next()
}

// sweepTail looks at what follows a queue's last record, once the log's end is known.
func (c *checker) sweepTail(s *queueState) {
	tail := c.log.tail()
	end := tail.end
	tail.end = math.MaxInt64
	c.sweep(s, math.MaxInt64)
	tail.end = end
}

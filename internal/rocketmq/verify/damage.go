package verify

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// maxSpans bounds memory on a log that is damaged all over. Later damage joins the last span.
const maxSpans = 20_000

// logState is what the scan has seen of the log.
type logState struct {
	from       int64 // where the scan began
	lastEnd    int64 // of the last sound record
	lastTime   int64
	newestTime int64   // above lastTime if the clock was set back
	spans      []*span // the last is the tail, once the scan is over
	inSpan     bool
	cutAt      *span // where the broker would end the log
	tailLost   bool
}

// span is a stretch of the log between sound records.
type span struct {
	start, end    int64
	flaw          ondisk.Flaw // the first, other than zeros if there is one
	opensAccepted bool        // the broker takes its first record for sound
	storeTime     int64       // of that record, if it can be read
	staleRecords  int64
	indexedTo     int64 // the end of the furthest entry that points into it
	recordsBefore int64
	damaged       []Queue
	rangeOf       map[*queueState]int // the last range in damaged for each queue
}

// noteRecord keeps track of damage, and reports whether r is a message of the log.
func (c *checker) noteRecord(r *ondisk.Record) bool {
	l := &c.log
	if r.Flaw == ondisk.Sound && !l.inSpan {
		l.lastEnd = r.Position + r.Size
		l.lastTime = r.StoreTime
		l.newestTime = max(l.newestTime, r.StoreTime)
		return true
	}
	if !l.inSpan && len(l.spans) < maxSpans {
		l.spans = append(l.spans, &span{
			start: r.Position, flaw: r.Flaw, storeTime: r.StoreTime, recordsBefore: c.Records,
			opensAccepted: !stopsBroker(r.Flaw) && r.Flaw != ondisk.MissingFile,
		})
	}
	if !l.inSpan {
		c.Log.End = r.Position
	}
	s := l.spans[len(l.spans)-1]
	switch {
	case r.Flaw != ondisk.Sound:
		if s.flaw == ondisk.Unwritten {
			s.flaw = r.Flaw
		}
		if l.cutAt == nil && stopsBroker(r.Flaw) && r.Position >= c.broker.scanFrom {
			l.cutAt = s
		}
	case c.refstoreCuts(s):
		s.staleRecords++
	case r.StoreTime < l.lastTime && stopsBroker(s.flaw):
		// Recovery moves the log's end back and erases nothing. So a record that is
		// older than the one before the damage was cut off once, and is no part of the log.
		s.staleRecords++
	default:
		l.inSpan = false
		return c.noteRecord(r)
	}
	s.end, l.inSpan = r.Position+r.Size, true
	return false
}

// noteGaps finds the files that are missing before the scan's start.
func (l *logState) noteGaps(log *ondisk.Stream) {
	next := log.Start()
	for _, file := range log.Files {
		if file.Start > next && file.Start <= l.from {
			l.spans = append(l.spans, &span{start: next, end: file.Start, flaw: ondisk.MissingFile})
		}
		next = file.Start + log.FileSize
	}
}

// spanAt returns the damage that a position lies in, or nil.
func (l *logState) spanAt(position int64) *span {
	if s := l.spanAfter(position); s != nil && s.start <= position {
		return s
	}
	return nil
}

// spanAfter returns the first damage that ends after a position, or nil.
func (l *logState) spanAfter(position int64) *span {
	if i := sort.Search(len(l.spans), func(i int) bool { return l.spans[i].end > position }); i < len(l.spans) {
		return l.spans[i]
	}
	return nil
}

func (l *logState) tail() *span { return l.spans[len(l.spans)-1] }

// claim notes that a queue's offsets in [from, to) lay in the span.
func (s *span) claim(q *queueState, from, to int64) {
	if i, ok := s.rangeOf[q]; ok && s.damaged[i].Min <= from {
		s.damaged[i].Max = max(s.damaged[i].Max, to)
		return
	}
	if s.rangeOf == nil {
		s.rangeOf = map[*queueState]int{}
	}
	s.rangeOf[q] = len(s.damaged)
	s.damaged = append(s.damaged, Queue{q.Topic, q.ID, from, to})
}

// logEnd returns where the broker would append, if all before the tail were sound.
func (c *checker) logEnd() int64 {
	if tail := c.log.tail(); tail.flaw == ondisk.MissingFile && tail.start == tail.end && c.Records > 0 {
		return c.log.lastEnd // it overwrites the blank that ends the last file
	}
	return c.Log.End
}

const (
	remedyRestoreLog = "Copy the folder before any start. Then move this file out of the store and keep it, put a replica's or a backup's in its place, " +
		"and verify again. That copy may end earlier than this file: start the broker only if it has all the records that `crashtest dump --log` lists here."
	remedyFindLog = "Put the file back, or name every folder of the log with --commitlog or --config. Do not start the broker before that."
)

func (c *checker) reportDamage() {
	for _, s := range c.log.spans {
		slices.SortFunc(s.damaged, compareQueues)
		if s != c.log.tail() || s.start != c.Log.End {
			c.addAt(&c.Folder.Log, s.start, c.lossIn(s))
		} else if p, found := c.judgeTail(s); found {
			c.addAt(&c.Folder.Log, s.start, p)
		}
	}
}

// lossIn describes damage that costs messages.
func (c *checker) lossIn(s *span) Problem {
	kind, remedy := kindDamagedRecord, remedyRestoreLog
	switch s.flaw {
	case ondisk.MissingFile:
		kind, remedy = kindGap, remedyFindLog
	case ondisk.BadBodyCRC, ondisk.BadRecordCRC:
		kind = kindBadChecksum
	case ondisk.Misplaced:
		kind = kindMisplaced
	}
	p := problem(kind, LosesData, Stop, remedy, "The log has %s at position %d", s.flaw, s.start)
	p.Damaged = s.damaged
	beyond := c.Records - s.recordsBefore
	if beyond > 0 {
		p.Message += fmt.Sprintf(", and %d valid records lie beyond it, from position %d", beyond, s.end)
	}
	switch {
	case c.marks != nil && s.start < c.marks.logSynced && beyond == 0:
		p.Message += fmt.Sprintf(". refstore had synced the log up to position %d, so no crash explains this.", c.marks.logSynced)
	case s == c.log.cutAt && beyond > 0:
		p.Message += ". The broker would end the log here and discard them all."
		p.Dropped = c.droppedMessages()
	case s.flaw == ondisk.MissingFile:
		p.Message += ". The broker would start, without the messages in it."
	case s.opensAccepted || s.start < c.broker.scanFrom:
		p.Message += ". The broker would not notice, and would serve these bytes as they are."
	default:
		p.Message += ". The broker would discard what was stored here."
	}
	return p
}

func (c *checker) droppedMessages() (ranges []Queue) {
	for _, s := range c.queues {
		if s.firstAfterCut != math.MaxInt64 {
			ranges = append(ranges, Queue{s.Topic, s.ID, s.firstAfterCut, s.nextOffset})
		}
	}
	slices.SortFunc(ranges, compareQueues)
	return ranges
}

// isCutThrough reports whether a short file ends within the tail's records. A
// file gets its whole length in one call, so a crash can leave it empty but
// cannot leave it with part of its length.
func (c *checker) isCutThrough(tail *span) bool {
	log := &c.Folder.Log
	return slices.ContainsFunc(log.Files, func(file ondisk.File) bool {
		isShort := file.Length > 0 && file.Length < log.FileSize
		if !isShort || tail.start >= file.Start+log.FileSize {
			return false
		}
		cut := file.Start + file.Length
		throughBytes := tail.start < cut && cut <= tail.end && tail.staleRecords == 0
		return cut < tail.indexedTo || throughBytes
	})
}

// hasBytes reports whether the span holds anything but zeros.
func (s *span) hasBytes() bool { return s.flaw != ondisk.Unwritten && s.flaw != ondisk.MissingFile }

// wasFlushed reports whether the checkpoint calls a record synced that is newer than any in the log.
func (c *checker) wasFlushed() bool { return c.broker.flushedTime > c.log.newestTime }

// isTailLost tells the loss of stored messages from what a crash leaves after the
// last record. The bytes can look the same, so it takes a second witness: a mark
// or checkpoint that calls the records synced, or entries that point at them.
func (c *checker) isTailLost(s *span) bool {
	indexed := len(s.damaged) > 0
	switch {
	case c.isCutThrough(s):
		return true
	case c.marks != nil && max(s.start, c.marks.logStart) < c.marks.logSynced:
		return true
	case c.refstoreCuts(s):
		return false
	case s.opensAccepted: // the broker would serve the flawed record
		return true
	case indexed && c.wasFlushed():
		return true
	case s.flaw == ondisk.MissingFile:
		return indexed || c.wasFlushed() && c.Records > 0
	case !c.Log.Clean:
		return false
	}
	// A clean shutdown finishes every write, so no record of its own is torn.
	wasSynced := s.flaw == ondisk.BadBodyCRC && s.storeTime <= c.broker.flushedTime
	return wasSynced || indexed && s.hasBytes() && s.staleRecords == 0
}

// judgeTail describes what follows the last record, if that is worth a finding.
func (c *checker) judgeTail(s *span) (p Problem, found bool) {
	c.log.tailLost = c.isTailLost(s)
	switch {
	case !c.log.tailLost && c.refstoreCuts(s):
		p = problem(kindTornTail, SelfHeals, Leave, remedyOpenRefstore,
			"The log ends at position %d with %s, as a crash leaves it. "+
				"refstore had not marked this as synced, and erases it with the %d records beyond.", s.start, s.flaw, s.staleRecords)
		p.Damaged = s.damaged
		return p, s.hasBytes() || s.staleRecords > 0
	case len(c.Folder.Log.Files) == 0 && len(s.damaged) > 0:
		p = problem(kindNoLog, LosesData, Stop, remedyFindLog, "There are queues but no log file. The broker would delete every queue.")
		p.Damaged = s.damaged
	case c.log.tailLost:
		p = c.lossIn(s)
	case s.staleRecords > 0:
		p = problem(kindStaleRecords, Harmless, Leave, "None. They come back only if a new record ends exactly where one of them starts.",
			"Beyond the log's end at position %d lie %d older records, which an earlier recovery cut off.", s.start, s.staleRecords)
	case !s.hasBytes():
		return Problem{}, false
	case c.Log.Clean:
		p = problem(kindLeftover, Harmless, Leave, "None.",
			"The log's end at position %d is followed by %s, which the broker will overwrite.", s.start, s.flaw)
	default:
		p = problem(kindTornTail, SelfHeals, Leave, "None for this finding.",
			"The log ends at position %d with %s, as a crash leaves it. No valid record follows, and the broker cuts it off.", s.start, s.flaw)
		p.Damaged = s.damaged
		if c.wasFlushed() {
			p.Message += " The checkpoint calls a later record synced, so a producer may have had an acknowledgement for it."
			p.Remedy = "Copy this file before any start, which overwrites what is left of the record. A replica may have it whole."
		}
	}
	return p, true
}

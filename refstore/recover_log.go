package refstore

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/meta"
)

// These bound the memory of the noted entries, and keep it in proportion to the store.
const (
	maxNotes        = 256 << 10
	logBytesPerNote = 256
)

var errSkipsMark = errors.New("no record ends where the log was synced")

// checkLog finds the log's end, and checks every record that will be replayed.
func (r *recovery) checkLog() error {
	if base, missing := firstMissing(r.log.Stream, r.logFiles, r.known.LogStart, r.known.LogSynced); missing {
		return damageAt(r.log.Stream, base, errNoFile)
	}
	r.from, r.scanner.sumsFrom = r.known.IndexSynced, r.known.SumsFrom
	if r.adopting || r.rebuilding() {
		r.from = r.known.LogStart
	}
	if r.adopting {
		r.scanner.sumsFrom = math.MaxInt64
	}
	r.notedEnd = r.from
	for _, p := range r.plans {
		p.expect(r.from == r.known.LogStart)
	}
	synced, err := r.scanner.scan(r.from, r.known.LogSynced, true, r.checkRecord)
	if err != nil {
		return err
	}
	if synced.pos != r.known.LogSynced {
		return damageAt(r.log.Stream, min(synced.pos, r.known.LogSynced), cmp.Or(synced.reason, errSkipsMark))
	}
	// Above the mark, the first invalid record is a torn tail.
	end, err := r.scanner.scan(synced.pos, math.MaxInt64, true, r.checkRecord)
	if err != nil {
		return err
	}
	r.end = end.pos
	r.clean = r.known.Clean && !r.aborted && r.end == r.known.LogSynced
	if err := r.createQueues(); err != nil {
		return err
	}
	if r.adopting {
		return r.checkAdoption(end)
	}
	return r.checkNothingLost()
}

// checkRecord checks that a record continues each queue that it belongs to.
func (r *recovery) checkRecord(record *format.Record, e format.Entry) error {
	noting := r.noted < min(r.log.FileSize/logBytesPerNote, maxNotes)
	if noting {
		r.notedEnd = e.End()
	}
	return r.eachTarget(record, e, func(p *plan, e format.Entry) error {
		if noting {
			p.noted, r.noted = append(p.noted, e), r.noted+1
		}
		if r.adopting && !p.replayed {
			p.first, p.next = e.Offset, e.Offset
		}
		if e.Offset != p.next || e.Offset < 0 || e.Offset > meta.MaxOffset {
			return damageAt(r.log.Stream, e.Position, r.outOfTurn(p, e.Offset))
		}
		p.next, p.replayed = e.Next(), true
		if e.Count > 1 || record.InnerBatch() {
			return r.queues.typeShouldBe(p.topic, BatchQueue, "an inner batch in the log")
		}
		return nil
	})
}

func (r *recovery) outOfTurn(p *plan, offset int64) error {
	err := fmt.Errorf("the record has offset %d in queue %d of %q, where %d is next", offset, p.id, p.topic, p.next)
	if r.adopting && offset == 0 {
		return fmt.Errorf("%w; if the topic was deleted and created again, the folder can be adopted only once RocketMQ has expired the old records", err)
	}
	return err
}

// eachTarget visits the record's entry in each queue that it belongs to.
func (r *recovery) eachTarget(record *format.Record, e format.Entry, visit func(*plan, format.Entry) error) error {
	r.targets = record.AppendTargets(r.targets[:0], e.Offset)
	for _, t := range r.targets {
		p := r.byName[queueName{string(t.Topic), t.QueueID}]
		if p == nil {
			if err := checkQueueName(string(t.Topic), t.QueueID); err != nil {
				return damageAt(r.log.Stream, e.Position, err)
			}
			p = r.plan(queueName{string(t.Topic), t.QueueID})
		}
		e.Offset = t.Offset
		if err := visit(p, e); err != nil {
			return err
		}
	}
	return nil
}

func (r *recovery) checkNothingLost() error {
	for _, p := range r.plans {
		if p.next < p.extent.Max {
			return damageAt(r.log.Stream, r.end,
				fmt.Errorf("the log ends without offset %d of queue %d of %q", p.next, p.id, p.topic))
		}
	}
	return nil
}

// trimLog removes the files that hold no live record. The queues may need their space.
func (r *recovery) trimLog() (err error) {
	r.trimmed, err = removeOutside(r.log.Stream, r.logFiles, r.known.LogStart, r.end)
	return err
}

// repairLog erases what lies past the end, so that it cannot come back behind
// new records, and makes what is kept durable.
func (r *recovery) repairLog() error {
	if r.clean && !r.trimmed {
		return nil
	}
	if _, err := r.eraseTail(r.log.Stream, r.end); err != nil {
		return err
	}
	r.disk.Reach(iohook.RecoverLogZeroed)
	if err := r.rewriteLog(r.unsyncedFrom()); err != nil {
		return err
	}
	r.disk.Reach(iohook.RecoverLogRewritten)
	for base := r.log.Base(r.known.LogSynced); base < r.end; base += r.log.FileSize {
		if err := r.log.Sync(base); err != nil {
			return err
		}
	}
	if err := r.disk.SyncDir(r.log.Dir); err != nil {
		return err
	}
	r.disk.Reach(iohook.RecoverLogSynced)
	return nil
}

// unsyncedFrom returns the start of what may have met a failed sync. For want of
// marks, RocketMQ is trusted with all but the file that it died in.
func (r *recovery) unsyncedFrom() int64 {
	switch {
	case !r.adopting:
		return r.known.LogSynced
	case r.aborted:
		return max(r.log.Base(r.end-1), r.known.LogStart)
	}
	return r.end
}

// rewriteLog writes the log's tail over itself. A failed sync leaves pages
// readable but clean, and no later sync would write them otherwise.
func (r *recovery) rewriteLog(pos int64) error {
	for pos < r.end {
		size := min(min(r.end, r.log.Limit(pos))-pos, largestWindow)
		raw, err := r.scanner.bytes(pos, size)
		if err != nil {
			return err
		}
		if err := r.log.Put(raw, pos); err != nil {
			return err
		}
		pos += size
	}
	return nil
}

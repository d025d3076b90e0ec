package refstore

// This file decides, for an adoption, whether the log really ends at its first invalid
// record. With no mark to say how far it was synced, the evidence is what lies behind
// that record, and the entries that point there.

import (
	"errors"
	"fmt"

	"example.com/commitlab/refstore/internal/format"
)

var errBeyondLog = errors.New("the store was closed cleanly, yet the entry points past the log's end")

// checkBehindEnd tells a torn tail from damage, by what lies behind the log's end.
//
// A crash can tear the last written file anywhere, so after one anything may follow in
// that file. After a clean close, only older records may: RocketMQ erases nothing when
// it cuts its log back, so what it cut off lies behind what it has appended since. It
// does delete the later files, and so a record in one of those is always a sign of damage.
func (a *adoption) checkBehindEnd(end ending) error {
	v := a.survey
	log := v.store.log.Stream
	for _, f := range v.plan.logFiles {
		if f.Base >= end.pos {
			if err := v.scanner.checkNotForeign(f.Base); err != nil {
				return err
			}
		}
		holdsEnd := f.Base == log.Base(end.pos)
		if f.Base < log.Base(end.pos) || holdsEnd && v.aborted {
			continue
		}
		damaged := false
		err := v.scanner.search(max(f.Base, end.pos), func(record *format.Record) bool {
			a.cutBack = holdsEnd && record.StoreTime < v.plan.lastTime
			damaged = !a.cutBack
			return !damaged
		})
		if err != nil {
			return err
		}
		if damaged {
			return damageAt(log, end.pos, fmt.Errorf("%w, and valid records follow", end.reason))
		}
	}
	return nil
}

// checkNotForeign refuses a file, about to be removed, whose first bytes show
// that no crash left it: it is misnamed, or of another kind of log.
func (sc *scanner) checkNotForeign(base int64) error {
	head, err := sc.bytes(base, min(format.MaxHeaderSize, sc.log.FileSize))
	if errors.Is(err, errNoFile) {
		return nil
	} else if err != nil {
		return err
	}
	if len(head) < format.MaxHeaderSize {
		return nil // no log file is that small
	}
	if format.IsDLedger(head) {
		return damageAt(sc.log, base, errDLedger)
	}
	size, blank, invalid := format.Peek(head, sc.log.FileSize)
	if invalid != nil || blank || !format.BodyFills(head, size) {
		return nil
	}
	raw, err := sc.bytes(base, size)
	if err != nil {
		return err
	}
	var record format.Record
	if record.Parse(raw) == nil && record.Position != base && record.Decode(raw, record.Position, false) == nil {
		return damageAt(sc.log, base, fmt.Errorf("%w, %d: the file may be misnamed", format.ErrPosition, record.Position))
	}
	return nil
}

// checkEntriesBeyond judges a queue's entries that point past the log's end, which the
// repair would drop.
//
// After a crash they are expected, unless their file may only be elsewhere. After a clean
// close they show that the last record is damaged or the last file missing. But RocketMQ
// does not erase entries either when it cuts its log back. Those are known by two things:
// none points at the very end, and RocketMQ appended nothing after the log's last record.
func (a *adoption) checkEntriesBeyond(qp *queuePlan) error {
	v, q := a.survey, qp.queue
	endHasFile := hasFile(v.plan.logFiles, v.store.log.Base(v.plan.logEnd))
	if v.aborted && (endHasFile || a.trustsLogAlone()) {
		return nil
	}
	beyond, found, err := a.firstEntryBeyond(qp)
	if err != nil || !found {
		return err
	}
	if v.aborted {
		return a.checkNoLogElsewhere(q)
	}
	lastAppend := max(a.broker.flushed, a.broker.dispatched)
	nothingLater := a.cutBack || 0 < lastAppend && lastAppend <= v.plan.newestTime
	if beyond.position > v.plan.logEnd && nothingLater && endHasFile {
		return nil
	}
	return q.damage(beyond.slot, errBeyondLog)
}

// An entryPlace is an entry's slot, and the position that it points at.
type entryPlace struct{ slot, position int64 }

// firstEntryBeyond finds the entry for the first offset that the log lacks.
func (a *adoption) firstEntryBeyond(qp *queuePlan) (first entryPlace, found bool, err error) {
	files := written(qp.files)
	for i := len(files) - 1; i >= 0; i-- {
		reachesLog := false
		err := qp.queue.eachValid(files[i], func(slot int64, e format.Entry) bool {
			if e.Position < a.survey.plan.logEnd || e.Offset < qp.next || e.IsFiller() {
				reachesLog = true
				return true
			}
			first, found = entryPlace{slot, e.Position}, true
			return false
		})
		if err != nil || reachesLog {
			return first, found, err
		}
	}
	return first, found, nil
}

package refstore

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/meta"
)

var errSkipsMark = errors.New("no record ends where the log was synced")

// planFromMarks is the front end for a folder that refstore was the last to have.
// It believes what the marks and the saved queue table vouch for, and nothing else.
func planFromMarks(v *survey, file *meta.File, rows []meta.Queue) (*plan, error) {
	p, marks := v.plan, file.Marks()
	if err := v.loadRows(rows); err != nil {
		return nil, err
	}
	if err := v.listFiles(marks); err != nil {
		return nil, err
	}
	if err := v.checkSavedQueues(marks, v.store.options.RebuildQueues || file.Rebuilding()); err != nil {
		return nil, err
	}
	rebuilding := slices.ContainsFunc(p.queues, func(qp *queuePlan) bool { return qp.rebuild })
	from := marks.IndexSynced
	if rebuilding {
		from = marks.LogStart
	}
	if err := v.checkMarkedLog(marks, from); err != nil {
		return nil, err
	}
	if err := v.checkNothingLost(); err != nil {
		return nil, err
	}
	v.findLastTime()

	p.clean = marks.Clean && !v.aborted && p.logEnd == marks.LogSynced
	p.logStart, p.sumsFrom = marks.LogStart, marks.SumsFrom
	p.syncFrom, p.rewriteFrom = marks.LogSynced, marks.LogSynced
	for _, qp := range p.queues {
		// The saved table stands until the next checkpoint, and so do the files that it needs.
		qp.keptFile = qp.queue.firstFile(qp.extent)
		if qp.rebuild {
			qp.restart(qp.keptFile / qp.queue.width)
		}
	}
	p.steps = stepsFromMarks(rebuilding)
	return p, nil
}

func stepsFromMarks(rebuilding bool) []repairStep {
	if rebuilding {
		return []repairStep{
			(*repair).secureMarks, (*repair).beginRebuild, (*repair).createAbort,
			(*repair).trimLog, (*repair).reserveTable, (*repair).replayLog, (*repair).repairLogAndQueues,
			(*repair).resume, (*repair).saveTableIfRoom,
		}
	}
	// The next recovery would write the same entries again, so they are left for a
	// background checkpoint, and Open does not have to sync every queue.
	return []repairStep{
		(*repair).secureMarks, (*repair).createAbort,
		(*repair).trimLog, (*repair).reserveTable, (*repair).replayLog, (*repair).repairLogAndQueues,
		(*repair).resume, (*repair).saveLogMark,
	}
}

// loadRows starts each queue's plan from its row of the saved table.
func (v *survey) loadRows(rows []meta.Queue) error {
	for _, row := range rows {
		queueType := SimpleQueue
		if row.Batch {
			queueType = BatchQueue
		}
		if err := v.store.queues.typeShouldBe(row.Topic, queueType, metaFile); err != nil {
			return err
		}
		v.plan.queue(queueName{row.Topic, row.ID}).extent = row.Extent
	}
	return nil
}

// checkSavedQueues marks for a rebuild each queue whose files do not bear out its row.
func (v *survey) checkSavedQueues(marks meta.Marks, rebuildAll bool) error {
	hasAdoptedRecords := marks.LogStart < marks.SumsFrom
	return v.store.eachQueuePlan(v.plan, func(w *worker, qp *queuePlan) error {
		if qp.extent.EndSlot == 0 {
			return nil
		}
		intact, err := qp.intact(w, marks)
		if err != nil {
			return err
		}
		qp.rebuild = !intact || rebuildAll
		if intact && qp.rebuild && hasAdoptedRecords {
			qp.keepsCodes, err = qp.matchesDigest(w)
		}
		return err
	})
}

// intact is the check that Open can afford for every queue: its files are there,
// and its last entry is plausible. Reads check the rest.
func (qp *queuePlan) intact(w *worker, marks meta.Marks) (bool, error) {
	q, x := qp.queue, qp.extent
	if _, missing := firstMissing(q.files, qp.files, q.firstFile(x), x.EndSlot*q.width); missing {
		return false, nil
	}
	raw := w.buffer(q.width)
	if err := q.files.Get(raw, (x.EndSlot-1)*q.width); err != nil {
		return false, err
	}
	last := q.layout.Decode(raw, x.EndSlot-1)
	if !last.Valid() || last.Next() != x.Max {
		return false, nil
	}
	if whollyExpired := x.FirstSlot == x.EndSlot; whollyExpired {
		return last.IsFiller() || last.Position < marks.LogStart, nil
	}
	if last.Position < marks.LogStart || last.End() > marks.IndexSynced {
		return false, nil
	}
	qp.lastSaved = last.Position
	return true, nil
}

// matchesDigest reports whether the files hold the entries that were saved.
func (qp *queuePlan) matchesDigest(w *worker) (bool, error) {
	rest := qp.extent.Digest
	err := qp.queue.each(&w.scratch, qp.extent.FirstSlot, qp.extent.EndSlot, func(_ int64, e format.Entry) bool {
		rest -= e.Digest()
		return true
	})
	return rest == 0, err
}

// checkMarkedLog finds the log's end, and checks every record from a position on.
func (v *survey) checkMarkedLog(marks meta.Marks, from int64) error {
	p, log := v.plan, v.store.log.Stream
	if base, missing := firstMissing(log, p.logFiles, marks.LogStart, marks.LogSynced); missing {
		return damageAt(log, base, errNoFile)
	}
	p.replayFrom = from
	for _, qp := range p.queues {
		qp.next = qp.extent.Max
		if from == marks.LogStart {
			qp.next = qp.extent.Min
		}
	}
	v.scanner.sumsFrom = marks.SumsFrom
	synced, err := v.checkRecords(from, marks.LogSynced, v.admitNext)
	if err != nil {
		return err
	}
	if synced.pos != marks.LogSynced {
		return damageAt(log, min(synced.pos, marks.LogSynced), cmp.Or(synced.reason, errSkipsMark))
	}
	// Above the mark, the first invalid record is a torn tail.
	end, err := v.checkRecords(synced.pos, math.MaxInt64, v.admitNext)
	if err != nil {
		return err
	}
	p.logEnd = end.pos
	return v.createQueues()
}

// checkNothingLost refuses a log that lacks messages which the saved table has.
func (v *survey) checkNothingLost() error {
	for _, qp := range v.plan.queues {
		if qp.next < qp.extent.Max {
			return damageAt(v.store.log.Stream, v.plan.logEnd,
				fmt.Errorf("the log ends without offset %d of queue %d of %q", qp.next, qp.id, qp.topic))
		}
	}
	return nil
}

// findLastTime reads the log's last record, if the check had none to read. Damage to
// that record is left for the read that reaches it, and the time is then unknown.
func (v *survey) findLastTime() {
	p := v.plan
	if p.lastTime != 0 || len(p.queues) == 0 {
		return
	}
	last := slices.MaxFunc(p.queues, func(a, b *queuePlan) int { return cmp.Compare(a.lastSaved, b.lastSaved) })
	var record format.Record
	if _, blank, invalid, err := v.scanner.next(last.lastSaved, &record, true); !blank && invalid == nil && err == nil {
		p.lastTime, p.newestTime = record.StoreTime, record.StoreTime
	}
}

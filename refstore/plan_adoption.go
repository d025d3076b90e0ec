package refstore

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/meta"
	"example.com/commitlab/refstore/internal/stream"
)

var (
	errBeyondLog = errors.New("the store was closed cleanly, yet the entry points past the log's end")
	errDLedger   = errors.New("the file belongs to a DLedger log, which is not supported")
)

// planAdoption is the front end for a folder with no marks to go by, because it is
// new or RocketMQ has had it. The log is the authority on live messages, so all of
// it is checked and every entry is written again. The queue files add only what the
// log cannot say: how far the expired part of each queue went.
func planAdoption(v *survey) (*plan, error) {
	p := v.plan
	if err := v.listFiles(meta.Marks{}); err != nil {
		return nil, err
	}
	if err := v.findLogStart(); err != nil {
		return nil, err
	}
	for _, qp := range p.queues {
		qp.keepsCodes = true
		if err := qp.findExpired(p.logStart); err != nil {
			return nil, err
		}
	}
	firstOffsets, err := v.checkAdoptedLog()
	if err != nil {
		return nil, err
	}
	for _, qp := range p.queues {
		if err := v.checkWithinLog(qp); err != nil {
			return nil, err
		}
		qp.keptFile = qp.queue.firstFile(qp.extent)
		if qp.inLog {
			qp.startAt(firstOffsets[qp])
		}
	}

	// RocketMQ's records need not have a whole-record checksum.
	p.sumsFrom = p.logEnd
	// Every file is synced. To write all of them again would cost too much, so
	// RocketMQ is trusted to have met no failed sync but in the file that it died in.
	p.syncFrom, p.rewriteFrom = p.logStart, p.logEnd
	if v.aborted {
		p.rewriteFrom = max(v.store.log.Base(p.logEnd-1), p.logStart)
	}
	p.steps = adoptionSteps(p.logEnd > p.logStart)
	if v.owned {
		// refstore.meta was deleted. A half-made one must not be believed after a crash.
		p.steps = slices.Insert(p.steps, 0, (*repair).disown)
	}
	return p, nil
}

func adoptionSteps(hasRecords bool) []repairStep {
	if hasRecords {
		// The log is made durable before any queue is touched. With no marks, a queue
		// file that the repair removes may be all that remembers an offset, until the
		// records that follow it are durable.
		return []repairStep{
			(*repair).createMarks, (*repair).createAbort,
			(*repair).trimLog, (*repair).repairLog, (*repair).replayLog, (*repair).repairQueues,
			(*repair).resume, (*repair).saveTable, (*repair).own,
		}
	}
	// A log with no record loses every file, and so is repaired last. Until there are
	// marks, those files say where it starts, and queues without them are refused.
	return []repairStep{
		(*repair).createMarks, (*repair).createAbort,
		(*repair).replayLog, (*repair).repairQueues,
		(*repair).resume, (*repair).saveTable, (*repair).own,
		(*repair).trimLog, (*repair).repairLog,
	}
}

// written leaves out the files that have no length yet.
func written(files []stream.Info) []stream.Info {
	return slices.DeleteFunc(slices.Clone(files), func(f stream.Info) bool { return f.Size == 0 })
}

// findLogStart takes the log to start with its first file.
func (v *survey) findLogStart() error {
	if logFiles := written(v.plan.logFiles); len(logFiles) > 0 {
		v.plan.logStart = logFiles[0].Base
		return nil
	}
	for _, qp := range v.plan.queues {
		if len(written(qp.files)) > 0 {
			return &DamageError{File: v.store.log.Dir, Cause: fmt.Errorf("there is no log for the queue in %s", qp.queue.files.Dir)}
		}
	}
	return nil
}

// eachValid visits a queue file's entries up to the first invalid one.
func (q *queue) eachValid(f stream.Info, visit func(slot int64, e format.Entry) bool) error {
	return q.each(new([]byte), f.Base/q.width, (f.Base+f.Size)/q.width, func(slot int64, e format.Entry) bool {
		return e.Valid() && slot < meta.MaxOffset && e.Offset < meta.MaxOffset && visit(slot, e)
	})
}

// findExpired makes the extent empty, just past the queue's last expired entry.
func (qp *queuePlan) findExpired(logStart int64) error {
	for _, f := range slices.Backward(written(qp.files)) {
		previous := int64(0)
		err := qp.queue.eachValid(f, func(slot int64, e format.Entry) bool {
			// An entry whose position was torn off would look expired, but is out of order.
			if e.Position < previous || e.Position >= logStart && !e.IsFiller() {
				return false
			}
			previous = e.Position
			qp.extent = meta.Extent{FirstSlot: slot + 1, EndSlot: slot + 1, Min: e.Next(), Max: e.Next()}
			return true
		})
		if err != nil || qp.extent.EndSlot > 0 {
			return err
		}
	}
	return nil
}

// checkAdoptedLog checks every record and finds the log's end. A queue may start
// at any offset, since its earlier records may have expired. It returns those offsets.
func (v *survey) checkAdoptedLog() (map[*queuePlan]int64, error) {
	p := v.plan
	firstOffsets := map[*queuePlan]int64{}
	p.replayFrom = p.logStart
	v.scanner.sumsFrom = math.MaxInt64
	end, err := v.checkRecords(p.logStart, math.MaxInt64, func(qp *queuePlan, e format.Entry) error {
		if !qp.inLog {
			firstOffsets[qp] = e.Offset
			qp.next = e.Offset
		}
		err := v.admitNext(qp, e)
		if err != nil && e.Offset == 0 {
			return fmt.Errorf("%w; if the topic was deleted and created again, the folder can be adopted only once RocketMQ has expired the old records", err)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	p.logEnd = end.pos
	if err := v.createQueues(); err != nil {
		return nil, err
	}
	return firstOffsets, v.checkBehindEnd(end)
}

// checkBehindEnd tells a torn tail from damage, by what lies behind the log's end.
func (v *survey) checkBehindEnd(end ending) error {
	log := v.store.log.Stream
	for _, f := range v.plan.logFiles {
		if f.Base >= end.pos {
			if err := v.scanner.checkNotForeign(f.Base); err != nil {
				return err
			}
		}
		// A crash can tear the last written file anywhere.
		if f.Base < log.Base(end.pos) || f.Base == log.Base(end.pos) && v.aborted {
			continue
		}
		found, err := v.scanner.recordAfter(max(f.Base, end.pos))
		if err != nil {
			return err
		}
		if found {
			return damageAt(log, end.pos, fmt.Errorf("%w, and valid records follow", end.reason))
		}
	}
	return nil
}

// checkNotForeign refuses a file, about to be removed, whose first bytes show
// that no crash left it: it is misnamed, or of another kind of log.
func (sc *scanner) checkNotForeign(base int64) error {
	head, err := sc.bytes(base, format.BlankSize)
	if errors.Is(err, errNoFile) {
		return nil
	} else if err != nil {
		return err
	}
	if format.IsDLedger(head) {
		return damageAt(sc.log, base, errDLedger)
	}
	if size, blank, invalid := format.Peek(head, sc.log.FileSize); invalid == nil && !blank {
		raw, err := sc.bytes(base, size)
		if err != nil {
			return err
		}
		var record format.Record
		if record.Parse(raw) == nil && record.Position != base && record.Decode(raw, record.Position, false) == nil {
			return damageAt(sc.log, base, fmt.Errorf("%w, %d: the file may be misnamed", format.ErrPosition, record.Position))
		}
	}
	return nil
}

// checkWithinLog notices damage to a clean log's last record, or a missing last file.
func (v *survey) checkWithinLog(qp *queuePlan) error {
	files := written(qp.files)
	if v.aborted || len(files) == 0 {
		return nil
	}
	var beyond error
	err := qp.queue.eachValid(files[len(files)-1], func(slot int64, e format.Entry) bool {
		if e.Position >= v.plan.logEnd && e.Offset >= qp.next && !e.IsFiller() {
			beyond = qp.queue.damage(slot, errBeyondLog)
		}
		return beyond == nil
	})
	return errors.Join(err, beyond)
}

// startAt makes the extent empty, at the offset of the queue's first record in the log.
func (qp *queuePlan) startAt(offset int64) {
	q, expiredEnd := qp.queue, qp.extent.EndSlot
	slot := offset
	if q.topic.queueType == BatchQueue {
		// A batch queue's slots have no fixed offsets, so it goes on where its files do.
		slot = expiredEnd
		if files := written(qp.files); len(files) > 0 {
			slot = max(slot, files[0].Base/q.width)
		}
	}
	qp.extent = meta.Extent{FirstSlot: slot, Min: offset}
	qp.keptFile = q.files.Base(slot * q.width)
	qp.restart(max(expiredEnd, qp.keptFile/q.width))
}

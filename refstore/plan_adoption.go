package refstore

import (
	"fmt"
	"math"
	"slices"

	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/meta"
	"example.com/commitlab/refstore/internal/stream"
)

// An adoption is the evidence that planAdoption gathers in place of marks.
type adoption struct {
	survey *survey

	rootFolders  []string
	broker       brokerTimes
	oldLogSynced int64 // from a refstore.meta that is out of date, or 0

	spans   map[*queuePlan]*logSpan
	cutBack bool // older records lie behind the log's end
}

// A logSpan is where one queue's records lie in the log.
type logSpan struct {
	first        format.Entry
	lastPosition int64
}

// planAdoption is the front end for a folder with no marks to go by, because it is
// new or RocketMQ has had it. The log is the authority on live messages, so all of
// it is checked and every entry is written again. The queue files add only what the
// log cannot say: how far the expired part of each queue went.
func planAdoption(v *survey) (*plan, error) {
	a, err := newAdoption(v)
	if err != nil {
		return nil, err
	}
	for _, check := range []func() error{a.checkLayout, a.listFiles, a.checkLog, a.checkNoLogBeside, a.checkQueues} {
		if err := check(); err != nil {
			return nil, err
		}
	}

	p := v.plan
	for _, qp := range p.queues {
		qp.keptFile = qp.queue.firstFile(qp.extent)
		if qp.inLog {
			qp.startAt(a.spans[qp].first.Offset)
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
	return p, nil
}

func newAdoption(v *survey) (a *adoption, err error) {
	s := v.store
	a = &adoption{survey: v, spans: map[*queuePlan]*logSpan{}}
	if s.marks.file != nil {
		a.oldLogSynced = s.marks.file.Marks().LogSynced
	}
	a.rootFolders, err = listFolders(s.folder.dir)
	if err != nil {
		return nil, err
	}
	a.broker, err = s.folder.readCheckpoint()
	return a, err
}

// trustsLogAlone reports whether to rebuild the queues even where RocketMQ may have meant
// them to differ from the log: the user has asked for that, or it was refstore that wrote them.
func (a *adoption) trustsLogAlone() bool {
	return a.survey.store.options.RebuildQueues || a.survey.owner != ownerOther
}

func adoptionSteps(hasRecords bool) []repairStep {
	if hasRecords {
		// The log is made durable before any queue is touched. With no marks, a queue
		// file that the repair removes may be all that remembers an offset, until the
		// records that follow it are durable.
		return []repairStep{
			(*repair).withdrawAllMarks, (*repair).createAbort,
			(*repair).trimLog, (*repair).repairLog, (*repair).reserveTable, (*repair).replayLog, (*repair).repairQueues,
			(*repair).resume, (*repair).saveTableIfRoom,
		}
	}
	// A log with no record loses every file, and so is repaired last. Until there are
	// marks, those files say where it starts, and queues without them are refused.
	return []repairStep{
		(*repair).withdrawAllMarks, (*repair).createAbort,
		(*repair).reserveTable, (*repair).replayLog, (*repair).repairQueues,
		(*repair).resume, (*repair).saveTable,
		(*repair).trimLog, (*repair).repairLog,
	}
}

// written leaves out the files that have no length yet.
func written(files []stream.Info) []stream.Info {
	return slices.DeleteFunc(slices.Clone(files), func(f stream.Info) bool { return f.Size == 0 })
}

// listFiles takes the log to start with its first file.
func (a *adoption) listFiles() error {
	v := a.survey
	if err := v.listFiles(meta.Marks{}); err != nil {
		return err
	}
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

// checkQueues finds where each queue's expired part ends, and refuses queue files
// that say more than the log does.
func (a *adoption) checkQueues() error {
	p := a.survey.plan
	for _, qp := range p.queues {
		qp.keepsCodes = true
		if err := qp.findExpired(p.logStart); err != nil {
			return err
		}
		if err := a.checkEntriesBeyond(qp); err != nil {
			return err
		}
	}
	if a.trustsLogAlone() {
		return nil
	}
	return a.checkNoneDeleted()
}

// eachValid visits a queue file's entries up to the first invalid one.
func (q *queue) eachValid(f stream.Info, visit func(slot int64, e format.Entry) bool) error {
	_, err := q.eachInFiles(new([]byte), f.Base/q.width, (f.Base+f.Size)/q.width, func(slot int64, e format.Entry) bool {
		return e.Valid() && slot < meta.MaxOffset && e.Offset < meta.MaxOffset && visit(slot, e)
	})
	return err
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

// checkLog checks every record and finds the log's end. A queue may start at any
// offset, since its earlier records may have expired.
func (a *adoption) checkLog() error {
	v, p := a.survey, a.survey.plan
	p.replayFrom = p.logStart
	v.scanner.sumsFrom = math.MaxInt64
	end, err := v.checkRecords(p.logStart, math.MaxInt64, func(qp *queuePlan, e format.Entry) error {
		if !qp.inLog {
			a.spans[qp] = &logSpan{first: e}
			qp.next = e.Offset
		}
		a.spans[qp].lastPosition = e.Position
		err := v.admitNext(qp, e)
		if err != nil && e.Offset == 0 {
			return fmt.Errorf("%w: %w; if the topic was deleted and created again, the folder can be adopted only once RocketMQ has expired the old records", ErrUnsupported, err)
		}
		return err
	})
	if err != nil {
		return err
	}
	p.logEnd = end.pos
	if err := v.createQueues(); err != nil {
		return err
	}
	return a.checkBehindEnd(end)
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

package refstore

import (
	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/format"
)

const (
	// maxBufferedEntries bounds the bytes of entries that a replay holds in memory.
	maxBufferedEntries = 16 << 20
	fillersPerWrite    = 4096
)

// replayLog derives the entries that the queues lack from their records, as the
// dispatcher would have. They gather in the plans, so that each queue is written
// in a few large pieces.
func (r *repair) replayLog() error {
	p, log := r.plan, r.store.log.Stream
	for _, qp := range p.queues {
		qp.queue.syncedSlot = qp.extent.EndSlot - qp.fillers
		if err := r.worker.writeFillers(qp); err != nil {
			return err
		}
		qp.addNoted()
	}
	buffered := int64(0)
	add := func(qp *queuePlan, e format.Entry) error {
		qp.add(e)
		buffered += qp.queue.width
		if buffered < maxBufferedEntries {
			return nil
		}
		buffered = 0
		return r.store.eachQueuePlan(p, r.writeEntries)
	}
	end, err := r.scanner.scan(p.replayFrom, p.logEnd, false, func(record *format.Record, e format.Entry) error {
		return p.eachTarget(log, record, e, add)
	})
	if err == nil && end.reason != nil {
		return damageAt(log, end.pos, end.reason)
	}
	return err
}

func (qp *queuePlan) addNoted() {
	qp.unwritten = make([]byte, 0, int64(len(qp.noted))*qp.queue.width)
	for _, e := range qp.noted {
		qp.add(e)
	}
	qp.noted = nil
}

// add skips an entry that the queue's trusted part already has, so replaying a
// record twice changes nothing.
func (qp *queuePlan) add(e format.Entry) {
	if e.Offset < qp.extent.Max {
		return
	}
	qp.unwritten = qp.queue.layout.Append(qp.unwritten, e)
	extend(&qp.extent, e)
}

func (w *worker) writeFillers(qp *queuePlan) error {
	q, x := qp.queue, qp.extent
	for qp.fillers > 0 {
		pos := (x.FirstSlot - qp.fillers) * q.width
		slotsLeftInFile := (q.files.Limit(pos) - pos) / q.width
		w.scratch = w.scratch[:0]
		for range min(qp.fillers, fillersPerWrite, slotsLeftInFile) {
			w.scratch = q.layout.Append(w.scratch, format.Filler(x.Min-qp.fillers))
			qp.fillers--
		}
		if err := w.put(qp, w.scratch, pos); err != nil {
			return err
		}
	}
	return nil
}

// put writes entries that lie in one file, or holds them if the disk is full. Held
// entries are a queue's last, so once there are some, all that follow are held too.
func (w *worker) put(qp *queuePlan, entries []byte, pos int64) (err error) {
	q := qp.queue
	if q.held.Load() == nil {
		err = w.write(qp, entries, pos)
		if !isFull(err) {
			return err
		}
	}
	q.hold(pos/q.width, entries, err)
	return nil
}

// write uses a system call, which dirties a page even if a failed sync has left
// the same bytes in it.
func (w *worker) write(qp *queuePlan, entries []byte, pos int64) error {
	files := qp.queue.files
	f, err := w.open(files, pos, !qp.hadFile(pos))
	if err != nil {
		return err
	}
	return f.WriteAt(entries, pos-files.Base(pos))
}

func (r *repair) writeEntries(w *worker, qp *queuePlan) error {
	q := qp.queue
	pos := qp.extent.EndSlot*q.width - int64(len(qp.unwritten))
	for rest := qp.unwritten; len(rest) > 0; {
		piece := rest[:min(int64(len(rest)), q.files.Limit(pos)-pos)]
		if qp.keepsCodes && qp.hadFile(pos) {
			if err := r.keepTagCodes(w, qp, piece, pos); err != nil {
				return err
			}
		}
		if err := w.put(qp, piece, pos); err != nil {
			return err
		}
		rest = rest[len(piece):]
		pos += int64(len(piece))
	}
	qp.unwritten = nil
	return nil
}

// keepTagCodes carries over, into entries that are about to be written at pos,
// the tag codes that the log cannot give: addresses in RocketMQ's ext files, and
// delivery times under its own delay levels. Only adopted records have such codes.
func (r *repair) keepTagCodes(w *worker, qp *queuePlan, entries []byte, pos int64) error {
	q := qp.queue
	stored := w.buffer(int64(len(entries)))
	if err := q.files.Get(stored, pos); err != nil {
		return err
	}
	for at := int64(0); at < int64(len(entries)); at += q.width {
		slot := (pos + at) / q.width
		e := q.layout.Decode(entries[at:], slot)
		old := q.layout.Decode(stored[at:], slot)
		special := old.HasExtAddress() || qp.topic == format.ScheduleTopic && old.TagCode != 0
		sameRecord := old.Position == e.Position && old.Size == e.Size
		if special && sameRecord && e.Position < r.plan.sumsFrom {
			qp.extent.Digest -= e.Digest()
			e.TagCode = old.TagCode
			qp.extent.Digest += e.Digest()
			q.layout.Append(entries[at:at], e) // overwrites the entry in place
		}
	}
	return nil
}

// repairQueues writes what the plans hold, and erases what lies past the queues' ends.
func (r *repair) repairQueues() error { return r.store.eachQueuePlan(r.plan, r.repairQueue) }

func (r *repair) repairQueue(w *worker, qp *queuePlan) error {
	q := qp.queue
	if err := r.writeEntries(w, qp); err != nil {
		return err
	}
	q.disk.Reach(iohook.RecoverQueueRewritten)
	q.live.Extent = qp.extent
	q.next = qp.extent.Max
	q.oldestFile, q.keptFile = qp.keptFile, qp.keptFile

	end := qp.extent.EndSlot * q.width
	removed, err := removeOutside(q.files, qp.files, qp.keptFile, end)
	if err != nil {
		return err
	}
	if r.plan.clean && !qp.rebuild && !removed {
		return nil
	}
	q.inherited = true
	erased := false
	if qp.hadFile(end) { // a file that the repair has made holds nothing stale
		erased, err = w.eraseTail(q.files, end)
		if err != nil {
			return err
		}
	}
	q.disk.Reach(iohook.RecoverQueueTrimmed)
	if !removed && !erased {
		return nil
	}
	// RocketMQ would believe stale entries that came back after the log had grown.
	if q.held.Load() == nil {
		return q.sync(qp.extent.EndSlot)
	}
	if erased { // the files of the held entries may not exist, so only this one is synced
		if err := q.files.Sync(end); err != nil {
			return err
		}
	}
	return q.disk.SyncDir(q.files.Dir)
}

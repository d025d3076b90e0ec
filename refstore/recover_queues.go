package refstore

import (
	"slices"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/meta"
	"example.com/commitlab/refstore/internal/stream"
)

const (
	// maxBufferedEntries bounds the bytes of entries that a replay holds in memory.
	maxBufferedEntries = 16 << 20
	fillersPerWrite    = 4096
)

type queueName struct {
	topic string
	id    int32
}

// A plan is what recovery knows of one queue, and has yet to write to it.
type plan struct {
	queueName
	queue *queue
	files []stream.Info

	// The extent starts as the part of the queue that is trusted, and grows with
	// the replay. Nothing past it is believed, however valid it looks.
	extent  meta.Extent
	rebuild bool  // the files do not bear out the saved extent
	fillers int64 // how many slots before the extent are to be given fillers

	keepsCodes bool // the tag codes in the files can be believed

	// What the check of the log found.
	replayed    bool
	first, next int64
	noted       []format.Entry

	unwritten []byte // the entries that end at extent.EndSlot
}

func (r *recovery) plan(name queueName) *plan {
	p := r.byName[name]
	if p == nil {
		p = &plan{queueName: name}
		r.byName[name], r.plans = p, append(r.plans, p)
	}
	return p
}

func (r *recovery) planSaved(rows []meta.Queue) error {
	for _, row := range rows {
		queueType := SimpleQueue
		if row.Batch {
			queueType = BatchQueue
		}
		if err := r.queues.typeShouldBe(row.Topic, queueType, metaFile); err != nil {
			return err
		}
		r.plan(queueName{row.Topic, row.ID}).extent = row.Extent
	}
	return nil
}

// createQueues gives each plan its queue. That fixes the topic's type, so for a
// topic that only the log knows, it waits until the log has been checked.
func (r *recovery) createQueues() (err error) {
	for _, p := range r.plans {
		if p.queue == nil {
			if p.queue, err = r.queues.obtain(p.topic, p.id); err != nil {
				return err
			}
		}
	}
	return nil
}

// expect sets the offset that the queue's first replayed record must have.
func (p *plan) expect(wholeLog bool) {
	p.next = p.extent.Max
	if wholeLog {
		p.next = p.extent.Min
	}
}

func (r *recovery) rebuilding() bool {
	return slices.ContainsFunc(r.plans, func(p *plan) bool { return p.rebuild })
}

// checkQueues finds the part of each queue that can be trusted.
func (r *recovery) checkQueues() error {
	if r.adopting {
		return r.surveyAdopted()
	}
	rebuildAll := r.options.RebuildQueues || r.marks.file.Rebuilding()
	return r.eachPlan(func(w *workspace, p *plan) error {
		if p.extent.EndSlot == 0 {
			return nil
		}
		intact, err := r.intact(w, p)
		if err != nil {
			return err
		}
		p.rebuild = !intact || rebuildAll
		if intact && p.rebuild && r.known.LogStart < r.known.SumsFrom {
			p.keepsCodes, err = p.matchesDigest(w)
		}
		return err
	})
}

// matchesDigest reports whether the files hold the entries that were saved.
func (p *plan) matchesDigest(w *workspace) (bool, error) {
	rest := p.extent.Digest
	err := p.queue.each(&w.scratch, p.extent.FirstSlot, p.extent.EndSlot, func(_ int64, e format.Entry) bool {
		rest -= e.Digest()
		return true
	})
	return rest == 0, err
}

// intact is the check that Open can afford for every queue: its files are there,
// and its last entry is plausible. Reads check the rest.
func (r *recovery) intact(w *workspace, p *plan) (bool, error) {
	q, x := p.queue, p.extent
	if _, missing := firstMissing(q.files, p.files, q.firstFile(x), x.EndSlot*q.width); missing {
		return false, nil
	}
	raw := w.buffer(q.width)
	if err := q.files.Get(raw, (x.EndSlot-1)*q.width); err != nil {
		return false, err
	}
	last := q.layout.Decode(raw, x.EndSlot-1)
	if x.FirstSlot == x.EndSlot {
		return last.Valid() && last.Next() == x.Max && (last.IsFiller() || last.Position < r.known.LogStart), nil
	}
	return last.Valid() && last.Next() == x.Max && last.Position >= r.known.LogStart && last.End() <= r.known.IndexSynced, nil
}

// prepareQueues replays the log into the plans.
func (r *recovery) prepareQueues() error {
	for _, p := range r.plans {
		// The saved table stands until the next checkpoint, and so do the files that it needs.
		if p.queue.keptFile = p.queue.firstFile(p.extent); p.rebuild {
			p.restart(p.queue.keptFile / p.queue.width)
		}
		p.queue.syncedSlot = p.extent.EndSlot - p.fillers
		if err := r.writeFillers(p); err != nil {
			return err
		}
	}
	return r.replay()
}

// repairQueues writes what the plans hold, and erases what lies past the queues' ends.
func (r *recovery) repairQueues() error { return r.eachPlan(r.finishQueue) }

// restart empties the extent, and plans fillers from a slot up to its first.
func (p *plan) restart(fillFrom int64) {
	x := &p.extent
	x.EndSlot, x.Max, x.Digest = x.FirstSlot, x.Min, 0
	p.fillers = max(x.FirstSlot-fillFrom, 0)
}

func (w *workspace) writeFillers(p *plan) error {
	q, x := p.queue, p.extent
	for p.fillers > 0 {
		pos, entries := (x.FirstSlot-p.fillers)*q.width, w.buffer(0)
		for range min(p.fillers, fillersPerWrite, (q.files.Limit(pos)-pos)/q.width) {
			entries = q.layout.Append(entries, format.Filler(x.Min-p.fillers))
			p.fillers--
		}
		w.scratch = entries
		if err := w.put(p, entries, pos); err != nil {
			return err
		}
	}
	return nil
}

// add skips an entry that the queue's trusted part already has, so replaying a
// record twice changes nothing.
func (p *plan) add(e format.Entry) {
	if e.Offset < p.extent.Max {
		return
	}
	p.unwritten = p.queue.layout.Append(p.unwritten, e)
	extend(&p.extent, e)
}

// replay is the dispatcher of recovery.
func (r *recovery) replay() error {
	for _, p := range r.plans {
		p.unwritten = make([]byte, 0, int64(len(p.noted))*p.queue.width)
		for _, e := range p.noted {
			p.add(e)
		}
		p.noted = nil
	}
	buffered := int64(0)
	add := func(p *plan, e format.Entry) error {
		p.add(e)
		if buffered += p.queue.width; buffered < maxBufferedEntries {
			return nil
		}
		buffered = 0
		return r.eachPlan(r.writeEntries)
	}
	end, err := r.scanner.scan(r.notedEnd, r.end, false, func(record *format.Record, e format.Entry) error {
		return r.eachTarget(record, e, add)
	})
	if err == nil && end.reason != nil {
		return damageAt(r.log.Stream, end.pos, end.reason)
	}
	return err
}

// put uses a system call, which dirties a page even if a failed sync has left
// the same bytes in it.
func (w *workspace) put(p *plan, entries []byte, pos int64) error {
	files := p.queue.files
	f, err := w.open(files, pos, !p.hadFile(pos))
	if err != nil {
		return err
	}
	return f.WriteAt(entries, pos-files.Base(pos))
}

// hadFile reports whether recovery found the file that holds pos, with its length.
func (p *plan) hadFile(pos int64) bool {
	_, missing := firstMissing(p.queue.files, p.files, pos, pos+1)
	return !missing
}

func (r *recovery) writeEntries(w *workspace, p *plan) error {
	q := p.queue
	pos := p.extent.EndSlot*q.width - int64(len(p.unwritten))
	for rest := p.unwritten; len(rest) > 0; {
		piece := rest[:min(int64(len(rest)), q.files.Limit(pos)-pos)]
		if p.keepsCodes && p.hadFile(pos) {
			if err := r.keepTagCodes(w, p, piece, pos); err != nil {
				return err
			}
		}
		if err := w.put(p, piece, pos); err != nil {
			return err
		}
		rest, pos = rest[len(piece):], pos+int64(len(piece))
	}
	p.unwritten = nil
	return nil
}

func (r *recovery) finishQueue(w *workspace, p *plan) error {
	q := p.queue
	if err := r.writeEntries(w, p); err != nil {
		return err
	}
	r.disk.Reach(iohook.RecoverQueueRewritten)
	q.live.Extent, q.next = p.extent, p.extent.Max
	if r.adopting { // there is no saved table
		q.keptFile = q.firstFile(p.extent)
	}
	q.oldestFile, q.inherited = q.keptFile, !r.clean || p.rebuild

	end := p.extent.EndSlot * q.width
	removed, err := removeOutside(q.files, p.files, q.keptFile, end)
	if err != nil || !removed && !q.inherited {
		return err
	}
	erased, err := w.eraseTail(q.files, end)
	if err != nil {
		return err
	}
	r.disk.Reach(iohook.RecoverQueueTrimmed)
	if q.inherited = true; !removed && !erased {
		return nil
	}
	// RocketMQ would believe stale entries that came back after the log had grown.
	return q.sync(p.extent.EndSlot)
}

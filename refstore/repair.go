package refstore

import (
	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/disk"
	"example.com/commitlab/refstore/internal/meta"
	"example.com/commitlab/refstore/internal/stream"
)

// A repair carries out a plan. It is the only part of recovery that writes.
type repair struct {
	store   *Store
	plan    *plan
	scanner scanner
	worker  worker // for the steps that run on one goroutine

	trimmed bool // files of the log have been removed
}

// A repairStep is one item of a plan. The front ends choose the steps and their order.
type repairStep func(*repair) error

func (s *Store) carryOut(p *plan) error {
	r := &repair{store: s, plan: p, scanner: scanner{log: s.log.Stream}}
	defer r.scanner.close()
	defer r.worker.closeFile()
	if err := s.disk.MkdirAll(s.log.Dir); err != nil {
		return err
	}
	for _, step := range p.steps {
		if err := step(r); err != nil {
			return err
		}
	}
	return nil
}

// secureMarks syncs what the plan was made from, which may have been only in the
// page cache, and records that the store is no longer closed.
func (r *repair) secureMarks() error {
	if err := r.store.folder.setOwner(ownerRefstore); err != nil {
		return err
	}
	if err := r.store.marks.file.Secure(); err != nil {
		return err
	}
	return r.store.updateMarks(func(m *meta.Marks) { m.Clean = false })
}

// beginRebuild makes the next Open rebuild too, if this one is cut. The files that
// it would find look intact, but have not been synced.
func (r *repair) beginRebuild() error { return r.store.marks.file.BeginRebuild() }

// withdrawAllMarks keeps refstore and RocketMQ from believing their old marks after a crash.
func (r *repair) withdrawAllMarks() error {
	if err := r.store.withdrawMarks(); err != nil {
		return err
	}
	return r.store.folder.zeroCheckpoint()
}

// createAbort durably marks the folder as in use, for refstore and for RocketMQ. If
// there is no room for the file, the folder was closed cleanly, and it stays complete
// for as long as nothing is appended.
func (r *repair) createAbort() error {
	if err := r.pauseIfFull(r.store.folder.createAbort()); err != nil {
		return err
	}
	r.store.disk.Reach(iohook.RecoverBegun)
	return nil
}

// reserveTable makes room for the rows of the queues that recovery has found, before
// their entries can take it. If the disk has none, see expireWithoutMarks.
func (r *repair) reserveTable() error {
	a := &r.store.admission
	a.Lock()
	defer a.Unlock()
	for _, qp := range r.plan.queues {
		a.rowBytes += meta.MaxRowSize(qp.topic)
	}
	return unlessFull(r.store.reserveTable(a.rowBytes))
}

// pauseIfFull lets Open go on without a file that only appends need.
func (r *repair) pauseIfFull(err error) error {
	if isFull(err) {
		r.store.pause()
		return nil
	}
	return err
}

// repairLogAndQueues works on the queues while the log waits for the disk. Either
// may end first, since no entry past the index mark is believed.
func (r *repair) repairLogAndQueues() error {
	// A store that a test steps has one worker, which takes these in turn. The queues
	// come first because that order is the harder one to survive: a crash between the
	// two leaves entries for records that are not durable, and the test should meet that.
	repairs := []func() error{r.repairQueues, r.repairLog}
	return r.store.runWorkers(len(repairs), len(repairs), func(_ *worker, n int) error { return repairs[n]() })
}

// resume hands the repaired log to the store.
func (r *repair) resume() error {
	s, p := r.store, r.plan
	s.log.resume(p.logStart, p.logEnd, p.sumsFrom)
	s.writer.clock.resume(p.lastTime)
	s.dispatcher.reached.Store(p.logEnd)
	for _, qp := range p.queues {
		if qp.queue.held.Load() != nil {
			s.dispatcher.noteHolder(qp.queue)
		}
	}
	s.disk.Reach(iohook.RecoverBeforeMarks)
	return nil
}

// saveLogMark records that the whole log is durable.
func (r *repair) saveLogMark() error { return r.store.flushAndMark() }

// saveTable syncs the queues, and saves both marks with a new table.
func (r *repair) saveTable() error { return r.store.checkpoint(r.store.snapshot()) }

// saveTableIfRoom may leave the next Open to do the same work again.
func (r *repair) saveTableIfRoom() error { return r.pauseIfFull(r.saveTable()) }

// removeOutside deletes the files that hold nothing of [from, to): the expired
// oldest first, and the others newest first, so that a kill leaves no gap.
func removeOutside(s *stream.Stream, files []stream.Info, from, to int64) (removed bool, err error) {
	kept := files
	for len(kept) > 0 && kept[0].Base < from {
		if err := s.Remove(kept[0].Base); err != nil {
			return false, err
		}
		kept = kept[1:]
	}
	for len(kept) > 0 && kept[len(kept)-1].Base >= to {
		if err := s.Remove(kept[len(kept)-1].Base); err != nil {
			return false, err
		}
		kept = kept[:len(kept)-1]
	}
	return len(kept) < len(files), nil
}

// eraseTail zeroes the file that holds end from there on, and reports whether
// anything was there. It writes even over zeros: an earlier recovery may have
// put them in the page cache and then failed to sync them.
func (w *worker) eraseTail(s *stream.Stream, end int64) (erased bool, err error) {
	if end == s.Base(end) {
		return false, nil
	}
	f, err := w.open(s, end, false)
	if err != nil {
		return false, err
	}
	err = f.EachData(end-s.Base(end), func(from, to int64) error {
		for pos := from; pos < to && !erased; pos += largestWindow {
			chunk := w.buffer(min(to-pos, largestWindow))
			if err := f.ReadAt(chunk, pos); err != nil {
				return err
			}
			erased = !disk.IsZero(chunk)
		}
		return f.Zero(from, to)
	})
	return erased, err
}

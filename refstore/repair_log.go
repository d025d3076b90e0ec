package refstore

import "example.com/commitlab/internal/iohook"

// trimLog removes the files that hold no live record. The queues may need their space.
func (r *repair) trimLog() (err error) {
	p := r.plan
	r.trimmed, err = removeOutside(r.store.log.Stream, p.logFiles, p.logStart, p.logEnd)
	return err
}

// repairLog erases what lies past the end, so that it cannot come back behind
// new records, and makes what is kept durable.
func (r *repair) repairLog() error {
	p, log := r.plan, r.store.log
	if p.clean && !r.trimmed {
		return nil
	}
	if _, err := r.worker.eraseTail(log.Stream, p.logEnd); err != nil {
		return err
	}
	log.disk.Reach(iohook.RecoverLogZeroed)
	if err := r.rewriteLog(); err != nil {
		return err
	}
	log.disk.Reach(iohook.RecoverLogRewritten)
	for base := log.Base(p.syncFrom); base < p.logEnd; base += log.FileSize {
		if err := log.Sync(base); err != nil {
			return err
		}
	}
	if err := log.disk.SyncDir(log.Dir); err != nil {
		return err
	}
	log.disk.Reach(iohook.RecoverLogSynced)
	return nil
}

// rewriteLog writes the log's tail over itself. A failed sync leaves pages
// readable but clean, and no later sync would write them otherwise.
func (r *repair) rewriteLog() error {
	log, end := r.store.log, r.plan.logEnd
	for pos := r.plan.rewriteFrom; pos < end; {
		size := min(end-pos, log.Limit(pos)-pos, largestWindow)
		raw, err := r.scanner.bytes(pos, size)
		if err != nil {
			return err
		}
		if err := log.Put(raw, pos); err != nil {
			return err
		}
		pos += size
	}
	return nil
}

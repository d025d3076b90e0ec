package refstore

import (
	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/disk"
)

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
	log := r.store.log
	for pos := r.plan.rewriteFrom; pos < r.plan.logEnd; pos = log.Limit(pos) {
		if err := r.rewriteFile(pos, min(r.plan.logEnd, log.Limit(pos))); err != nil {
			return err
		}
	}
	return nil
}

// rewriteFile rewrites [pos, end) of one file. Holes are left alone, since filling one
// takes space, unless the page cache has bytes there that the disk lacks.
func (r *repair) rewriteFile(pos, end int64) error {
	data, err := r.scanner.dataRanges(pos)
	if err != nil {
		return err
	}
	for _, next := range append(data, byteRange{end, end}) {
		from, to := min(next.from, end), min(next.to, end)
		if err := r.rewrite(pos, from, true); err != nil {
			return err
		}
		if err := r.rewrite(from, to, false); err != nil {
			return err
		}
		pos = to
	}
	return nil
}

func (r *repair) rewrite(pos, end int64, skipZeros bool) error {
	for pos < end {
		raw, err := r.scanner.bytes(pos, min(end-pos, largestWindow))
		if err != nil {
			return err
		}
		if !skipZeros || !disk.IsZero(raw) {
			if err := r.store.log.Put(raw, pos); err != nil {
				return err
			}
		}
		pos += int64(len(raw))
	}
	return nil
}

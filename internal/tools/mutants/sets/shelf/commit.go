package main

// commit returns once the records below end are on the disk. Whoever gets the
// lock first syncs for all who have written by then, and they find their work done.
func (q *queue) commit(end int64) error {
	q.flushing.Lock()
	defer q.flushing.Unlock()
	if q.synced >= end {
		return nil
	}
	if err := q.flush(); err != nil {
		return err
	}
	// A checkpoint after each roll keeps recovery short.
	q.mu.Lock()
	rolled := q.active().base > q.saved.point
	q.mu.Unlock()
	if !rolled {
		return nil
	}
	return q.save(checkpoint{low: q.saved.low, point: q.synced})
}

func (q *queue) sync() error {
	_, end, err := q.bounds()
	if err != nil {
		return err
	}
	return q.commit(end)
}

// flush syncs every record that has been written, while appends go on. The caller
// holds flushing.
func (q *queue) flush() error {
	q.mu.Lock()
	target, dirty, failure := q.active().end(), q.since(q.synced), q.failure
	q.mu.Unlock()
	if failure != nil || target == q.synced {
		return failure
	}
	for _, s := range dirty {
		if err := s.log.Sync(); err != nil {
			// Linux now takes the pages for clean, so a second sync would prove nothing.
			return q.fail(err)
		}
	}
	q.synced = target
	return nil
}

// save syncs the indexes and writes a checkpoint, whose point is at most synced.
// The caller holds flushing.
func (q *queue) save(next checkpoint) error {
	if next == q.saved {
		return nil
	}
	q.mu.Lock()
	indexed := q.since(q.saved.point)
	q.mu.Unlock()
	for _, s := range indexed {
		if err := s.index.Sync(); err != nil {
			return q.fail(err)
		}
	}
	if err := next.write(q.dir); err != nil {
		return q.fail(err)
	}
	q.saved = next
	return nil
}

// settle moves the recovery point past all that has been written, and records
// the lowest offset. The caller holds flushing.
func (q *queue) settle(low int64) error {
	if err := q.flush(); err != nil {
		return err
	}
	return q.save(checkpoint{low: low, point: q.synced})
}

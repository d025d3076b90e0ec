package main

// Expire and Truncate both move a queue's bounds, make that durable with a
// checkpoint, and only then remove the files that have fallen outside.

func (e *engine) Expire(before []int64) error {
	e.mu.Lock()
	for i := range e.queues {
		q := &e.queues[i]
		q.low = max(q.low, min(before[i], q.end))
	}
	e.mu.Unlock()
	if err := e.checkpoint(); err != nil {
		return err
	}
	return e.removeExpired()
}

func (e *engine) removeExpired() error {
	e.checkpointing.Lock()
	defer e.checkpointing.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	oldest := e.lastFile
	for queue, q := range e.queues {
		if q.low == q.end {
			continue
		}
		p, err := e.lookUp(queue, q.low)
		if err != nil {
			return err
		}
		oldest = min(oldest, int64(p.file))
	}
	return e.files.removeIf(func(name string) bool {
		if number, ok := parseEntryName(name); ok {
			return number < oldest
		}
		queue, base, ok := parseIndexName(name)
		return ok && base+e.indexEntries <= e.queues[queue].low
	})
}

// Truncate takes no lock, because no other call overlaps with it.
func (e *engine) Truncate(queue int, end int64) error {
	e.queues[queue].end = end
	if err := e.checkpoint(); err != nil {
		return err
	}
	return e.removeUnreached()
}

// removeUnreached removes the files that lie wholly beyond the ends of the store.
func (e *engine) removeUnreached() error {
	return e.files.removeIf(func(name string) bool {
		if number, ok := parseEntryName(name); ok {
			return number > e.lastFile
		}
		queue, base, ok := parseIndexName(name)
		return ok && base >= e.queues[queue].end
	})
}

package disk

import "example.com/commitlab/internal/iohook/feed"

func (r feeder) BeginSync(id feed.FileID, scope feed.Scope) (finish func(succeeded bool)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.announcers == 0 && r.fileWith(id) == nil {
		r.snapshotAllNames()
	}
	n := r.byID[id]
	if n == nil || r.err != nil {
		return func(bool) {}
	}
	dataOnly := scope.DataOnly && n.data != nil
	if n.data != nil {
		r.snapshotData(n, n.cache.foreign)
		n.cache.syncedPartlyRead = n.cache.partlyRead
	}
	through := n.lastEntry
	if dataOnly {
		through = n.lastDataEntry
	}
	entry := r.tick()
	pages := pagesOf(scope.Offset, scope.Length)
	if pages == allPages {
		n.cache.dirtied = false
	}
	return func(succeeded bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if succeeded && !scope.WritebackOnly {
			r.committed.raise(through)
		}
		switch {
		case !r.follows(n):
		case !succeeded && n.data != nil:
			r.failSync(n, pages, entry)
		case succeeded && !scope.WritebackOnly:
			r.syncData(n, pages, entry)
			r.commitFor(n, entry.after, dataOnly)
		}
	}
}

func (r feeder) SyncAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	files := r.snapshotUnsynced()
	if r.err != nil {
		return
	}
	r.unsynced = nodeSet{}
	for _, n := range files {
		n.cache.dirtied = false
		r.syncData(n, allPages, r.tick())
	}
	r.commitAll()
}

func (r feeder) FailSyncAll() (failed []feed.FileID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range r.snapshotUnsynced() {
		if r.failSync(n, allPages, r.tick()) || n.cache.dirtied {
			failed = append(failed, n.fileID)
		}
		n.cache.dirtied = false
	}
	return failed
}

// failSync reports whether it left any page clean.
func (r *Recorder) failSync(n *node, pages pageRange, entry stamp) bool {
	failed := r.editData(n).failSync(pages, entry)
	if n.cache.bypassing > 0 {
		n.data.bypassCache()
	}
	return failed
}

func (r feeder) BypassCache(id feed.FileID) (finish func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.fileWith(id)
	if n == nil {
		return func() {}
	}
	if len(n.data.dirty) > 0 {
		r.editData(n).bypassCache()
	}
	n.cache.bypassing++
	return r.ending(func() { n.cache.bypassing-- })
}

// snapshotUnsynced returns the files that a sync of the whole file system has to write.
func (r *Recorder) snapshotUnsynced() []*node {
	if r.announcers == 0 {
		r.snapshotAllNames()
	}
	r.snapshotStale()
	return r.unsynced.sorted()
}

// syncData makes durable, in both models, what a file held at a sync's entry.
func (r *Recorder) syncData(n *node, pages pageRange, entry stamp) {
	if n.data == nil || n.data.allDurable() {
		return
	}
	r.committed.merge(r.editData(n).sync(pages, entry, n.cache.mappedUntil()))
	if n.data.allDurable() && !n.cache.dirtied {
		delete(r.unsynced, n.id)
	}
}

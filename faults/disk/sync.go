package disk

import (
	"maps"
	"slices"

	"example.com/commitlab/internal/iohook/feed"
)

func (r feeder) BeginSync(id feed.FileID, scope feed.Scope) (finish func(succeeded bool)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.byID[id]; r.err == nil && (n == nil || n.data == nil) {
		r.snapshotAllNames(false)
	}
	n := r.byID[id]
	if n == nil || r.err != nil {
		return func(bool) {}
	}
	if n.data != nil {
		r.snapshotData(n)
	}
	through := n.lastEntry
	if scope.DataOnly && n.data != nil {
		through = n.lastDataEntry
	}
	entry, pages := r.tick(), pagesOf(scope.Offset, scope.Length)
	return func(succeeded bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if succeeded && scope.WritebackOnly {
			return
		}
		if succeeded {
			r.committed = max(r.committed, through)
			r.promote(n, pages, entry)
		} else if n.data != nil {
			n.data = new(n.data.syncFailed(pages, entry))
		}
	}
}

func (r feeder) SyncAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return
	}
	r.snapshotAllNames(false)
	r.snapshotAllData()
	r.committed = r.now.after
	for _, n := range r.nodes {
		r.promote(n, pagesOf(0, 0), r.tick())
	}
}

// promote makes durable, in both models, what a node held at a sync's entry.
func (r *Recorder) promote(n *node, pages pageRange, entry stamp) {
	if n.data != nil {
		synced, reached := n.data.synced(pages, entry, n.mapped)
		n.data, r.committed = &synced, max(r.committed, reached)
	}
	committed := make([]bool, len(r.log))
	for i, e := range r.log {
		committed[i] = e.seq <= entry.after && (e.resized == n.id || e.changesDir(n.id))
	}
	if !slices.Contains(committed, true) {
		return
	}
	r.log.addNeeded(committed)
	var pending log
	r.durable = maps.Clone(r.durable)
	for i, e := range r.log {
		if committed[i] {
			r.durable.apply(e)
		} else {
			pending = append(pending, e)
		}
	}
	r.log = pending
	r.forgetRemoved()
}

// forgetRemoved lets go of the nodes that no crash can bring back.
func (r *Recorder) forgetRemoved() {
	wanted := map[nodeID]bool{rootNode: true}
	for slot, id := range r.durable {
		wanted[slot.dir], wanted[id] = true, true
	}
	for _, e := range r.log {
		wanted[e.resized] = true
		for _, b := range e.bindings {
			wanted[b.dir], wanted[b.to] = true, true
		}
	}
	for id, n := range r.nodes {
		if !wanted[id] {
			r.forget(n)
		}
	}
}

func (r *Recorder) forget(n *node) {
	n.handle.Close()
	if n.data != nil {
		r.pages -= len(n.data.live.pages)
	}
	delete(r.nodes, n.id)
	delete(r.byID, n.fileID)
}

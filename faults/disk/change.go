package disk

import "example.com/commitlab/internal/iohook/feed"

// This file records the calls that change a file other than by writing to it.

// snapshotChange logs the effect of a call on a file's length, blocks or mode.
func (r *Recorder) snapshotChange(n *node, change feed.Change, succeeded bool) {
	info, err := n.handle.Stat()
	if err != nil {
		r.fail(err)
		return
	}
	r.logChmod(n, info.Mode().Perm())
	if n.data == nil || change.Kind == feed.Chmod {
		return
	}
	size := info.Size()
	if succeeded && change.Kind != feed.Truncate && change.Length > 0 {
		r.noteFallocate(n, change)
	}
	// A truncation to the length that the file has reached by writing changes nothing
	// that can be seen, but it does save that length.
	savesLength := succeeded && change.Kind == feed.Truncate && len(n.data.growths) > 0
	if size < n.data.live.size {
		n.cache.reserved = n.cache.reserved.without(pageRange{pagesIn(size), allPages.end})
		n.rereadPageAt(size)
	}
	if size != n.data.live.size || savesLength {
		r.logResize(n, size)
	}
	n.cache.modified = info.ModTime()
	r.markDirtied(n)
	r.snapshotEdges(n)
}

// snapshotEdges reads the pages that a call has zeroed in part. One that a failed sync
// left clean stays so, since XFS skips the zeroing if its block was never written.
func (r *Recorder) snapshotEdges(n *node) {
	var clean []dirtyPage
	for _, edge := range n.cache.written {
		for _, p := range n.data.dirtyIn(edge) {
			if p.cleanAfterFailedSync() {
				clean = append(clean, p)
			}
		}
	}
	r.snapshotData(n, false)
	for _, p := range clean {
		r.editData(n).failSync(pageRange{p.index, p.index + 1}, r.now)
	}
}

func (r *Recorder) noteFallocate(n *node, change feed.Change) {
	end := change.Offset + change.Length
	inside := pageRange{pagesIn(change.Offset), end / PageSize}
	if change.Kind == feed.PunchHole {
		n.cache.reserved = n.cache.reserved.without(inside)
	} else {
		n.cache.reserved = n.cache.reserved.add(pagesOf(change.Offset, change.Length)).merged()
		r.editData(n).addAllocation(end)
	}
	if change.Kind == feed.Allocate {
		// The new blocks are in the journal, so a sync of the file commits all before them.
		n.lastEntry, n.lastDataEntry = r.now.after, r.now.after
		return
	}
	// Only whole pages lose their blocks. The kernel zeroes the rest in the page cache,
	// like any write, so those zeros can be lost while the hole survives.
	n.rereadPageAt(change.Offset)
	n.rereadPageAt(end)
	inside.end = min(inside.end, pagesIn(n.data.live.size))
	if inside.first < inside.end {
		r.logHole(n, inside, change.Kind == feed.ZeroRange)
	}
}

// rereadPageAt has the next snapshot read a page that was zeroed up to, or from, an offset.
func (n *node) rereadPageAt(offset int64) {
	if offset%PageSize != 0 && !n.data.live.page(offset/PageSize).blank() {
		n.cache.written = n.cache.written.add(pagesOf(offset, 1))
	}
}

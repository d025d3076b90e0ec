package disk

// This file says what a sync does to the versions of a file, whether it succeeds or fails.

// commitResize makes the oldest resize durable. The blocks that it cut off are
// gone for good, and with them whatever had been written there before.
func (f *fileVersions) commitResize() {
	to := f.resizes[0]
	f.resizes = f.resizes[1:]
	f.durable = f.durable.endingAt(to.size)
	for len(f.growths) > 0 && f.growths[0].after < to.seq {
		f.growths = f.growths[1:]
	}
	for i := range f.dirty {
		p := &f.dirty[i]
		start := p.index * PageSize
		switch {
		case to.size <= start:
			p.versions, p.cuts = since(p.versions, to.seq), nil
		case to.size < start+PageSize || len(p.cuts) > 0:
			p.cuts = append(p.cuts, to)
		}
	}
	f.dropClean(allPages)
}

// commitHole makes the oldest hole durable.
func (f *fileVersions) commitHole() {
	h := f.holes[0]
	f.holes = f.holes[1:]
	f.durable.punch(h.pageRange)
	dirty := f.dirtyIn(h.pageRange)
	for i := range dirty {
		dirty[i].versions = since(dirty[i].versions, h.seq)
	}
	f.dropClean(h.pageRange)
}

// sync makes durable what a range held at a sync's entry. It returns how far the
// log must have been committed, for the new blocks and the length to be saved.
// mappedUntil is the last tick at which the file could be rewritten unseen.
func (f *fileVersions) sync(pages pageRange, entry stamp, mappedUntil int64) (reached marks) {
	for len(f.resizes) > 0 && f.resizes[0].seq <= entry.after {
		f.commitResize()
	}
	for len(f.holes) > 0 && f.holes[0].seq <= entry.after {
		f.commitHole()
	}
	if pages == allPages {
		f.synced = max(f.synced, entry.tick)
	}
	var saved []placedPage
	dirty := f.dirtyIn(pages)
	for i := range dirty {
		p := &dirty[i]
		if p.cleanAfterFailedSync() {
			if mappedUntil > p.failed {
				p.failureDoubt = rewrittenUnseen
			}
			continue
		}
		n := 0
		for n < len(p.versions) && p.versions[n].tick <= entry.tick {
			n++
		}
		if n == 0 {
			continue
		}
		for _, rule := range []zeroRule{zerosWritten, zerosOnlyRead} {
			if !rule.hasBlock(f.durable.page(p.index)) {
				reached[rule] = max(reached[rule], rule.firstBlock(p.versions[:n]))
			}
		}
		saved = append(saved, placedPage{p.index, p.versions[n-1].page})
		p.versions, p.cuts, p.failureDoubt = p.versions[n:], nil, noDoubt
	}
	f.dropClean(pages)
	needed := f.lengthNeeded(pages, saved, entry)
	f.durable.put(saved)
	reached.raise(f.saveLength(needed, entry))
	return reached
}

// lengthNeeded returns how much of the length a sync must save. For the whole
// file that is all of it; for a range, enough to read what was written there.
func (f *fileVersions) lengthNeeded(pages pageRange, saved []placedPage, entry stamp) (needed int64) {
	if len(saved) > 0 && len(f.growths) > 0 && !f.isSkippedTail(saved[len(saved)-1].index) {
		last := saved[len(saved)-1]
		_, end := last.differingBytes(nil)
		needed = last.index*PageSize + max(1, end)
	}
	for _, grown := range f.growths {
		if grown.tick <= entry.tick && pages.has(pagesIn(grown.size)-1) && f.failedEndOf(grown) == nil {
			needed = max(needed, grown.size)
		}
	}
	return needed
}

// isSkippedTail reports whether the durable file ends inside a page, and has since been
// extended by a write beyond that page. ext4 takes a later write into the tail of the
// page for an overwrite, so syncing that page alone does not save the length that it needs.
func (f *fileVersions) isSkippedTail(index int64) bool {
	return f.growths[0].skipsTail && index == f.durable.size/PageSize && f.durable.page(index) != nil
}

// failedEndOf returns the last page of a length, if a failed sync has left it clean.
// XFS saves a length when the write of that page completes, so the length then stays
// at risk as long as the page does.
func (f *fileVersions) failedEndOf(grown growth) *dirtyPage {
	i, found := searchDirty(f.dirty, pagesIn(grown.size)-1)
	if !found || !f.dirty[i].cleanAfterFailedSync() {
		return nil
	}
	return &f.dirty[i]
}

// saveLength makes the durable length at least needed, and returns the last entry
// before the write that reached it.
func (f *fileVersions) saveLength(needed int64, entry stamp) (reached seq) {
	for len(f.growths) > 0 && f.growths[0].tick <= entry.tick && f.durable.size < needed {
		grown := f.growths[0]
		f.durable.size = min(grown.size, pagesIn(needed)*PageSize)
		reached = grown.after
		if f.durable.size == grown.size {
			f.growths = f.growths[1:]
		}
	}
	return reached
}

// failSync leaves clean the pages of a range that were dirty at a sync's entry, and
// reports whether there were any.
func (f *fileVersions) failSync(pages pageRange, entry stamp) (failed bool) {
	dirty := f.dirtyIn(pages)
	for i := range dirty {
		p := &dirty[i]
		if p.written <= entry.tick && !p.cleanAfterFailedSync() {
			p.failed = entry.tick
			failed = true
		}
	}
	return failed
}

// bypassCache notes that the store has looked for what the disk holds of the file.
func (f *fileVersions) bypassCache() {
	for i := range f.dirty {
		if p := &f.dirty[i]; p.cleanAfterFailedSync() {
			p.failureDoubt = readFromDisk
		}
	}
}

// redirty notes a write call on a range. The kernel does not compare bytes, so it
// will write these pages again even if the call changed nothing.
func (f *fileVersions) redirty(pages pageRange, tick int64) {
	dirty := f.dirtyIn(pages)
	for i := range dirty {
		p := &dirty[i]
		if p.cleanAfterFailedSync() {
			p.written = tick
		}
		p.doubt = noDoubt
	}
}

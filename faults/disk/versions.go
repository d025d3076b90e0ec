package disk

import (
	"cmp"
	"slices"
)

// A stamp says when the recorder saw something.
type stamp struct {
	tick  int64 // of the recorder's clock
	after seq   // the last entry of the log by then
}

// fileVersions is a file's durable bytes, and all that it has held since. The
// recorder changes it in place, but first clones one that a moment shares.
type fileVersions struct {
	durable content     // its last page may hold bytes past its size, while that page is dirty
	dirty   []dirtyPage // sorted by page
	growths []growth    // lengths reached by writing, oldest first
	resizes []resize    // lengths set by a call, oldest first
	holes   []hole      // oldest first
	live    content

	// For a file that came from outside the folder, the tick at which it was first
	// read. Nobody saw whether the bytes that it had then were synced.
	arrived int64

	synced   int64 // the tick at the entry of the last sync of all its pages that succeeded
	replaced seq   // the last entry by which the file took the name of another
}

// A dirtyPage has been written since it was last made durable.
type dirtyPage struct {
	index    int64
	versions []version // oldest first
	cuts     []resize  // durable ones, since the first that ended the file inside this page
	written  int64     // the tick of the last write, even of the same bytes
	failed   int64     // the tick at the entry of the last sync that failed to write it
	doubt    doubt
}

// cleanAfterFailedSync reports whether the kernel has given up on writing the page.
// Its bytes are not on the disk, and yet later syncs pass it by.
func (p *dirtyPage) cleanAfterFailedSync() bool { return p.failed >= p.written }

// A doubt says why something that counts as unsynced may be durable after all.
type doubt uint8

const (
	noDoubt doubt = iota
	rewrittenUnseen
	writtenUnseen
	syncedOutside
)

type version struct {
	*page
	stamp
}

type growth struct {
	size int64
	stamp
}

type resize struct {
	size int64
	seq  seq
}

// A hole is whole pages that fallocate punched out or zeroed.
type hole struct {
	pageRange
	seq         seq
	keepsBlocks bool // it was zeroed, so later writes go to the same blocks
}

// zeroRule says how unsureZeros are read.
type zeroRule uint8

const (
	zerosWritten zeroRule = iota // allows more states, so the model uses it
	zerosOnlyRead
)

// hasBlock reports whether saving a page takes a block on the disk.
func (rule zeroRule) hasBlock(p *page) bool {
	return p != nil && (p != unsureZeros || rule == zerosWritten)
}

// firstBlock returns the last entry before the write that gave a page its block.
func (rule zeroRule) firstBlock(versions []version) seq {
	for _, v := range versions {
		if rule.hasBlock(v.page) {
			return v.after
		}
	}
	return 0
}

// marks say how much of the log Linux holds durable, under each zeroRule.
type marks [2]seq

func (m *marks) raise(to seq) { m.merge(marks{to, to}) }

func (m *marks) merge(other marks) {
	for rule := range m {
		m[rule] = max(m[rule], other[rule])
	}
}

// clone copies the lists that are changed in place. The others only grow at their
// end or shrink at their start, which a moment's own slice of them does not notice.
func (f *fileVersions) clone() *fileVersions {
	clone := *f
	clone.durable.pages = slices.Clone(f.durable.pages)
	clone.live.pages = slices.Clone(f.live.pages)
	clone.dirty = slices.Clone(f.dirty)
	return &clone
}

func (f *fileVersions) allDurable() bool {
	return len(f.dirty)+len(f.growths)+len(f.resizes)+len(f.holes) == 0
}

func searchDirty(dirty []dirtyPage, index int64) (int, bool) {
	return slices.BinarySearchFunc(dirty, index, func(p dirtyPage, index int64) int { return cmp.Compare(p.index, index) })
}

// dirtyIn returns the dirty pages of a range, and not copies of them.
func (f *fileVersions) dirtyIn(pages pageRange) []dirtyPage {
	first, _ := searchDirty(f.dirty, pages.first)
	end, _ := searchDirty(f.dirty, pages.end)
	return f.dirty[first:end]
}

// dropClean removes the pages of a range that have no version left.
func (f *fileVersions) dropClean(pages pageRange) {
	first, _ := searchDirty(f.dirty, pages.first)
	within := f.dirtyIn(pages)
	left := slices.DeleteFunc(within, func(p dirtyPage) bool { return len(p.versions) == 0 })
	f.dirty = slices.Delete(f.dirty, first+len(left), first+len(within))
}

// addSnapshot adds the length and the changed pages, in order, that a snapshot found.
func (f *fileVersions) addSnapshot(size int64, changes []placedPage, now stamp) {
	if size > f.live.size {
		f.growths = append(f.growths, growth{size, now})
	}
	f.live.size = size
	f.live.put(changes)
	known, sorted := len(f.dirty), true
	for _, change := range changes {
		i, found := searchDirty(f.dirty[:known], change.index)
		if !found {
			sorted = sorted && i == known
			i = len(f.dirty)
			f.dirty = append(f.dirty, dirtyPage{index: change.index})
		}
		p := &f.dirty[i]
		p.versions = append(p.versions, version{change.page, now})
		p.written, p.doubt = now.tick, noDoubt
	}
	if !sorted {
		slices.SortFunc(f.dirty, func(a, b dirtyPage) int { return cmp.Compare(a.index, b.index) })
	}
}

// addResize adds a call that set the length. The page in which the file now ends
// keeps its block, so the next snapshot finds its zeroed tail as one more version.
func (f *fileVersions) addResize(to resize) {
	f.resizes = append(f.resizes, to)
	f.live = f.live.endingAt(to.size)
}

func (f *fileVersions) addHole(h hole) {
	f.holes = append(f.holes, h)
	f.live.punch(h.pageRange)
}

// since returns the versions that were written after an entry.
func since(versions []version, s seq) []version {
	for len(versions) > 0 && versions[0].after < s {
		versions = versions[1:]
	}
	return versions
}

// before returns the versions that were written before an entry.
func before(versions []version, s seq) []version {
	return versions[:len(versions)-len(since(versions, s))]
}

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
				p.doubt = rewrittenUnseen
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
		p.versions, p.cuts = p.versions[n:], nil
	}
	f.dropClean(pages)
	f.durable.put(saved)
	reached.raise(f.saveLength(f.lengthNeeded(pages, saved, entry), entry))
	return reached
}

// lengthNeeded returns how much of the length a sync must save. For the whole
// file that is all of it; for a range, enough to read what was written there.
func (f *fileVersions) lengthNeeded(pages pageRange, saved []placedPage, entry stamp) (needed int64) {
	if len(saved) > 0 && len(f.growths) > 0 {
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

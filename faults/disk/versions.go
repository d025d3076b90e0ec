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

	// Why the loss that a failed sync caused may not be real. Unlike doubt, this outlasts
	// a later write, which leaves the older bytes as much in doubt. It ends when the page is saved.
	failureDoubt doubt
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
	readFromDisk
)

type version struct {
	*page
	stamp
}

type growth struct {
	size int64
	stamp
	skipsTail bool // the write began beyond the partial page in which the file had ended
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
func (f *fileVersions) addSnapshot(size int64, changes []placedPage, now stamp, skipsTail bool) {
	if size > f.live.size {
		f.growths = append(f.growths, growth{size, now, skipsTail})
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

// addAllocation notes that fallocate ended at size. If that lies within bytes that were
// appended and not yet saved, ext4 saves it as the length, so a cut can end the file there.
func (f *fileVersions) addAllocation(size int64) {
	shortest, since := f.durable.size, seq(0)
	if len(f.resizes) > 0 {
		last := f.resizes[len(f.resizes)-1]
		shortest, since = last.size, last.seq
	}
	i := slices.IndexFunc(f.growths, func(g growth) bool { return g.after >= since && g.size >= size })
	if size <= shortest || i < 0 || f.growths[i].size == size {
		return
	}
	partial := f.growths[i]
	partial.size = size
	f.growths = slices.Insert(slices.Clip(f.growths), i, partial) // a copy, as moments share the list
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

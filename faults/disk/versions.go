package disk

import (
	"cmp"
	"math"
	"slices"
)

// A stamp says when the recorder saw something.
type stamp struct {
	tick  int64 // of the recorder's clock
	after seq   // the last entry of the log by then
}

// history is a file's durable bytes, and all that it has held since. Moments
// share it, so its methods return changed copies.
type fileVersions struct {
	durable content     // its last page may hold bytes past its size, while that page is at risk
	dirty   []dirtyPage // sorted by page
	growths []growth    // lengths reached by writing, oldest first
	resizes []resize    // lengths set by a call, oldest first
	live    content
}

// A risk is a page that has been written since it was last synced.
type dirtyPage struct {
	index    int64
	versions []version // oldest first
	cuts     []resize  // durable ones, since the first that ended the file inside this page
	written  int64     // the tick of the last write, even of the same bytes

	// A failed sync leaves the page clean, so later syncs pass it by.
	failed  int64 // the tick at that sync's entry
	doubted bool  // one passed it by, yet a mapping may have rewritten it unseen
}

func (r dirtyPage) cleanAfterFailedSync() bool { return r.failed >= r.written }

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

func (h fileVersions) allDurable() bool { return len(h.dirty)+len(h.growths)+len(h.resizes) == 0 }

// seen adds what a look at the file found.
func (h fileVersions) seen(live content, now stamp) fileVersions {
	if live.size > h.live.size {
		h.growths = append(slices.Clip(h.growths), growth{live.size, now})
	}
	changes := h.live.changesTo(live)
	if len(changes) == 0 {
		h.live.size = live.size
		return h
	}
	h.live = live
	known := h.dirty
	h.dirty = slices.Clone(known)
	for _, change := range changes {
		i, found := slices.BinarySearchFunc(known, change.index, func(r dirtyPage, index int64) int {
			return cmp.Compare(r.index, index)
		})
		if !found {
			i, h.dirty = len(h.dirty), append(h.dirty, dirtyPage{index: change.index})
		}
		r := &h.dirty[i]
		r.versions = append(slices.Clip(r.versions), version{change.page, now})
		r.written, r.doubted = now.tick, false
	}
	slices.SortFunc(h.dirty, func(a, b dirtyPage) int { return cmp.Compare(a.index, b.index) })
	return h
}

// resized adds a call that set the length. The page in which the file now ends
// keeps its block, so the next look finds its zeroed tail as one more version.
func (h fileVersions) resized(to resize) fileVersions {
	h.resizes = append(slices.Clip(h.resizes), to)
	h.live = h.live.endingAt(to.size)
	return h
}

// pageRange is the pages from first up to, but without, end.
type pageRange struct{ first, end int64 }

// pagesOf rounds a range of bytes out to pages. Length 0 is the whole file.
func pagesOf(offset, length int64) pageRange {
	if length == 0 {
		return pageRange{0, math.MaxInt64 / PageSize}
	}
	return pageRange{offset / PageSize, pagesIn(offset + length)}
}

// editDirty passes copies of the dirty in a range to edit, and drops those that
// it leaves with no version.
func (h fileVersions) editDirty(pages pageRange, edit func(*dirtyPage)) fileVersions {
	dirty := make([]dirtyPage, 0, len(h.dirty))
	for _, r := range h.dirty {
		if pages.first <= r.index && r.index < pages.end {
			edit(&r)
		}
		if len(r.versions) > 0 {
			dirty = append(dirty, r)
		}
	}
	h.dirty = dirty
	return h
}

// withResizeDurable makes the oldest resize durable, which ends the generation
// of the pages that it cut.
func (h fileVersions) withResizeDurable() fileVersions {
	to := h.resizes[0]
	h.resizes = h.resizes[1:]
	h.durable = h.durable.endingAt(to.size)
	for len(h.growths) > 0 && h.growths[0].after < to.seq {
		h.growths = h.growths[1:]
	}
	return h.editDirty(pagesOf(0, 0), func(r *dirtyPage) {
		switch start := r.index * PageSize; {
		case to.size <= start:
			for r.cuts = nil; len(r.versions) > 0 && r.versions[0].after < to.seq; {
				r.versions = r.versions[1:]
			}
		case to.size < start+PageSize || len(r.cuts) > 0:
			r.cuts = append(slices.Clip(r.cuts), to)
		}
	})
}

// synced makes durable what a range held at a sync's entry. It also returns the
// entry that the log must have reached, for the new blocks and length to be saved.
func (h fileVersions) synced(pages pageRange, entry stamp, mapped bool) (fileVersions, seq) {
	for len(h.resizes) > 0 && h.resizes[0].seq <= entry.after {
		h = h.withResizeDurable()
	}
	var reached seq
	var saved []placedPage
	h = h.editDirty(pages, func(r *dirtyPage) {
		if r.cleanAfterFailedSync() {
			r.doubted = r.doubted || mapped
			return
		}
		n := 0
		for n < len(r.versions) && r.versions[n].tick <= entry.tick {
			n++
		}
		if n == 0 {
			return
		}
		if h.durable.page(r.index).blank() {
			reached = max(reached, firstWrite(r.versions[:n]).after)
		}
		saved = append(saved, placedPage{r.index, r.versions[n-1].page})
		r.versions, r.cuts = r.versions[n:], nil
	})
	h.durable = h.durable.with(saved)
	needed := h.lengthNeeded(pages, saved, entry)
	for len(h.growths) > 0 && h.growths[0].tick <= entry.tick && h.durable.size < needed {
		grown := h.growths[0]
		h.durable.size, reached = min(grown.size, pagesIn(needed)*PageSize), max(reached, grown.after)
		if h.durable.size == grown.size {
			h.growths = h.growths[1:]
		}
	}
	return h, reached
}

// lengthNeeded returns how much of the length a sync must save. For the whole
// file that is all of it; for a range, enough to read what was written there.
func (h fileVersions) lengthNeeded(pages pageRange, saved []placedPage, entry stamp) (needed int64) {
	if len(saved) > 0 && len(h.growths) > 0 {
		last := saved[len(saved)-1]
		_, end := last.differingBytes(nil)
		needed = last.index*PageSize + max(1, end)
	}
	for _, grown := range h.growths {
		if last := pagesIn(grown.size) - 1; grown.tick <= entry.tick && pages.first <= last && last < pages.end {
			needed = max(needed, grown.size)
		}
	}
	return needed
}

// firstWrite returns the version for which a block was surely allocated. An
// earlier one of zeros may only have been read through a mapping.
func firstWrite(versions []version) version {
	for _, v := range versions {
		if !v.blank() {
			return v
		}
	}
	return versions[len(versions)-1]
}

// syncFailed leaves clean the pages of a range that were dirty at a sync's entry.
func (h fileVersions) syncFailed(pages pageRange, entry stamp) fileVersions {
	return h.editDirty(pages, func(r *dirtyPage) {
		if r.written <= entry.tick {
			r.failed = max(r.failed, entry.tick)
		}
	})
}

// rewritten makes the stranded pages of a range dirty again.
func (h fileVersions) rewritten(pages pageRange, tick int64) fileVersions {
	return h.editDirty(pages, func(r *dirtyPage) {
		if r.cleanAfterFailedSync() {
			r.written, r.doubted = tick, false
		}
	})
}

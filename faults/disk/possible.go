package disk

import (
	"math"
	"slices"
)

const wholeLog seq = math.MaxInt64

// possibleContents is what a file may hold once it is known which entries survived.
type possibleContents struct {
	*fileVersions
	saved, lost           []resize
	savedHoles, lostHoles []hole
	zeros                 zeroRule

	// Under Linux, saving a new block or length is an entry of the log too. It
	// cannot survive if the log ends before the write, at this entry.
	logEnd seq

	end int64 // the length that has been chosen
}

func (s *space) possible(id nodeID, c choice) possibleContents {
	f := s.files[id]
	kept := func(entry seq) bool {
		i, _ := s.log.position(entry)
		return c.kept[i]
	}
	resizes, holes := 0, 0
	for resizes < len(f.resizes) && kept(f.resizes[resizes].seq) {
		resizes++
	}
	for holes < len(f.holes) && kept(f.holes[holes].seq) {
		holes++
	}
	return possibleContents{
		fileVersions: f, zeros: s.zeros, logEnd: c.logEnd,
		saved: f.resizes[:resizes], lost: f.resizes[resizes:],
		savedHoles: f.holes[:holes], lostHoles: f.holes[holes:],
	}
}

// size returns the longest possible length up to limit, or else the shortest.
func (o *possibleContents) size(limit int64) int64 {
	size := o.durable.size
	from, to := seq(0), o.logEnd // a growth counts if it came between these entries
	if len(o.saved) > 0 {
		last := o.saved[len(o.saved)-1]
		size, from = last.size, last.seq
	}
	if len(o.lost) > 0 {
		to = min(to, o.lost[0].seq-1)
	}
	for _, grown := range o.growths {
		if grown.after < from || grown.after > to {
			continue
		}
		if grown.size > limit {
			return max(size, limit/PageSize*PageSize)
		}
		size = grown.size
	}
	return size
}

// page returns a page after the first upTo of its versions were written back.
func (o *possibleContents) page(p *dirtyPage, upTo int64) *page {
	versions := o.reachable(p, p.versions[:min(upTo, int64(len(p.versions)))])
	base := o.afterCuts(p, version{page: o.durable.page(p.index)})
	if slices.ContainsFunc(o.savedHoles, func(h hole) bool { return h.has(p.index) }) {
		base = nil
	}
	if len(versions) == 0 {
		return base
	}
	if !o.zeros.hasBlock(base) && o.zeros.firstBlock(versions) > o.logEnd {
		return base
	}
	return o.afterCuts(p, versions[len(versions)-1])
}

// reachable returns the versions that were written to the block which the page has
// after the crash. A truncation or a punched hole frees the page's block, and the next
// write takes another. If that entry survives, the file no longer leads to the old
// block; if it is lost, the file does not yet lead to the new one.
func (o *possibleContents) reachable(p *dirtyPage, versions []version) []version {
	start := p.index * PageSize
	for _, to := range o.saved {
		if to.size <= start {
			versions = since(versions, to.seq)
		}
	}
	for _, h := range o.savedHoles {
		if h.has(p.index) {
			versions = since(versions, h.seq)
		}
	}
	for _, to := range o.lost {
		if to.size <= start {
			versions = before(versions, to.seq)
		}
	}
	for _, h := range o.lostHoles {
		if h.has(p.index) && !h.keepsBlocks {
			versions = before(versions, h.seq)
		}
	}
	return versions
}

// afterCuts returns what the later resizes that survived leave of a version.
//
// XFS zeroes the tail of a cut page only in memory. The old bytes come back if
// a later page is saved first, unless another resize has flushed this one.
func (o *possibleContents) afterCuts(p *dirtyPage, v version) *page {
	start := p.index * PageSize
	cuts := slices.Concat(p.cuts, o.saved)
	for i, to := range cuts {
		flushed := slices.ContainsFunc(cuts[i+1:], func(later resize) bool { return later.size > to.size })
		tailReturns := to.size > start && o.end > start+PageSize && !flushed
		if v.after < to.seq && !tailReturns {
			v.page = v.cut(p.index, to.size)
		}
	}
	return v.page
}

func (o *possibleContents) picked(p *dirtyPage, chosen pick) *page {
	picked := o.page(p, chosen.upTo)
	if chosen.torn != 0 {
		return picked.torn(o.page(p, chosen.older), chosen.torn)
	}
	return picked
}

// content returns the file that picks choose: the first its length, the rest its pages.
func (o possibleContents) content(picks []pick) content {
	if o.allDurable() {
		return o.durable
	}
	losesData := slices.ContainsFunc(picks, func(p pick) bool { return p != newest })
	if o.logEnd == wholeLog && len(o.lost)+len(o.lostHoles) == 0 && !losesData {
		return o.live
	}
	o.end = o.size(picks[0].upTo)
	c := o.durable
	for _, to := range o.saved {
		c = c.resized(to.size)
	}
	if len(o.savedHoles) > 0 {
		c.pages = slices.Clone(c.pages)
	}
	for _, h := range o.savedHoles {
		c.punch(h.pageRange)
	}
	pages := make([]placedPage, len(o.dirty))
	for i := range o.dirty {
		pages[i] = placedPage{o.dirty[i].index, o.picked(&o.dirty[i], picks[1+i])}
	}
	return c.with(pages).resized(o.end)
}

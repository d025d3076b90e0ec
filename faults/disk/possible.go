package disk

import (
	"math"
	"slices"
)

const wholeLog seq = math.MaxInt64

// An outlook is what a file may hold once it is known which entries survived.
type possibleContents struct {
	*fileVersions
	saved, lost []resize

	// Under Linux, saving a new block or length is an entry of the log too. It
	// cannot survive if the log ends before the write, at this entry.
	logEnd seq

	end int64 // the length that has been chosen
}

func (s *space) possible(id nodeID, kept []bool) possibleContents {
	o := possibleContents{fileVersions: s.files[id], logEnd: wholeLog}
	n := 0
	for ; n < len(o.resizes); n++ {
		if i, _ := s.log.position(o.resizes[n].seq); !kept[i] {
			break
		}
	}
	o.saved, o.lost = o.resizes[:n], o.resizes[n:]
	if first := slices.Index(kept, false); s.model == Linux && first >= 0 {
		o.logEnd = s.log[first].seq - 1
	}
	return o
}

// size returns the longest possible length up to limit, or else the shortest.
func (o possibleContents) size(limit int64) int64 {
	size, from, to := o.durable.size, seq(0), o.logEnd
	if n := len(o.saved); n > 0 {
		size, from = o.saved[n-1].size, o.saved[n-1].seq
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
func (o possibleContents) page(r *dirtyPage, upTo int64) *page {
	start := r.index * PageSize
	generation := r.versions[:min(upTo, int64(len(r.versions)))]
	for _, to := range o.saved {
		for to.size <= start && len(generation) > 0 && generation[0].after < to.seq {
			generation = generation[1:]
		}
	}
	for _, to := range o.lost {
		for to.size <= start && len(generation) > 0 && generation[len(generation)-1].after >= to.seq {
			generation = generation[:len(generation)-1]
		}
	}
	base := o.afterCuts(r, version{page: o.durable.page(r.index)})
	if len(generation) == 0 || base.blank() && firstWrite(generation).after > o.logEnd {
		return base
	}
	return o.afterCuts(r, generation[len(generation)-1])
}

// afterCuts returns what the later resizes that survived leave of a version.
//
// XFS zeroes the tail of a cut page only in memory. The old bytes come back if
// a later page is saved first, unless another resize has flushed this one.
func (o possibleContents) afterCuts(r *dirtyPage, v version) *page {
	cuts := slices.Concat(r.cuts, o.saved)
	for i, to := range cuts {
		tailReturns := to.size > r.index*PageSize && o.end > (r.index+1)*PageSize &&
			!slices.ContainsFunc(cuts[i+1:], func(later resize) bool { return later.size > to.size })
		if v.after < to.seq && !tailReturns {
			v.page = v.cut(r.index, to.size)
		}
	}
	return v.page
}

func (o possibleContents) picked(r *dirtyPage, p pick) *page {
	picked := o.page(r, p.upTo)
	if p.torn != 0 {
		return picked.torn(o.page(r, p.older), p.torn)
	}
	return picked
}

// content returns the file that picks choose: the first its length, the rest its pages.
func (o possibleContents) content(picks []pick) content {
	if o.allDurable() {
		return o.durable
	}
	picks = picks[:1+len(o.dirty)]
	if o.logEnd == wholeLog && len(o.lost) == 0 && !slices.ContainsFunc(picks, func(p pick) bool { return p != newest }) {
		return o.live
	}
	o.end = o.size(picks[0].upTo)
	c := o.durable
	for _, to := range o.saved {
		c = c.resized(to.size)
	}
	pages := make([]placedPage, len(o.dirty))
	for i := range o.dirty {
		pages[i] = placedPage{o.dirty[i].index, o.picked(&o.dirty[i], picks[1+i])}
	}
	return c.with(pages).resized(o.end)
}

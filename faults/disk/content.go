package disk

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"example.com/commitlab/internal/keyed"
)

// A page is immutable, and shared by every snapshot and state that holds it.
// A nil page is a hole, or a block that fallocate reserved and nothing has written.
type page struct {
	bytes *[PageSize]byte
	hash  uint64
}

// Zeros that were written read like a hole, but they have a block on the disk, and
// that changes what a later sync commits. So there are two pages of zeros.
var (
	// zeroPage was written.
	zeroPage = &page{bytes: new([PageSize]byte)}

	// unsureZeros turned up without a write call. It may have been stored through a
	// mapping, or only read through one, which on tmpfs looks the same.
	unsureZeros = &page{bytes: zeroPage.bytes}
)

// copyPage returns a page with a copy of bytes, or zeros if that is all they are.
func copyPage(bytes *[PageSize]byte, zeros *page) *page {
	if *bytes == *zeroPage.bytes {
		return zeros
	}
	return newPage(new(*bytes))
}

// newPage takes bytes over.
func newPage(bytes *[PageSize]byte) *page {
	if *bytes == *zeroPage.bytes {
		return zeroPage
	}
	return &page{bytes, keyed.Sum(0, bytes[:])}
}

func (p *page) blank() bool { return p == nil || p == zeroPage || p == unsureZeros }

func (p *page) data() *[PageSize]byte {
	if p == nil {
		return zeroPage.bytes
	}
	return p.bytes
}

func (p *page) equal(q *page) bool { return p == q || *p.data() == *q.data() }

func (p *page) sector(i int) *[sectorSize]byte {
	return (*[sectorSize]byte)(p.data()[i*sectorSize:])
}

// cut returns what is left of the page at index when its file ends at size.
func (p *page) cut(index, size int64) *page {
	keep := size - index*PageSize
	switch {
	case keep <= 0:
		return nil
	case keep >= PageSize || slices.Equal(p.data()[keep:], zeroPage.bytes[keep:]):
		return p
	}
	bytes := *p.bytes
	clear(bytes[keep:])
	return newPage(&bytes)
}

// sectorSet has one bit for each sector of a page.
type sectorSet uint8

const sectorsPerPage = PageSize / sectorSize

// differing returns the sectors in which two pages differ.
func (p *page) differing(q *page) (sectors sectorSet) {
	for i := range sectorsPerPage {
		if *p.sector(i) != *q.sector(i) {
			sectors |= 1 << i
		}
	}
	return sectors
}

// torn returns p with the given sectors taken from older.
func (p *page) torn(older *page, sectors sectorSet) *page {
	torn := *p.data()
	for i := range sectorsPerPage {
		if sectors&(1<<i) != 0 {
			copy(torn[i*sectorSize:], older.sector(i)[:])
		}
	}
	return newPage(&torn)
}

type placedPage struct {
	index int64
	*page
}

// content is the bytes of a file. Its pages are sorted, and zero past size.
type content struct {
	size  int64
	pages []placedPage
}

func (c content) search(index int64) (int, bool) {
	return slices.BinarySearchFunc(c.pages, index, func(p placedPage, index int64) int {
		return cmp.Compare(p.index, index)
	})
}

func (c content) page(index int64) *page {
	if i, found := c.search(index); found {
		return c.pages[i].page
	}
	return nil
}

// with returns c with the given sorted pages in place of its own.
func (c content) with(changes []placedPage) content {
	if len(changes) == 0 {
		return c
	}
	merged := make([]placedPage, 0, len(c.pages)+len(changes))
	rest := c.pages
	for _, change := range changes {
		for len(rest) > 0 && rest[0].index <= change.index {
			if rest[0].index < change.index {
				merged = append(merged, rest[0])
			}
			rest = rest[1:]
		}
		if change.page != nil {
			merged = append(merged, change)
		}
	}
	return content{c.size, append(merged, rest...)}
}

// endingAt sets the size and drops whole pages, but leaves the last one's tail.
func (c content) endingAt(size int64) content {
	end, _ := c.search(pagesIn(size))
	return content{size, c.pages[:end]}
}

func (c content) resized(size int64) content {
	c = c.endingAt(size)
	if len(c.pages) > 0 {
		last := c.pages[len(c.pages)-1]
		cut := last.cut(last.index, size)
		if cut != last.page {
			return c.with([]placedPage{{last.index, cut}})
		}
	}
	return c
}

// punch drops a range of pages from content that nothing shares.
func (c *content) punch(hole pageRange) {
	first, _ := c.search(hole.first)
	end, _ := c.search(hole.end)
	c.pages = slices.Delete(c.pages, first, end)
}

// put is with for content that nothing shares. It works in place, so that
// overwriting and appending cost no more in a large file than in a small one.
func (c *content) put(changes []placedPage) {
	for done, change := range changes {
		i, found := c.search(change.index)
		switch {
		case change.page != nil && found:
			c.pages[i] = change
		case change.page != nil && done == len(changes)-1, change.page != nil && i == len(c.pages):
			c.pages = slices.Insert(c.pages, i, change)
		default:
			*c = c.with(changes[done:])
			return
		}
	}
}

// appendDigest appends what identifies the bytes, whichever of them are holes.
func (c content) appendDigest(digest []byte) []byte {
	digest = binary.AppendVarint(digest, c.size)
	for _, p := range c.pages {
		if !p.blank() {
			digest = binary.AppendVarint(digest, p.index)
			digest = binary.LittleEndian.AppendUint64(digest, p.hash)
		}
	}
	return binary.AppendVarint(digest, -1)
}

func pagesIn(size int64) int64 { return (size + PageSize - 1) / PageSize }

// pageRange is the pages from first up to, but without, end.
type pageRange struct{ first, end int64 }

var allPages = pageRange{0, math.MaxInt64 / PageSize}

// pagesOf rounds a range of bytes out to pages. Length 0 is the whole file.
func pagesOf(offset, length int64) pageRange {
	if length == 0 {
		return allPages
	}
	const farthest = 2 * maxFileSize // keeps a program's wild arguments from overflowing
	offset, length = min(offset, farthest), min(length, farthest)
	return pageRange{offset / PageSize, pagesIn(offset + length)}
}

func (r pageRange) has(index int64) bool { return r.first <= index && index < r.end }

// A pageSet is ranges of pages. Once merged, they are sorted and do not touch.
type pageSet []pageRange

// add joins a range to the last one if it can, which keeps the set small for appends.
func (s pageSet) add(r pageRange) pageSet {
	last := len(s) - 1
	if last < 0 || r.first < s[last].first || r.first > s[last].end {
		return append(s, r)
	}
	s[last].end = max(s[last].end, r.end)
	return s
}

func (s pageSet) merged() (merged pageSet) {
	slices.SortFunc(s, func(a, b pageRange) int { return cmp.Compare(a.first, b.first) })
	for _, r := range s {
		merged = merged.add(r)
	}
	return merged
}

// has needs a merged set.
func (s pageSet) has(index int64) bool {
	i, _ := slices.BinarySearchFunc(s, index+1, func(r pageRange, end int64) int { return cmp.Compare(r.end, end) })
	return i < len(s) && s[i].has(index)
}

// without keeps a merged set merged.
func (s pageSet) without(hole pageRange) (left pageSet) {
	if hole.first >= hole.end {
		return s
	}
	for _, r := range s {
		if r.first < hole.first {
			left = append(left, pageRange{r.first, min(r.end, hole.first)})
		}
		if r.end > hole.end {
			left = append(left, pageRange{max(r.first, hole.end), r.end})
		}
	}
	return left
}

package disk

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// The kinds of [Loss].
const (
	LostPage    = "lost-page"    // the range holds what was durable
	OlderPage   = "older-page"   // the range holds an earlier, unsynced version
	TornPage    = "torn-page"    // only some sectors of the range were written
	LostLength  = "lost-length"  // the file ends at Offset, Length bytes short
	LostResize  = "lost-resize"  // a truncation or allocation to Length is undone
	LostName    = "lost-name"    // the creation of File is undone
	LostRename  = "lost-rename"  // the rename of File to To is undone
	LostRemoval = "lost-removal" // the removal of File is undone
	LostMode    = "lost-mode"    // a change of File's permissions is undone
	LostHole    = "lost-hole"    // the punching or zeroing of the range is undone
)

// Loss is one way in which a state differs from the live folder.
type Loss struct {
	Kind   string `json:"kind"`
	File   string `json:"file"`
	To     string `json:"to,omitempty"`
	Offset int64  `json:"offset"`
	Length int64  `json:"length"`
}

// String describes the loss in a line fit for a bug report.
func (l Loss) String() string {
	file := printable(l.File)
	span := fmt.Sprintf("%s: bytes %d to %d", file, l.Offset, l.Offset+l.Length-1)
	switch l.Kind {
	case LostPage:
		return span + " never reached the disk"
	case OlderPage:
		return span + " hold an older, unsynced version"
	case TornPage:
		return span + " are torn: only some of their sectors reached the disk"
	case LostLength:
		return fmt.Sprintf("%s: ends at %d bytes, not %d", file, l.Offset, l.Offset+l.Length)
	case LostResize:
		return fmt.Sprintf("%s: the change of its length to %d bytes never reached the disk", file, l.Length)
	case LostName:
		return file + ": its name never reached the disk"
	case LostRename:
		return fmt.Sprintf("%s: its rename to %s never reached the disk", file, printable(l.To))
	case LostRemoval:
		return file + ": its removal never reached the disk"
	case LostMode:
		return file + ": the change of its permissions never reached the disk"
	case LostHole:
		return span + " were punched out or zeroed, but that never reached the disk"
	}
	return span + ": " + printable(l.Kind)
}

// printable escapes what a terminal would act on.
func printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

// Losses lists what the cut lost: changes to names in the order they were made,
// then the bytes of each file that is left.
func (s *State) Losses() []Loss {
	state := s.explanation()
	space, c := state.space, state.choice
	var losses []Loss
	for i, e := range space.log {
		if !c.kept[i] {
			losses = append(losses, e.loss)
		}
	}
	for item, linkOf := range state.folder.withLinks() {
		if !item.mode.IsRegular() || linkOf != "" || space.files[item.node].allDurable() {
			continue
		}
		id := item.node
		losses = append(losses, space.possible(id, c).losses(item.path, space.picksOf(id, c))...)
	}
	return losses
}

func (o possibleContents) losses(path string, picks []pick) []Loss {
	left := o.content(picks)
	o.end, o.logEnd = left.size, wholeLog
	written := o.content(slices.Repeat([]pick{newest}, 1+len(o.dirty)))
	var losses []Loss
	for i := range o.dirty {
		p := &o.dirty[i]
		got := left.page(p.index)
		first, end := got.differingBytes(written.page(p.index).cut(p.index, left.size))
		if first < end {
			losses = append(losses, Loss{Kind: o.kindOfLoss(p, got), File: path, Offset: p.index*PageSize + first, Length: end - first})
		}
	}
	if left.size < written.size {
		losses = append(losses, Loss{Kind: LostLength, File: path, Offset: left.size, Length: written.size - left.size})
	}
	return losses
}

// kindOfLoss says how a page came to hold got, which is not its newest version.
func (o *possibleContents) kindOfLoss(p *dirtyPage, got *page) string {
	for upTo := range int64(len(p.versions)) + 1 {
		if !got.equal(o.page(p, upTo).cut(p.index, o.end)) {
			continue
		}
		if upTo == 0 {
			return LostPage
		}
		return OlderPage
	}
	return TornPage
}

// differingBytes returns the shortest range outside which two pages are equal.
func (p *page) differingBytes(q *page) (first, end int64) {
	a, b := p.data(), q.data()
	if p.equal(q) {
		return 0, 0
	}
	// Whole sectors are compared many times faster than single bytes.
	differing := uint8(p.differing(q))
	first = int64(bits.TrailingZeros8(differing)) * sectorSize
	end = int64(bits.Len8(differing)) * sectorSize
	for a[end-1] == b[end-1] {
		end--
	}
	for a[first] == b[first] {
		first++
	}
	return first, end
}

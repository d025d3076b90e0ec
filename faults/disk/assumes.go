package disk

import (
	"maps"
	"slices"
)

// The model allows whatever a file system may do, which is more than any has been
// seen to do. This file sorts the losses of a state into kinds, and says which kinds
// the real cuts of "make model-check" have shown. That check fails if it sees a kind
// that the table denies, or if a full run misses one that the table claims.

// An effect is a kind of loss, as finely as ext4 and XFS differ in them.
type effect uint8

const (
	nameLost effect = iota
	renameLost
	removalLost
	resizeLost
	modeLost
	holeLost
	lengthLost
	lengthCutAtPage
	failedLengthLost
	overwriteLost
	firstWriteLost
	appendZeroed
	olderVersion
	tornPage
	pagesReordered
	replacementLost
	failedSyncLost
	cutTailReturned
	entriesReordered
	mappedZerosWritten
)

// evidence is what real cuts have shown of an effect.
type evidence struct {
	ext4, xfs bool
	can       string // completes "a power cut can"
}

var evidenceOf = map[effect]evidence{
	nameLost:         {true, true, "undo the creation of a name"},
	renameLost:       {true, true, "undo a rename"},
	removalLost:      {true, true, "undo a removal"},
	resizeLost:       {true, true, "undo a truncation or an allocation"},
	modeLost:         {true, true, "undo a change of permissions"},
	holeLost:         {true, true, "undo the punching of a hole"},
	lengthLost:       {true, true, "undo an append"},
	lengthCutAtPage:  {true, true, "end a file at a page boundary inside a write"},
	failedLengthLost: {false, true, "undo an append whose sync failed, though a later sync succeeded"},
	overwriteLost:    {true, true, "leave a page as it was last synced"},
	firstWriteLost:   {true, true, "leave zeros where a hole was written to"},
	appendZeroed:     {true, true, "keep the length of an append, and leave zeros in place of its bytes"},
	olderVersion:     {true, true, "leave an unsynced version of a page that is not the newest"},
	tornPage:         {false, false, "tear a 4 KiB page between its 512-byte sectors"},
	pagesReordered:   {true, true, "keep a later page of a file, and lose an earlier one"},
	replacementLost:  {true, true, "keep a rename over another file, and lose bytes that were written before it"},
	failedSyncLost:   {true, true, "lose a page that a failed sync left clean"},
	cutTailReturned:  {false, true, "bring back bytes that a truncation cut from the last page of a file"},
	entriesReordered: {false, false, "lose a change to names, lengths or modes that ext4 and XFS, with their journals, " +
		"would have saved along with a later change or sync"},
	mappedZerosWritten: {true, false, "lose what it could not, had a page of zeros only been read through a mapping"},
}

// Assumes returns what must be taken on trust to believe in this state, as clauses
// that complete "this state assumes that". It returns none if each kind of loss in
// the state has been seen in real cuts of both ext4 and XFS. That is a claim about
// each kind, and not about this very combination of them.
func (s *State) Assumes() []string {
	var clauses []string
	for _, e := range s.effects() {
		clause := "a power cut can " + evidenceOf[e].can
		switch evidence := evidenceOf[e]; {
		case e == entriesReordered:
			clauses = append(clauses, clause+", as POSIX allows")
		case e == mappedZerosWritten:
			clauses = append(clauses, "the store wrote a page of zeros through a mapping, and did not only read it")
		case evidence.ext4 && evidence.xfs:
		case evidence.ext4:
			clauses = append(clauses, clause+", which real cuts have shown on ext4 but not on XFS")
		case evidence.xfs:
			clauses = append(clauses, clause+", which real cuts have shown on XFS but not on ext4")
		default:
			clauses = append(clauses, clause+", which no real cut of ext4 or XFS has shown")
		}
	}
	return clauses
}

var entryEffects = map[string]effect{
	LostName: nameLost, LostRename: renameLost, LostRemoval: removalLost,
	LostResize: resizeLost, LostMode: modeLost, LostHole: holeLost,
}

type effectSet map[effect]bool

// effects returns the kinds of loss in a state, sorted.
func (s *State) effects() []effect {
	state := s.explanation()
	found := effectSet{}
	switch {
	case state.space.model != Linux:
		found[entriesReordered] = true
	case state.space.Moment.space(Linux, zerosOnlyRead).find(s.folder) == nil:
		found[mappedZerosWritten] = true
	}
	for i, e := range state.space.log {
		if !state.choice.kept[i] {
			found[entryEffects[e.loss.Kind]] = true
		}
	}
	for _, item := range state.folder.items {
		if item.mode.IsRegular() {
			state.addFileEffects(found, item)
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func (s *State) addFileEffects(found effectSet, file item) {
	o := s.space.possible(file.node, s.choice)
	losses := o.losses(file.path, s.space.picksOf(file.node, s.choice))
	o.end = file.size
	replacing, pending := s.space.log.position(o.replaced)
	replaced := o.replaced != 0 && (!pending || s.choice.kept[replacing])
	for _, loss := range losses {
		written := o.addEffects(found, loss)
		if replaced && written < o.replaced {
			found[replacementLost] = true
		}
	}
	for i := range o.dirty {
		p := &o.dirty[i]
		page := file.page(p.index)
		if o.tailReturned(p, page) {
			found[cutTailReturned] = true
		}
		isKept := !page.equal(o.page(p, 0).cut(p.index, file.size))
		if isKept && len(losses) > 0 && losses[0].Offset/PageSize < p.index {
			found[pagesReordered] = true
		}
	}
}

// addEffects sorts one loss of a file's data. It returns the last entry before the
// first write that was lost.
func (o *possibleContents) addEffects(found effectSet, loss Loss) (written seq) {
	if loss.Kind == LostLength {
		found[lengthLost] = true
		reached := func(g growth) bool { return g.size == o.end }
		if o.end != o.size(0) && !slices.ContainsFunc(o.growths, reached) {
			found[lengthCutAtPage] = true
		}
		first := slices.IndexFunc(o.growths, func(g growth) bool { return g.size > o.end })
		if o.growths[first].tick <= o.synced {
			found[failedLengthLost] = true
		}
		return o.growths[first].after
	}
	i, _ := searchDirty(o.dirty, loss.Offset/PageSize)
	p := &o.dirty[i]
	switch {
	case loss.Kind == TornPage:
		found[tornPage] = true
	case p.cleanAfterFailedSync():
		found[failedSyncLost] = true
	case loss.Offset+loss.Length > o.size(0):
		found[appendZeroed] = true
	case loss.Kind == OlderPage:
		found[olderVersion] = true
	case o.page(p, 0) == nil:
		found[firstWriteLost] = true
	default:
		found[overwriteLost] = true
	}
	if loss.Kind == OlderPage {
		return p.versions[len(p.versions)-1].after
	}
	return p.versions[0].after
}

// tailReturned reports whether got can be explained only by the tail of a cut page.
func (o possibleContents) tailReturned(p *dirtyPage, got *page) bool {
	if len(p.cuts)+len(o.saved) == 0 {
		return false
	}
	size := o.end
	o.end = min(o.end, (p.index+1)*PageSize) // with no later page, no tail returns
	wrong := ^sectorSet(0)
	for upTo := range int64(len(p.versions)) + 1 {
		wrong &= o.page(p, upTo).cut(p.index, size).differing(got)
	}
	return wrong != 0
}

package disk

import (
	"iter"
	"path"
	"slices"

	"example.com/commitlab/internal/keyed"
)

// LinuxState returns the state of this moment that has exactly the names and bytes
// of folder, and whether the [Linux] model allows one. If one of those also has the
// folder's modes and hard links, it returns that one.
func (m *Moment) LinuxState(folder *Folder) (*State, bool) {
	var closest *State
	digest := folder.Digest()
	for state := range m.space(Linux, zerosWritten).matching(folder) {
		if state.hash == digest {
			return state, true
		}
		if closest == nil {
			closest = state
		}
	}
	return closest, closest != nil
}

// find returns the state of a Linux space that is exactly folder, or nil.
func (s *space) find(folder *Folder) *State {
	digest := folder.Digest()
	for state := range s.matching(folder) {
		if state.hash == digest {
			return state
		}
	}
	return nil
}

// matching yields the states of a Linux space that have the names and bytes of folder,
// at most one for each prefix of the log, the longest prefix first.
func (s *space) matching(folder *Folder) iter.Seq[*State] {
	return func(yield func(*State) bool) {
		want := folder.Hash()
		for prefix := range s.prefixesFor(folder) {
			c := s.keeping(func(v variable) bool { return !isEntry(v) || v.entry < prefix })
			s.loseDependents(&c)
			if !s.fit(c, folder) {
				continue
			}
			state := s.state(c)
			if state.folder.Hash() == want && !yield(state) {
				return
			}
		}
	}
}

// prefixesFor yields, longest first, the lengths of the prefixes of the log that may
// give the names of folder. Laying out each prefix would take time in proportion to
// the square of the folder, so it compares a sum over the last elements of the paths,
// which undoing an entry changes by one term for each name.
func (s *space) prefixesFor(folder *Folder) iter.Seq[int] {
	term := func(name string) uint64 { return keyed.Sum(0, []byte(name)) }
	sum := func(f *Folder) (sum uint64) {
		for _, item := range f.items {
			sum += term(path.Base(item.path))
		}
		return sum
	}
	return func(yield func(int) bool) {
		want, have := sum(folder), sum(s.layout(s.wholeLog()))
		for prefix := len(s.log); ; prefix-- {
			if have == want && !yield(prefix) {
				return
			}
			if prefix == 0 || s.log[prefix-1].seq <= s.committed[s.zeros] {
				return
			}
			for _, b := range s.log[prefix-1].bindings {
				if b.to != noNode {
					have -= term(b.name)
				}
				if b.from != noNode {
					have += term(b.name)
				}
			}
		}
	}
}

// fit sets the picks that come closest to folder, if the kept entries give its names.
func (s *space) fit(c choice, folder *Folder) bool {
	layout := s.layout(c.kept)
	sameName := func(a, b item) bool { return a.path == b.path && a.mode.Type() == b.mode.Type() }
	if !slices.EqualFunc(layout.items, folder.items, sameName) {
		return false
	}
	for i, named := range layout.items {
		if !named.mode.IsRegular() {
			continue
		}
		want := folder.items[i].content
		o := s.possible(named.node, c)
		o.end = want.size
		picks := s.picksOf(named.node, c)
		picks[0] = pick{upTo: want.size}
		for j := range o.dirty {
			picks[1+j] = o.fit(&o.dirty[j], want)
		}
	}
	return true
}

// fit returns the pick that gives a page of want, if any does.
func (o *possibleContents) fit(p *dirtyPage, want content) pick {
	wrong := make([]sectorSet, len(p.versions)+1)
	for upTo := range slices.Backward(wrong) {
		candidate := o.page(p, int64(upTo)).cut(p.index, want.size)
		wrong[upTo] = candidate.differing(want.page(p.index))
		if wrong[upTo] == 0 {
			return pick{upTo: int64(upTo)}
		}
	}
	// Two versions can be torn into the page if no sector is wrong in both.
	for upTo := range wrong {
		for older := range upTo {
			if wrong[upTo]&wrong[older] == 0 {
				return pick{upTo: int64(upTo), older: int64(older), torn: wrong[upTo]}
			}
		}
	}
	return newest
}

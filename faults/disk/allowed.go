package disk

import "slices"

// LinuxState returns the state of this moment that is exactly folder, and
// whether the [Linux] model allows one.
func (m *Moment) LinuxState(folder *Folder) (*State, bool) {
	s := m.space(Linux)
	want := folder.Hash()
	c := s.keeping(everything)
	for prefix := len(m.log); ; prefix-- {
		if s.fit(c, folder) {
			if state := s.state(c); state.hash == want {
				return state, true
			}
		}
		if prefix == 0 || m.log[prefix-1].seq <= m.committed {
			return nil, false
		}
		c.kept[prefix-1] = false
	}
}

// fit sets the picks that come closest to folder, if the kept entries give its names.
func (s *space) fit(c choice, folder *Folder) bool {
	names := s.names(c.kept)
	if !slices.EqualFunc(names, folder.items, func(named namedNode, item item) bool {
		return named.path == item.path && item.dir == (s.files[named.node] == nil)
	}) {
		return false
	}
	for i, named := range names {
		if item := folder.items[i]; !item.dir {
			o, picks := s.possible(named.node, c.kept), c.picks[s.firstPick[named.node]:]
			o.end, picks[0] = item.size, pick{upTo: item.size}
			for j := range o.dirty {
				picks[1+j] = o.fit(&o.dirty[j], item.content)
			}
		}
	}
	return true
}

// fit returns the pick that gives a page of want, if any does.
func (o possibleContents) fit(r *dirtyPage, want content) pick {
	wrong := make([]sectorSet, len(r.versions)+1)
	for upTo := range slices.Backward(wrong) {
		wrong[upTo] = o.page(r, int64(upTo)).cut(r.index, want.size).differing(want.page(r.index))
		if wrong[upTo] == 0 {
			return pick{upTo: int64(upTo)}
		}
	}
	for upTo := range wrong {
		for older := range upTo {
			if wrong[upTo]&wrong[older] == 0 {
				return pick{upTo: int64(upTo), older: int64(older), torn: wrong[upTo]}
			}
		}
	}
	return newest
}

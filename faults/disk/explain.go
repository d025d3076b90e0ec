package disk

import (
	"bytes"
	"slices"
)

// Many choices give the same folder: the pages of a file that has lost its name can
// be kept or lost at will. A report should list only the losses that show, so this
// file finds, for a state, a choice that loses nothing it need not.

// underLinux returns the same folder as a state of the Linux model, or nil.
func (s *State) underLinux() *State {
	if s.space.model == Linux {
		return s
	}
	s.linuxOnce.Do(func() { s.linux = s.space.Moment.space(Linux, zerosWritten).find(s.folder) })
	return s.linux
}

// explanation returns the same folder, under Linux if that model allows it, by a
// choice that loses nothing it need not.
func (s *State) explanation() *State {
	s.explainOnce.Do(func() {
		best := s
		if linux := s.underLinux(); linux != nil {
			best = linux
		}
		best = best.keepingHiddenData()
		if best.space.model == Linux {
			s.explained = best.keepingLongestPrefix()
		} else {
			s.explained = best.keepingHiddenEntries()
		}
	})
	return s.explained
}

// keepingHiddenData keeps each page and length whose loss makes no difference. That
// can be told from its own file, so only one state has to be built.
func (s *State) keepingHiddenData() *State {
	c := s.choice.clone()
	shown := map[nodeID]content{}
	for _, item := range s.folder.items {
		shown[item.node] = item.content
	}
	for _, v := range slices.Backward(s.lost()) {
		if isEntry(v) {
			continue
		}
		left, named := shown[v.file]
		if !named || s.space.makesNoDifference(v, c, left) {
			c.picks[v.pick] = newest
		}
	}
	return &State{space: s.space, choice: c, folder: s.folder, hash: s.hash}
}

// makesNoDifference reports whether a file would still be left as it is, if a choice kept v.
func (s *space) makesNoDifference(v variable, c choice, left content) bool {
	o := s.possible(v.file, c)
	o.end = left.size
	if isPage(v) {
		return o.picked(v.page, newest).cut(v.page.index, left.size).equal(left.page(v.page.index))
	}
	picks := slices.Clone(s.picksOf(v.file, c))
	picks[0] = newest
	return bytes.Equal(o.content(picks).appendDigest(nil), left.appendDigest(nil))
}

func (s *State) keepingLongestPrefix() *State {
	if s.choice.logEnd == wholeLog {
		return s
	}
	for prefix := range s.space.prefixesFor(s.folder) {
		if prefix == 0 || s.choice.kept[prefix-1] {
			break
		}
		longer := s.keeping(variable{entry: prefix - 1})
		if longer.hash == s.hash {
			return longer
		}
	}
	return s
}

// keepingHiddenEntries keeps each entry whose loss makes no difference. It does not
// build a state for one that plainly adds or removes a name that can be seen.
func (s *State) keepingHiddenEntries() *State {
	names := s.space.names(s.choice.kept)
	visible := map[nodeID]bool{rootNode: true}
	for _, item := range s.folder.items {
		visible[item.node] = true
	}
	shows := func(b binding) bool { return visible[b.dir] && (names[b.slot] == noNode) != (b.to == noNode) }
	best := s
	for _, v := range slices.Backward(s.lost()) {
		if !isEntry(v) || !best.choice.loses(v) || slices.ContainsFunc(s.space.log[v.entry].bindings, shows) {
			continue
		}
		state := best.keeping(v)
		if state.hash == s.hash {
			best = state
		}
	}
	return best
}

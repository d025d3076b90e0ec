package disk

import (
	"maps"
	"math"
	"slices"
)

// A space is the states of a moment under one model.
type space struct {
	*Moment
	model     Model
	zeros     zeroRule
	variables []variable
	firstPick map[nodeID]int // where a file's picks start: its length, then its dirty pages
	picks     int
}

// A variable is one thing that a crash may lose: an entry, a length or a page.
type variable struct {
	entry int    // its position in the log, if file is noNode
	file  nodeID // otherwise
	pick  int
	page  *dirtyPage // nil for a length
}

// A choice says what survives. A model may allow less than it asks for, and
// then grants the most that it can.
type choice struct {
	kept   []bool // for each entry of the log
	picks  []pick
	logEnd seq // the last entry before the first lost one, under Linux; set by loseDependents
}

// A pick chooses a page or a length. The zero value is the durable one.
type pick struct {
	upTo  int64     // how many versions of a page are saved; or the longest length
	older int64     // a torn page takes sectors from this earlier version
	torn  sectorSet // which sectors
}

var newest = pick{upTo: math.MaxInt64}

func (m *Moment) space(model Model, zeros zeroRule) *space {
	s := &space{Moment: m, model: model, zeros: zeros, firstPick: make(map[nodeID]int, len(m.files))}
	for i, e := range m.log {
		if model != Linux || e.seq > m.committed[zeros] {
			s.variables = append(s.variables, variable{entry: i})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(m.files)) {
		f := m.files[id]
		s.firstPick[id] = s.picks
		if len(f.growths) > 0 {
			s.variables = append(s.variables, variable{file: id, pick: s.picks})
		}
		for i := range f.dirty {
			if f.canDiffer(&f.dirty[i]) {
				s.variables = append(s.variables, variable{file: id, pick: s.picks + 1 + i, page: &f.dirty[i]})
			}
		}
		s.picks += 1 + len(f.dirty)
	}
	return s
}

// canDiffer reports whether it matters if a dirty page is written back. If all its
// versions equal the durable one, it matters only when that one may be cut away.
func (f *fileVersions) canDiffer(p *dirtyPage) bool {
	durable := f.durable.page(p.index)
	if len(f.resizes)+len(f.holes) > 0 && !durable.blank() {
		return true
	}
	return slices.ContainsFunc(p.versions, func(v version) bool { return !v.equal(durable) })
}

// picksOf returns a choice's own picks for a file: its length, then its dirty pages.
func (s *space) picksOf(id nodeID, c choice) []pick {
	return c.picks[s.firstPick[id]:][:1+len(s.files[id].dirty)]
}

// keeping returns the choice that keeps the variables that pass, and loses the rest.
func (s *space) keeping(pass func(variable) bool) choice {
	c := choice{kept: s.wholeLog(), picks: slices.Repeat([]pick{newest}, s.picks)}
	for _, v := range s.variables {
		if !pass(v) {
			c.lose(v)
		}
	}
	return c
}

func (c choice) clone() choice { return choice{slices.Clone(c.kept), slices.Clone(c.picks), c.logEnd} }

func (c choice) loses(v variable) bool {
	if isEntry(v) {
		return !c.kept[v.entry]
	}
	return c.picks[v.pick] != newest
}

func (c choice) lose(v variable) {
	if isEntry(v) {
		c.kept[v.entry] = false
	} else {
		c.picks[v.pick] = pick{}
	}
}

// keep makes variables survive. An entry brings along those that it needs.
func (s *space) keep(c choice, variables ...variable) {
	lastEntry := -1
	for _, v := range variables {
		if isEntry(v) {
			c.kept[v.entry] = true
			lastEntry = max(lastEntry, v.entry)
		} else {
			c.picks[v.pick] = newest
		}
	}
	if s.model != Linux {
		s.log[:lastEntry+1].addNeeded(c.kept)
		return
	}
	for i := range lastEntry + 1 {
		c.kept[i] = true
	}
}

// loseDependents loses the entries that cannot survive without one that is lost.
func (s *space) loseDependents(c *choice) {
	c.logEnd = wholeLog
	if s.model != Linux {
		s.log.dropDependents(c.kept)
		return
	}
	first := slices.Index(c.kept, false)
	if first >= 0 {
		clear(c.kept[first:])
		c.logEnd = s.log[first].seq - 1
	}
}

func (s *space) contentOf(id nodeID, c choice) content {
	return s.possible(id, c).content(s.picksOf(id, c))
}

// state builds the state of a choice, which it takes over.
func (s *space) state(c choice) *State {
	s.loseDependents(&c)
	folder := s.folder(c.kept, func(id nodeID) content { return s.contentOf(id, c) })
	return &State{space: s, choice: c, folder: folder, hash: folder.Digest()}
}

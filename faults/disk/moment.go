package disk

import (
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

// Moment is a folder at one instant: what was durable, and what was at risk.
// It is immutable, and shares its pages with the moments around it.
type Moment struct {
	durable   tree
	log       log
	committed seq
	files     map[nodeID]*fileVersions

	layouts sync.Map // []namedNode, by the entries kept; many states share one
	cached  atomic.Int32
}

const maxCachedLayouts = 16

// AtRisk counts the pages, lengths and changes to names that either model could lose.
func (m *Moment) AtRisk() int { return len(m.space(Posix).variables) }

// Live returns the folder with nothing lost, which is what a kill would leave.
func (m *Moment) Live() *Folder {
	names := m.names(slices.Repeat([]bool{true}, len(m.log)))
	return m.folder(names, func(id nodeID) content { return m.files[id].live })
}

// names returns what can be reached once the kept entries have been applied.
func (m *Moment) names(kept []bool) []namedNode {
	key := make([]byte, len(kept))
	for i := range kept {
		if kept[i] {
			key[i] = 1
		}
	}
	if layout, known := m.layouts.Load(string(key)); known {
		return layout.([]namedNode)
	}
	names := maps.Clone(m.durable)
	for i, e := range m.log {
		if kept[i] {
			names.apply(e)
		}
	}
	layout := names.paths()
	if m.cached.Add(1) <= maxCachedLayouts {
		m.layouts.Store(string(key), layout)
	}
	return layout
}

func (m *Moment) folder(names []namedNode, contentOf func(nodeID) content) *Folder {
	items := make([]item, len(names))
	for i, named := range names {
		items[i] = item{path: named.path, dir: m.files[named.node] == nil}
		if !items[i].dir {
			items[i].content = contentOf(named.node)
		}
	}
	return &Folder{items}
}

// A space is the states of a moment under one model.
type space struct {
	*Moment
	model     Model
	variables []variable
	firstPick map[nodeID]int // where a file's picks start: its length, then its dirty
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
	kept  []bool // for each entry of the log
	picks []pick
}

// A pick chooses a page or a length. The zero value is the durable one.
type pick struct {
	upTo  int64     // how many versions of a page are saved; or the longest length
	older int64     // a torn page takes sectors from this earlier version
	torn  sectorSet // which sectors
}

var newest = pick{upTo: math.MaxInt64}

func (m *Moment) space(model Model) *space {
	s := &space{Moment: m, model: model, firstPick: map[nodeID]int{}}
	for i, e := range m.log {
		if model != Linux || e.seq > m.committed {
			s.variables = append(s.variables, variable{entry: i})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(m.files)) {
		h := m.files[id]
		s.firstPick[id] = s.picks
		if len(h.growths) > 0 {
			s.variables = append(s.variables, variable{file: id, pick: s.picks})
		}
		for i := range h.dirty {
			r := &h.dirty[i]
			durable := h.durable.page(r.index)
			if len(h.resizes) > 0 && !durable.blank() || slices.ContainsFunc(r.versions, func(v version) bool { return !v.equal(durable) }) {
				s.variables = append(s.variables, variable{file: id, pick: s.picks + 1 + i, page: r})
			}
		}
		s.picks += 1 + len(h.dirty)
	}
	return s
}

// keeping returns the choice that keeps the variables that pass, and loses the rest.
func (s *space) keeping(pass func(variable) bool) choice {
	c := choice{slices.Repeat([]bool{true}, len(s.log)), slices.Repeat([]pick{newest}, s.picks)}
	for _, v := range s.variables {
		if !pass(v) {
			c.lose(v)
		}
	}
	return c
}

func (c choice) clone() choice { return choice{slices.Clone(c.kept), slices.Clone(c.picks)} }

func (c choice) loses(v variable) bool {
	if v.file == noNode {
		return !c.kept[v.entry]
	}
	return c.picks[v.pick] != newest
}

func (c choice) lose(v variable) {
	if v.file == noNode {
		c.kept[v.entry] = false
	} else {
		c.picks[v.pick] = pick{}
	}
}

// keep makes a variable survive. An entry brings along those that it needs.
func (s *space) keep(c choice, v variable) {
	switch {
	case v.file != noNode:
		c.picks[v.pick] = newest
	case s.model == Linux:
		for i := range v.entry + 1 {
			c.kept[i] = true
		}
	default:
		c.kept[v.entry] = true
		s.log.addNeeded(c.kept)
	}
}

// loseDependents loses the entries that cannot survive without one that is lost.
func (s *space) loseDependents(kept []bool) {
	if s.model != Linux {
		s.log.dropDependents(kept)
	} else if first := slices.Index(kept, false); first >= 0 {
		clear(kept[first:])
	}
}

// state builds the state of a choice, which it takes over.
func (s *space) state(c choice) *State {
	s.loseDependents(c.kept)
	folder := s.folder(s.names(c.kept), func(id nodeID) content {
		return s.possible(id, c.kept).content(c.picks[s.firstPick[id]:])
	})
	return &State{space: s, choice: c, folder: folder, hash: folder.Hash()}
}

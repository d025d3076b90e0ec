package disk

import (
	"io/fs"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Moment is a folder at one instant: what was durable, and what was at risk.
// It is immutable, and shares its pages with the moments around it.
type Moment struct {
	durable   tree
	log       log
	committed marks
	inodes    map[nodeID]inode // with their durable modes
	files     map[nodeID]*fileVersions

	layouts sync.Map // *Folder, by the entries kept; many states share one
	cached  atomic.Int32
}

const maxCachedLayouts = 16

// AtRisk counts the pages, lengths and changes to names that either model could lose.
func (m *Moment) AtRisk() int { return len(m.space(Posix, zerosWritten).variables) }

// Live returns the folder with nothing lost, which is what a kill would leave.
func (m *Moment) Live() *Folder {
	return m.folder(m.wholeLog(), func(id nodeID) content { return m.files[id].live })
}

func (m *Moment) wholeLog() []bool { return slices.Repeat([]bool{true}, len(m.log)) }

// names returns the durable names with the kept entries applied.
func (m *Moment) names(kept []bool) tree {
	names := maps.Clone(m.durable)
	for i, e := range m.log {
		if !kept[i] {
			continue
		}
		for _, b := range e.bindings {
			names.bind(b)
		}
	}
	return names
}

// layout returns the folder that the kept entries give, with every file empty.
func (m *Moment) layout(kept []bool) *Folder {
	key := make([]byte, len(kept))
	for i := range kept {
		if kept[i] {
			key[i] = 1
		}
	}
	if layout, known := m.layouts.Load(string(key)); known {
		return layout.(*Folder)
	}
	modes := map[nodeID]fs.FileMode{}
	for i, e := range m.log {
		if kept[i] && e.chmod != noNode {
			modes[e.chmod] = e.mode
		}
	}
	inodeOf := func(id nodeID) inode {
		found := m.inodes[id]
		if mode, changed := modes[id]; changed {
			found.mode = found.mode.Type() | mode
		}
		return found
	}
	paths := m.names(kept).paths()
	layout := &Folder{top: inodeOf(rootNode), items: make([]item, len(paths))}
	for i, named := range paths {
		layout.items[i] = item{path: named.path, node: named.node, inode: inodeOf(named.node)}
	}
	if m.cached.Add(1) <= maxCachedLayouts {
		m.layouts.Store(string(key), layout)
	}
	return layout
}

func (m *Moment) folder(kept []bool, contentOf func(nodeID) content) *Folder {
	layout := m.layout(kept)
	items := slices.Clone(layout.items)
	for i := range items {
		if items[i].mode.IsRegular() {
			items[i].content = contentOf(items[i].node)
		}
	}
	return &Folder{layout.top, items}
}

package disk

import (
	"cmp"
	"slices"
	"strings"
)

// seq numbers the entries of the log, from 1.
type seq int64

// nodeID numbers the files and directories of a recording.
type nodeID int

const (
	noNode nodeID = iota
	rootNode
)

// A slot is a name in a directory.
type slot struct {
	dir  nodeID
	name string
}

// A binding changes what a slot names.
type binding struct {
	slot
	from, to nodeID
}

// An entry is one atomic change: to names, or to the length of one file.
type entry struct {
	seq      seq
	bindings []binding
	resized  nodeID
	needs    []seq // the earlier entries without which it makes no sense
	movesDir bool
	loss     Loss // how its loss reads in a report
}

// touches reports whether the entry changes a name of node.
func (e *entry) touches(node nodeID) bool {
	return node != noNode && slices.ContainsFunc(e.bindings, func(b binding) bool {
		return b.from == node || b.to == node
	})
}

func (e *entry) changesDir(dir nodeID) bool {
	return slices.ContainsFunc(e.bindings, func(b binding) bool { return b.dir == dir })
}

func (e *entry) binds(node nodeID) bool {
	return slices.ContainsFunc(e.bindings, func(b binding) bool { return b.to == node })
}

// dependsOn reports whether even POSIX keeps the two entries in order.
func (e *entry) dependsOn(earlier *entry) bool {
	if e.resized != noNode {
		return e.resized == earlier.resized
	}
	if e.movesDir && earlier.movesDir {
		return true // out of order, they could put a directory inside itself
	}
	for _, b := range e.bindings {
		sameSlot := slices.ContainsFunc(earlier.bindings, func(other binding) bool { return other.slot == b.slot })
		emptiedFirst := b.from != noNode && earlier.changesDir(b.from) && !e.binds(b.from)
		if sameSlot || emptiedFirst || earlier.touches(b.from) || earlier.touches(b.to) {
			return true
		}
	}
	return false
}

// log is the entries that POSIX does not yet hold durable, oldest first.
type log []*entry

func (l log) position(s seq) (int, bool) {
	return slices.BinarySearchFunc(l, s, func(e *entry, s seq) int { return cmp.Compare(e.seq, s) })
}

// addNeeded marks every entry that a marked one needs.
func (l log) addNeeded(marked []bool) {
	for i, e := range slices.Backward(l) {
		if !marked[i] {
			continue
		}
		for _, needed := range e.needs {
			if j, pending := l.position(needed); pending {
				marked[j] = true
			}
		}
	}
}

// dropNeedy unmarks every entry that needs an unmarked one.
func (l log) dropDependents(marked []bool) {
	for i, e := range l {
		for _, needed := range e.needs {
			if j, pending := l.position(needed); pending && !marked[j] {
				marked[i] = false
			}
		}
	}
}

// tree says what each slot names.
type tree map[slot]nodeID

func (t tree) apply(e *entry) {
	for _, b := range e.bindings {
		if b.to == noNode {
			delete(t, b.slot)
		} else {
			t[b.slot] = b.to
		}
	}
}

type namedNode struct {
	path string
	node nodeID
}

// paths lists what can be reached from the root, sorted by path.
func (t tree) paths() []namedNode {
	children := map[nodeID][]namedNode{}
	for slot, node := range t {
		children[slot.dir] = append(children[slot.dir], namedNode{slot.name, node})
	}
	reached := children[rootNode]
	for i := 0; i < len(reached); i++ {
		for _, child := range children[reached[i].node] {
			reached = append(reached, namedNode{reached[i].path + "/" + child.path, child.node})
		}
	}
	slices.SortFunc(reached, func(a, b namedNode) int { return strings.Compare(a.path, b.path) })
	return reached
}

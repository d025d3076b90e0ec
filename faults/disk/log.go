package disk

import (
	"cmp"
	"io/fs"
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

// An entry is one atomic change: to names, or to the length, blocks or mode of one
// node. It is immutable once it is in the log.
type entry struct {
	seq      seq
	bindings []binding
	chmod    nodeID      // the node whose permissions it sets, if any
	mode     fs.FileMode // those permissions
	needs    []seq       // the earlier entries without which it makes no sense
	loss     Loss        // how its loss reads in a report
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

// dropDependents unmarks every entry that needs an unmarked one.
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

func (t tree) bind(b binding) {
	if b.to == noNode {
		delete(t, b.slot)
	} else {
		t[b.slot] = b.to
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

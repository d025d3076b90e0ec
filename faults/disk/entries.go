package disk

import (
	"io/fs"
	"slices"
)

// This file adds entries to the recorder's log, and commits them.
//
// Each entry lists the entries that it needs, which even Posix keeps before it. It
// is enough to list the last entry on each thing that it touches, as that one lists
// its own. So neither adding nor committing an entry has to walk the log.

// append numbers an entry and adds it to the log.
func (r *Recorder) append(e *entry) {
	r.now.after++
	e.seq = r.now.after
	e.needs = slices.DeleteFunc(e.needs, func(s seq) bool { return r.pending[s] == nil })
	r.pending[e.seq] = e
}

// logBlocks logs a change to a file's length or blocks. Even fdatasync commits it,
// since the data cannot be read back without it.
func (r *Recorder) logBlocks(n *node, loss Loss) seq {
	loss.File = r.pathOf(n.name)
	e := &entry{needs: []seq{n.lastResize}, loss: loss}
	r.append(e)
	n.entries = append(n.entries, e.seq)
	n.lastResize, n.lastEntry, n.lastDataEntry = e.seq, e.seq, e.seq
	return e.seq
}

func (r *Recorder) logResize(n *node, size int64) {
	data := r.editData(n)
	r.pages -= len(data.live.pages)
	data.addResize(resize{size, r.logBlocks(n, Loss{Kind: LostResize, Length: size})})
	r.pages += len(data.live.pages)
}

func (r *Recorder) logHole(n *node, pages pageRange, keepsBlocks bool) {
	loss := Loss{Kind: LostHole, Offset: pages.first * PageSize, Length: (pages.end - pages.first) * PageSize}
	data := r.editData(n)
	r.pages -= len(data.live.pages)
	data.addHole(hole{pages, r.logBlocks(n, loss), keepsBlocks})
	r.pages += len(data.live.pages)
}

func (r *Recorder) logChmod(n *node, mode fs.FileMode) {
	if mode == n.mode.Perm() {
		return
	}
	e := &entry{chmod: n.id, mode: mode, needs: []seq{n.lastChmod}, loss: Loss{Kind: LostMode, File: r.pathOf(n.name)}}
	r.append(e)
	n.mode = n.mode.Type() | mode
	n.entries = append(n.entries, e.seq)
	n.lastChmod, n.lastEntry = e.seq, e.seq
}

func (r *Recorder) logNames(bindings []binding) {
	boundAt := map[nodeID]slot{}
	for _, b := range bindings {
		if b.to != noNode {
			boundAt[b.to] = b.slot
		}
	}
	e := &entry{bindings: bindings}
	movesDir := false
	for _, b := range bindings {
		e.needs = append(e.needs, r.lastOnSlot[b.slot])
		if to := r.nodes[b.to]; to != nil {
			e.needs = append(e.needs, to.lastNaming)
		}
		from := r.nodes[b.from]
		if from == nil {
			continue
		}
		e.needs = append(e.needs, from.lastNaming)
		_, moved := boundAt[b.from]
		switch {
		case from.isDir() && moved:
			// Two such moves, out of order, could put a directory inside itself.
			e.needs = append(e.needs, r.lastDirMove)
			movesDir = true
		case from.isDir():
			e.needs = append(e.needs, from.entries...) // it is emptied before it is removed
		}
	}
	r.append(e)
	if movesDir {
		r.lastDirMove = e.seq
	}
	for _, b := range bindings {
		r.bindLive(b, e.seq)
	}
	e.loss = r.describe(bindings, boundAt)
}

func (r *Recorder) bindLive(b binding, s seq) {
	dir := r.nodes[b.dir]
	if len(dir.entries) == 0 || dir.entries[len(dir.entries)-1] != s {
		dir.entries = append(dir.entries, s)
	}
	dir.lastEntry = s
	r.lastOnSlot[b.slot] = s
	r.mention(b.dir, b.to)
	delete(dir.children, b.name)
	if n := r.nodes[b.from]; n != nil {
		n.links--
		n.lastNaming, n.lastEntry = s, s
	}
	if n := r.nodes[b.to]; n != nil {
		n.links++
		n.lastNaming, n.lastEntry = s, s
		n.name = b.slot
		dir.children[b.name] = n
		if n.data != nil && b.from != noNode {
			r.editData(n).replaced = s
		}
	}
}

func (r *Recorder) describe(bindings []binding, boundAt map[nodeID]slot) Loss {
	for _, b := range bindings {
		if to, moved := boundAt[b.from]; moved {
			return Loss{Kind: LostRename, File: r.pathOf(b.slot), To: r.pathOf(to)}
		}
	}
	return r.describeBinding(bindings[0])
}

func (r *Recorder) describeBinding(b binding) Loss {
	if b.to == noNode {
		return Loss{Kind: LostRemoval, File: r.pathOf(b.slot)}
	}
	return Loss{Kind: LostName, File: r.pathOf(b.slot)}
}

// commitFor commits what a sync of a node makes durable under Posix: its entries up
// to the last one before the sync, and all that those need.
func (r *Recorder) commitFor(n *node, through seq, dataOnly bool) {
	whole, halves := map[seq]*entry{}, map[seq]*entry{}
	var left []seq
	for _, s := range n.entries {
		e := r.pending[s]
		switch {
		case e == nil:
		case s > through || dataOnly && e.chmod != noNode:
			left = append(left, s)
		case r.splitsAt(e, n):
			halves[s] = e
		default:
			whole[s] = e
		}
	}
	n.entries = left
	r.addNeeded(whole, halves, n)
	for s, e := range whole {
		halves[s] = e
	}
	for _, e := range sortedValues(halves) {
		switch {
		case r.pending[e.seq] == nil: // its file has just been forgotten
		case whole[e.seq] != nil:
			r.commit(e)
		default:
			r.commitHalf(e, n)
		}
	}
}

// splitsAt reports whether a sync of dir commits only a part of an entry.
//
// A rename across directories changes two of them. Without a journal each is written
// on its own, so a sync of the source can leave the file with no name, and a sync of
// the destination with both. A directory cannot have two names, so its arrival is
// never committed without its departure.
func (r *Recorder) splitsAt(e *entry, dir *node) bool {
	if len(e.bindings) != 2 || e.loss.Kind != LostRename || e.bindings[0].dir == e.bindings[1].dir {
		return false
	}
	here, _ := e.halves(dir)
	return here.to == noNode || !r.nodes[here.to].isDir()
}

// halves returns the bindings of a rename across directories: first the one in dir.
func (e *entry) halves(dir *node) (here, there binding) {
	if e.bindings[0].dir == dir.id {
		return e.bindings[0], e.bindings[1]
	}
	return e.bindings[1], e.bindings[0]
}

// addNeeded adds to whole all that the given entries need. What changes only the names
// in dir needs no more of a rename than its half there.
func (r *Recorder) addNeeded(whole, halves map[seq]*entry, dir *node) {
	queue := slices.Concat(sortedValues(whole), sortedValues(halves))
	for len(queue) > 0 {
		e := queue[0]
		queue = queue[1:]
		elsewhere := slices.ContainsFunc(e.bindings, func(b binding) bool { return b.dir != dir.id })
		halfWillDo := whole[e.seq] == nil || !elsewhere
		for _, s := range e.needs {
			needed := r.pending[s]
			if needed == nil || whole[s] != nil || halves[s] != nil && halfWillDo {
				continue
			}
			whole[s] = needed
			queue = append(queue, needed)
		}
	}
}

// commitAll commits the whole log, under both models.
func (r *Recorder) commitAll() {
	for _, e := range sortedValues(r.pending) {
		if r.pending[e.seq] != nil {
			r.commit(e)
		}
	}
	r.pending = map[seq]*entry{}
	r.committed.raise(r.now.after)
}

func (r *Recorder) commit(e *entry) {
	delete(r.pending, e.seq)
	if n := r.nodes[e.chmod]; n != nil {
		n.durable.mode = n.mode.Type() | e.mode
	}
	for _, b := range e.bindings {
		r.bindDurable(b, e.seq)
	}
}

// commitHalf commits a rename's change to dir, and leaves the other in the log.
func (r *Recorder) commitHalf(e *entry, dir *node) {
	here, there := e.halves(dir)
	r.pending[e.seq] = &entry{seq: e.seq, bindings: []binding{there}, needs: e.needs, loss: r.describeBinding(there)}
	r.bindDurable(here, e.seq)
}

func (r *Recorder) bindDurable(b binding, s seq) {
	if r.lastOnSlot[b.slot] == s {
		delete(r.lastOnSlot, b.slot)
	}
	replaced := r.durable[b.slot]
	r.durable.bind(b)
	if b.to != noNode {
		r.mention(b.dir, b.to)
	}
	if replaced != noNode {
		r.unmention(b.dir, replaced)
	}
	r.unmention(b.dir, b.to) // for the binding, which is no longer pending
}

func (r *Recorder) mention(ids ...nodeID) {
	for _, id := range ids {
		if id != noNode {
			r.nodes[id].mentions++
		}
	}
}

func (r *Recorder) unmention(ids ...nodeID) {
	for _, id := range ids {
		if id == noNode {
			continue
		}
		n := r.nodes[id]
		n.mentions--
		if n.mentions == 0 && id != rootNode {
			r.forget(n)
		}
	}
}

package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/internal/iohook/feed"
)

// This file brings a recorder up to date with the live folder. Its methods run
// under the recorder's lock, and leave their errors in the recorder.

// open starts to follow the file or directory at path, as an empty one.
func (r *Recorder) open(path string) *node {
	handle, err := openAt(unix.AT_FDCWD, path, unix.O_RDONLY)
	if err != nil {
		r.fail(err)
		return nil
	}
	info, err := handle.Stat()
	if err == nil && len(r.nodes) > maxNames {
		err = errTooLarge
	}
	if err != nil {
		handle.Close()
		r.fail(err)
		return nil
	}
	r.lastNode++
	n := &node{id: r.lastNode, fileID: feed.IDOf(info), handle: handle, lastDataEntry: r.now.after + 1}
	if !info.IsDir() {
		n.data = &fileVersions{}
	}
	r.nodes[n.id], r.byID[n.fileID] = n, n
	return n
}

// nodeAt returns the node that path leads to, or nil.
func (r *Recorder) nodeAt(path string) *node {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	return r.byID[feed.IDOf(info)]
}

func (r *Recorder) pathOf(s slot) string {
	if dir := r.nodes[s.dir]; dir != nil {
		return path.Join(r.pathOf(dir.name), s.name)
	}
	return "."
}

func (r *Recorder) snapshotAllData() {
	for _, n := range r.nodes {
		if n.data != nil && n.links > 0 {
			r.snapshotData(n)
		}
	}
}

func (r *Recorder) snapshotData(n *node) {
	before := n.data.live
	live, err := readContent(n.handle, before, maxPages-r.pages+len(before.pages))
	if err != nil {
		r.fail(err)
		return
	}
	if live.size == before.size && slices.Equal(live.pages, before.pages) {
		return
	}
	if live.size < before.size {
		r.logResize(n, live.size)
	}
	r.setVersions(n, n.data.seen(live, r.tick()))
}

func (r *Recorder) setVersions(n *node, h fileVersions) {
	r.pages += len(h.live.pages) - len(n.data.live.pages)
	n.data = &h
}

// snapshotLength follows a truncation or an allocation. A truncation to the
// length that the file has reached by writing still saves that length.
func (r *Recorder) snapshotLength(n *node, op iohook.Op, succeeded bool) {
	size, err := n.handle.Seek(0, io.SeekEnd)
	if err != nil {
		r.fail(err)
		return
	}
	if size != n.data.live.size || succeeded && op == iohook.Truncate && len(n.data.growths) > 0 {
		r.logResize(n, size)
	}
	if succeeded && op == iohook.Allocate {
		n.lastEntry, n.lastDataEntry = r.now.after, r.now.after
	}
	r.snapshotData(n)
}

func (r *Recorder) logResize(n *node, size int64) {
	r.append(&entry{resized: n.id, loss: Loss{Kind: LostResize, File: r.pathOf(n.name), Length: size}})
	r.setVersions(n, n.data.resized(resize{size, r.now.after}))
	n.lastEntry, n.lastDataEntry = r.now.after, r.now.after
}

func (r *Recorder) append(e *entry) {
	r.now.after++
	e.seq = r.now.after
	for _, earlier := range r.log {
		if e.dependsOn(earlier) {
			e.needs = append(e.needs, earlier.seq)
		}
	}
	r.log = append(r.log, e) // moments hold only what comes before
}

// A survey gathers the names that differ from those last seen.
type nameScan struct {
	*Recorder
	adopt    bool // whether the bytes of new files are durable
	bindings []binding
	visited  map[slot]bool
}

// snapshotNames logs, as one entry, what became of the names at paths.
func (r *Recorder) snapshotNames(adopt bool, paths ...string) {
	s := nameScan{Recorder: r, adopt: adopt, visited: map[slot]bool{}}
	var slots []slot
	for _, path := range paths {
		dir := r.nodeAt(filepath.Dir(path))
		if dir == nil || dir.data != nil {
			r.snapshotAllNames(adopt) // outside the folder, or several levels at once
			return
		}
		slots = append(slots, slot{dir.id, filepath.Base(path)})
	}
	for i, at := range slots {
		s.visit(at, paths[i], false)
	}
	r.logNames(s.bindings)
}

// snapshotAllNames logs every change to names as one entry, for want of their order.
func (r *Recorder) snapshotAllNames(adopt bool) {
	if root := r.nodeAt(r.dir); root == nil || root.id != rootNode {
		r.fail(errors.New("the folder itself has been removed or replaced"))
		return
	}
	s := nameScan{Recorder: r, adopt: adopt, visited: make(map[slot]bool, len(r.live))}
	s.visitDir(rootNode, r.dir)
	var removed []binding
	for slot, id := range r.live {
		if !s.visited[slot] {
			removed = append(removed, binding{slot, id, noNode})
		}
	}
	slices.SortFunc(removed, func(a, b binding) int { return strings.Compare(r.pathOf(a.slot), r.pathOf(b.slot)) })
	r.logNames(append(s.bindings, removed...))
}

func (s *nameScan) visitDir(dir nodeID, path string) {
	entries, err := os.ReadDir(path)
	if err != nil {
		s.fail(err)
	}
	for _, entry := range entries {
		s.visit(slot{dir, entry.Name()}, filepath.Join(path, entry.Name()), true)
	}
}

// visit looks at one name, and inside it if it is a new directory or deep is set.
func (s *nameScan) visit(at slot, path string, deep bool) {
	if s.visited[at] {
		return
	}
	s.visited[at] = true
	n, isNew := s.identify(path)
	found := noNode
	if n != nil {
		found = n.id
	}
	if s.live[at] != found {
		s.bindings = append(s.bindings, binding{at, s.live[at], found})
	}
	switch {
	case n == nil:
	case n.data == nil && (deep || isNew):
		s.visitDir(n.id, path)
	case isNew && s.adopt:
		live, err := readContent(n.handle, content{}, maxPages-s.pages)
		if err != nil {
			s.fail(err)
		}
		s.setVersions(n, fileVersions{durable: live, live: live})
	}
}

func (s *nameScan) identify(path string) (n *node, isNew bool) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
		return nil, false
	}
	ok := false
	if err == nil {
		ok, err = modelled(path, info.Mode())
	}
	if err != nil {
		s.fail(err)
	}
	if !ok {
		return nil, false
	}
	if n := s.byID[feed.IDOf(info)]; n != nil {
		return n, false
	}
	return s.open(path), true
}

func (r *Recorder) logNames(bindings []binding) {
	if len(bindings) == 0 {
		return
	}
	e := &entry{bindings: bindings}
	for _, b := range bindings {
		if moved := r.nodes[b.from]; moved != nil && moved.data == nil && e.binds(b.from) {
			e.movesDir = true
		}
	}
	r.append(e)
	r.live.apply(e)
	for _, b := range bindings {
		r.nodes[b.dir].lastEntry = e.seq
		if n := r.nodes[b.from]; n != nil {
			n.links, n.lastEntry = n.links-1, e.seq
		}
		if n := r.nodes[b.to]; n != nil {
			n.links, n.lastEntry, n.name = n.links+1, e.seq, b.slot
		}
	}
	e.loss = r.describe(bindings)
}

func (r *Recorder) describe(bindings []binding) Loss {
	for _, old := range bindings {
		if old.from == noNode {
			continue
		}
		if i := slices.IndexFunc(bindings, func(b binding) bool { return b.to == old.from }); i >= 0 {
			return Loss{Kind: LostRename, File: r.pathOf(old.slot), To: r.pathOf(bindings[i].slot)}
		}
	}
	if bindings[0].to == noNode {
		return Loss{Kind: LostRemoval, File: r.pathOf(bindings[0].slot)}
	}
	return Loss{Kind: LostName, File: r.pathOf(bindings[0].slot)}
}

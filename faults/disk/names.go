package disk

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// This file brings the recorder's names up to date with the live folder.

// A nameScan gathers the names that differ from those last seen.
type nameScan struct {
	recorder *Recorder
	deep     bool // whether it enters the directories that it knows already
	foreign  bool // whether a new file with bytes in it must have come from outside
	bindings []binding
	chmods   []modeChange
}

type modeChange struct {
	node *node
	mode fs.FileMode
}

// slotsAt returns the slots of those paths that are in the folder.
func (r *Recorder) slotsAt(paths []string) (slots []slot) {
	for _, path := range paths {
		// Not filepath.Dir, which would resolve ".." without following links.
		dirPath, base := filepath.Split(strings.TrimRight(path, "/"))
		dir := r.nodeAt(dirPath + ".")
		if dir == nil || !dir.inFolder() || base == "" || base == "." || base == ".." {
			continue
		}
		at := slot{dir.id, base}
		if !slices.Contains(slots, at) {
			slots = append(slots, at)
		}
	}
	return slots
}

// snapshotNames logs, as one entry, what became of some names.
func (r *Recorder) snapshotNames(slots []slot, foreign bool) {
	s := nameScan{recorder: r, foreign: foreign}
	for _, at := range slots {
		s.visit(at, r.pathOf(at))
	}
	s.log()
}

// snapshotAllNames logs every change to names as one entry, for want of their order.
func (r *Recorder) snapshotAllNames() {
	if r.err != nil {
		return
	}
	root := r.nodes[rootNode]
	info, err := os.Stat(r.dir)
	if err != nil || feed.IDOf(info) != root.fileID {
		r.fail(cannotHold("the folder itself has been removed or replaced"))
		return
	}
	s := nameScan{recorder: r, deep: true, foreign: r.announcers > 0}
	s.noteAttributes(root, info)
	s.visitDir(root, ".")
	s.log()
}

// visitDir visits the names that a directory has, and then those that it had.
func (s *nameScan) visitDir(dir *node, path string) {
	names, err := dir.readNames()
	if err != nil {
		s.recorder.fail(err)
		return
	}
	known := 0
	for _, name := range names {
		child := dir.children[name]
		if child != nil {
			known++
		}
		switch {
		case child == nil || !child.isUnchangedIn(dir, name):
			s.visit(slot{dir.id, name}, filepath.Join(path, name))
		case child.isDir():
			s.visitDir(child, filepath.Join(path, name))
		}
	}
	if known == len(dir.children) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(dir.children)) {
		if _, found := slices.BinarySearch(names, name); !found {
			s.bindings = append(s.bindings, binding{slot{dir.id, name}, dir.children[name].id, noNode})
		}
	}
}

// readNames returns the live names in a directory, sorted.
func (n *node) readNames() ([]string, error) {
	if _, err := n.handle.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	names, err := n.handle.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

// isUnchangedIn reports whether a name still leads to a file or directory that is as it
// was last seen. That is true of nearly every name at nearly every moment, so it is
// found with one system call, and without a path.
func (n *node) isUnchangedIn(dir *node, name string) bool {
	var stat unix.Stat_t
	if n.handle == nil || unix.Fstatat(int(dir.handle.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return false
	}
	id := feed.FileID{Device: uint64(stat.Dev), Inode: stat.Ino} //nolint:unconvert // Dev is narrower on macOS
	if id != n.fileID || fs.FileMode(stat.Mode).Perm() != n.mode.Perm() || ownerOf(stat.Uid, stat.Gid) != n.durable.owner {
		return false
	}
	return n.data == nil || stat.Size == n.data.live.size && stat.Mtim.Nano() == n.cache.modified.UnixNano()
}

// visit looks at one name, and inside it if it is a directory that is new to the folder.
func (s *nameScan) visit(at slot, path string) {
	was := s.recorder.nodes[at.dir].children[at.name]
	found := s.identify(path)
	if found != was {
		s.bindings = append(s.bindings, binding{at, idOf(was), idOf(found)})
	}
	if found != nil && found.isDir() && (s.deep || !found.inFolder()) {
		s.visitDir(found, path)
	}
}

func idOf(n *node) nodeID {
	if n == nil {
		return noNode
	}
	return n.id
}

// identify returns the node at a path in the folder, or nil if there is none.
func (s *nameScan) identify(path string) *node {
	r := s.recorder
	absolute := filepath.Join(r.dir, path)
	info, err := os.Lstat(absolute)
	if isAbsent(err) {
		return nil
	}
	var found inode
	if err == nil {
		found, err = inodeOf(r.dir, path, info)
	}
	if err == nil && s.deep { // a link on its way through the folder may point anywhere
		err = found.checkTarget(path)
	}
	if err != nil {
		r.fail(err)
		return nil
	}
	// The inode number of a node that is not held open can pass to another.
	n := r.byID[feed.IDOf(info)]
	if n != nil && n.mode.Type() == found.mode.Type() && n.durable.target == found.target {
		s.noteAttributes(n, info)
		return n
	}
	n = r.follow(absolute, found, feed.IDOf(info))
	if n == nil || n.data == nil {
		return n
	}
	n.lastDataEntry = r.now.after + 1 // the entry that this scan will log
	switch {
	case info.Size() == 0:
		n.cache.modified = info.ModTime()
	case s.foreign:
		r.readAsForeign(n)
	default:
		r.stale[n.id] = n
	}
	return n
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

// noteAttributes looks for changes to a known node that nobody announced.
func (s *nameScan) noteAttributes(n *node, info fs.FileInfo) {
	if info.Mode().Perm() != n.mode.Perm() && !n.durable.isSymlink() {
		s.chmods = append(s.chmods, modeChange{n, info.Mode().Perm()})
	}
	n.durable.owner = ownerIn(info) // a change of owner is no entry, and counts as durable at once
	if n.data != nil && n.modifiedSinceSnapshot(info) {
		s.recorder.stale[n.id] = n
	}
}

func (s *nameScan) log() {
	r := s.recorder
	if r.err != nil {
		return
	}
	s.emptyDeparted()
	if len(s.bindings) > 0 {
		r.logNames(s.bindings)
	}
	for _, change := range s.chmods {
		r.logChmod(change.node, change.mode)
	}
}

// emptyDeparted removes, in the same entry, the names below each directory that has
// left the folder. Otherwise they would seem to be live, and never be let go of.
func (s *nameScan) emptyDeparted() {
	bound := map[nodeID]bool{}
	for _, b := range s.bindings {
		bound[b.to] = true
	}
	for i := 0; i < len(s.bindings); i++ {
		departed := s.recorder.nodes[s.bindings[i].from]
		if departed == nil || bound[departed.id] {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(departed.children)) {
			s.bindings = append(s.bindings, binding{slot{departed.id, name}, departed.children[name].id, noNode})
		}
	}
}

package disk

import (
	"io/fs"
	"math"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// A node is a file, a directory or anything else that can have a name.
type node struct {
	id     nodeID
	fileID feed.FileID

	// A file or directory is held open, so that its inode number is not used again
	// while a crash could bring it back. Other nodes cannot be opened, and have nil.
	handle *os.File

	durable  inode
	mode     fs.FileMode      // the live one
	children map[string]*node // the live names in a directory
	name     slot             // the latest
	links    int              // how many live names it has
	mentions int              // how many durable names and pending bindings mention it

	data   *fileVersions // nil unless it is a regular file
	shared bool          // whether a moment holds data
	cache  cacheState

	// The entries that a sync of the node commits under Posix, oldest first. Some may
	// have been committed already, for the sake of another node.
	entries []seq

	// The last entries of three kinds. Even Posix keeps each kind in order.
	lastNaming, lastResize, lastChmod seq

	// How far fsync and fdatasync commit the log under Linux.
	lastEntry, lastDataEntry seq
}

// cacheState is what the recorder knows of how a file may differ from its last snapshot.
type cacheState struct {
	written  pageSet  // by calls that have returned
	inFlight []*write // calls that may not have
	anywhere bool     // whether a mapping or a write that has ended could have changed any page
	modified time.Time

	mappings int   // the writable ones, and the writes in flight whose place is unknown
	unmapped int64 // the tick at which the last of those ended
	foreign  bool  // it was written outside the folder, where it may have been mapped

	// The mappings that are read-only until the program says otherwise, and whether the
	// file has ever been written through one of those.
	dormant int
	woken   bool

	bypassing int // calls in flight that drop the cached pages, or read past them

	// Whether a snapshot, or a sync, has relied on announcements since all of the
	// file was last read.
	partlyRead, syncedPartlyRead bool

	// Whether a call may have dirtied a page since the last sync of the whole file. The
	// kernel writes such a page, and can fail to, even if no byte of it has changed.
	dirtied bool

	reserved pageSet // by fallocate; merged
}

// A write is a call that has been announced.
type write struct {
	offset, length int64
	misplaced      bool // it may land elsewhere
}

// mapped reports whether the file counts as mapped writable.
func (c *cacheState) mapped() bool { return c.mappings > 0 || c.dormant > 0 && c.woken }

// mappedUntil returns the last tick at which the file could be rewritten unseen.
func (c *cacheState) mappedUntil() int64 {
	if c.mapped() || c.foreign {
		return math.MaxInt64
	}
	return c.unmapped
}

func (n *node) isDir() bool { return n.mode.IsDir() }

// inFolder reports whether the node has a name in the live folder.
func (n *node) inFolder() bool { return n.links > 0 || n.id == rootNode }

// editData returns the file's versions, for the recorder to change in place.
func (r *Recorder) editData(n *node) *fileVersions {
	if n.shared {
		n.data = n.data.clone()
		n.shared = false
	}
	r.unsynced[n.id] = n
	return n.data
}

func (r *Recorder) markDirtied(n *node) {
	n.cache.dirtied = true
	r.unsynced[n.id] = n
}

// follow starts to follow what lies at path. A file starts empty, and a directory
// with no names. It returns nil if it fails.
func (r *Recorder) follow(path string, found inode, id feed.FileID) *node {
	if len(r.nodes) > maxNames {
		r.fail(errTooLarge)
		return nil
	}
	n := &node{id: r.lastNode + 1, fileID: id, durable: found, mode: found.mode}
	if found.mode.IsRegular() || found.mode.IsDir() {
		handle, err := openAt(unix.AT_FDCWD, path, unix.O_RDONLY)
		if err != nil {
			r.fail(err)
			return nil
		}
		n.handle = handle
	}
	if found.mode.IsRegular() {
		n.data = &fileVersions{}
	}
	if found.mode.IsDir() {
		n.children = map[string]*node{}
	}
	r.lastNode = n.id
	r.nodes[n.id] = n
	r.byID[id] = n
	return n
}

// forget lets go of a node that no crash can bring back.
func (r *Recorder) forget(n *node) {
	if n.handle != nil {
		n.handle.Close()
	}
	if n.data != nil {
		r.pages -= len(n.data.live.pages)
	}
	for _, s := range n.entries {
		delete(r.pending, s) // only changes to its length and mode can be left
	}
	if r.byID[n.fileID] == n {
		delete(r.byID, n.fileID)
	}
	delete(r.nodes, n.id)
	delete(r.stale, n.id)
	delete(r.unsynced, n.id)
}

// follows reports whether a node has not been forgotten since a call on it began.
func (r *Recorder) follows(n *node) bool { return r.err == nil && r.nodes[n.id] == n }

// nodeAt returns the node that path leads to, or nil.
func (r *Recorder) nodeAt(path string) *node {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	return r.byID[feed.IDOf(info)]
}

// fileWith returns the regular file with that identity, or nil.
func (r *Recorder) fileWith(id feed.FileID) *node {
	n := r.byID[id]
	if n == nil || n.data == nil || r.err != nil {
		return nil
	}
	return n
}

func (r *Recorder) pathOf(s slot) string {
	dir := r.nodes[s.dir]
	if dir == nil {
		return path.Clean(s.name) // which is "." for the folder itself
	}
	return path.Join(r.pathOf(dir.name), s.name)
}

package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"example.com/commitlab/internal/iohook/feed"
)

// Recorder follows one folder. It outlives the processes that write there: what
// they left in the page cache stays at risk. It is safe for concurrent use.
//
// It hears of syncs from a supervisor that watches it, and takes whatever else is
// written as unsynced. If it loses track of the folder, [Recorder.Observe]
// reports the cause from then on.
type Recorder struct {
	dir string

	// The lock guards all that follows, and every node. The recorder's unexported
	// methods run under it, and leave their errors in err.
	mu  sync.Mutex
	err error
	now stamp

	nodes    nodeSet
	byID     map[feed.FileID]*node
	lastNode nodeID
	pages    int // of data in all nodes

	// While announcers is above 0, every change is announced, and only the stale files
	// can differ from their last snapshots. period counts the times it has fallen to 0.
	announcers, period int
	stale              nodeSet
	unsynced           nodeSet // holds every file that is dirtied, or is not all durable

	durable     tree
	pending     map[seq]*entry // the log
	lastOnSlot  map[slot]seq
	lastDirMove seq
	committed   marks
}

type nodeSet map[nodeID]*node

// sorted keeps a recording repeatable, which the order of a map would not.
func (s nodeSet) sorted() []*node { return sortedValues(s) }

func sortedValues[K ~int | ~int64, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

var errClosed = errors.New("the recorder is closed")

// NewRecorder starts to follow dir, and takes what it holds now as durable.
func NewRecorder(dir string) (*Recorder, error) { return NewRecorderOf(dir, &Folder{}) }

// NewRecorderOf is [NewRecorder] for a dir into which folder has been written. The
// recorder shares the folder's pages, and learns which of the holes in dir stand
// for zeros that a program wrote.
func NewRecorderOf(dir string, folder *Folder) (*Recorder, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	r := &Recorder{
		dir: dir, nodes: nodeSet{}, byID: map[feed.FileID]*node{}, stale: nodeSet{}, unsynced: nodeSet{},
		durable: tree{}, pending: map[seq]*entry{}, lastOnSlot: map[slot]seq{},
	}
	r.followRoot()
	r.snapshotAllNames()
	for _, n := range r.nodes {
		if n.data != nil {
			r.readAsDurable(n, folder)
		}
	}
	r.commitAll()
	if err := r.err; err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Recorder) followRoot() {
	info, err := os.Stat(r.dir)
	switch {
	case err != nil:
		r.fail(err)
	case !info.IsDir():
		r.fail(errors.New("not a directory"))
	default:
		r.follow(r.dir, inode{mode: fs.ModeDir | info.Mode().Perm(), owner: ownerIn(info)}, feed.IDOf(info))
	}
}

// Dir returns the absolute path of the folder.
func (r *Recorder) Dir() string { return r.dir }

// Close lets go of the folder's files. Moments stay valid.
func (r *Recorder) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range r.nodes {
		r.forget(n)
	}
	r.fail(errClosed)
}

func (r *Recorder) fail(err error) {
	if r.err == nil {
		r.err = fmt.Errorf("record %s: %w", r.dir, classifyRead(err))
	}
}

// Observe compares the live folder with the durable image. For a moment that
// really was, nothing may write to the folder meanwhile.
func (r *Recorder) Observe() (*Moment, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.snapshotEverything()
	if r.err != nil {
		return nil, r.err
	}
	m := &Moment{
		durable: maps.Clone(r.durable), log: sortedValues(r.pending), committed: r.committed,
		inodes: make(map[nodeID]inode, len(r.nodes)), files: make(map[nodeID]*fileVersions, len(r.nodes)),
	}
	for id, n := range r.nodes {
		m.inodes[id] = n.durable
		if n.data != nil && n.mentions > 0 {
			m.files[id] = n.data
			n.shared = true
		}
	}
	return m, nil
}

func (r *Recorder) tick() stamp {
	r.now.tick++
	return r.now
}

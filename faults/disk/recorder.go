package disk

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"example.com/commitlab/internal/iohook"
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

	mu        sync.Mutex
	err       error
	now       stamp
	nodes     map[nodeID]*node
	byID      map[feed.FileID]*node
	lastNode  nodeID
	pages     int  // of data in all nodes
	live      tree // the names as last seen
	durable   tree // shared with moments
	log       log  // shared with moments
	committed seq  // how much of the log Linux holds durable
}

// A node is a file or directory. It is held open, so that its inode number is
// not used again while a crash could bring it back.
type node struct {
	id     nodeID
	fileID feed.FileID
	handle *os.File
	data   *fileVersions // nil for a directory
	name   slot          // the latest
	links  int
	mapped bool

	// How far fsync and fdatasync commit the log under Linux.
	lastEntry, lastDataEntry seq
}

var errClosed = errors.New("the recorder is closed")

// NewRecorder starts to follow dir, and takes what it holds now as durable.
func NewRecorder(dir string) (*Recorder, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	r := &Recorder{dir: dir, nodes: map[nodeID]*node{}, byID: map[feed.FileID]*node{}, live: tree{}}
	if root := r.open(dir); root != nil && root.data != nil {
		r.fail(errors.New("not a directory"))
	}
	if r.err == nil {
		r.snapshotAllNames(true)
	}
	if err := r.err; err != nil {
		r.Close()
		return nil, err
	}
	r.durable, r.log, r.committed = maps.Clone(r.live), nil, r.now.after
	return r, nil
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
		r.err = fmt.Errorf("record %s: %w", r.dir, err)
	}
}

// Observe compares the live folder with the durable image. For a moment that
// really was, nothing may write to the folder meanwhile.
func (r *Recorder) Observe() (*Moment, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.snapshotAllNames(false)
		r.snapshotAllData()
	}
	if r.err != nil {
		return nil, r.err
	}
	m := &Moment{durable: r.durable, log: r.log, committed: r.committed, files: map[nodeID]*fileVersions{}}
	for id, n := range r.nodes {
		if n.data != nil {
			m.files[id] = n.data
		}
	}
	return m, nil
}

// feeder is a recorder as a [feed.Feed], which documents its methods.
type feeder struct{ *Recorder }

func init() {
	feed.Of = func(recorder any) feed.Feed { return feeder{recorder.(*Recorder)} }
}

func (r feeder) Perform(call iohook.Call, do func(iohook.Call) error) error {
	if call.Op != iohook.Sync && call.Op != iohook.Write {
		return r.change(call, do)
	}
	info, err := os.Stat(call.Path)
	if err != nil {
		return do(call) // the file has been removed
	}
	id := feed.IDOf(info)
	if call.Op == iohook.Write {
		err := do(call)
		if err == nil {
			r.Wrote(id, call.Offset, call.Length)
		}
		return err
	}
	r.Mapped(id) // this feed does not tell which files are
	finish := r.BeginSync(id, feed.Scope{Offset: call.Offset, Length: call.Length, DataOnly: call.Length != 0})
	err = do(call)
	finish(err == nil)
	return err
}

// change runs a call that changes a name or a length, and records its effect,
// whatever the call claims.
func (r *Recorder) change(call iohook.Call, do func(iohook.Call) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return do(call)
	}
	r.snapshotAllData() // tells the writes before this entry from those after
	err := do(call)
	switch call.Op {
	case iohook.Truncate, iohook.Allocate:
		if n := r.nodeAt(call.Path); n != nil && n.data != nil {
			r.snapshotLength(n, call.Op, err == nil)
		}
	case iohook.Rename:
		// What moves in from outside may well have been synced there.
		r.snapshotNames(true, call.Path, call.To)
	default:
		r.snapshotNames(false, call.Path)
		if n := r.nodeAt(call.Path); n != nil && n.data != nil {
			r.snapshotData(n) // a Create may have truncated it
		}
	}
	return err
}

func (r feeder) Name(id feed.FileID) (string, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.byID[id]
	if n == nil {
		return "", false
	}
	return r.pathOf(n.name), true
}

func (r feeder) Discover() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.snapshotAllNames(false)
	}
}

func (r feeder) Wrote(id feed.FileID, offset, length int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.byID[id]; n != nil && n.data != nil && length > 0 && slices.ContainsFunc(n.data.dirty, dirtyPage.cleanAfterFailedSync) {
		n.data = new(n.data.rewritten(pagesOf(offset, length), r.tick().tick))
	}
}

func (r feeder) Mapped(id feed.FileID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.byID[id]; n != nil {
		n.mapped = true
	}
}

func (r *Recorder) tick() stamp {
	r.now.tick++
	return r.now
}

//go:build linux && (amd64 || arm64)

package supervisor

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// When Linux fails to write a page back, it notes the error in the file, and each
// open file reports it once, at its next sync (see fsync(2), and errseq in the
// kernel's documentation). So a thread that syncs through its own open file and drops
// the error does not hide it from the others, while a second sync through the same
// open file succeeds. A file that is opened later gets the error only if nobody has
// been told yet. syncfs keeps the same account once more, for the whole file system.

// writebackErrors are the failures that have still to be reported.
type writebackErrors struct {
	// Syncs end under this lock, so that none can succeed between another's failure
	// and the entry of that failure here.
	mu         sync.Mutex
	files      map[feed.FileID]*account
	fileSystem account
}

// An account says who has still to hear of the failures in a file or a file system.
type account struct {
	unreported bool // nobody has been told of the latest
	owed       map[openFileID]bool
}

// A syncer identifies the open file through which a sync is made. If that has no
// tag yet, it gets one only if mark is set.
type syncer func(mark bool) openFileID

func (r *request) throughDescriptor(f openFile) syncer {
	return func(mark bool) openFileID { return r.supervisor.openFileOf(r.thread, f.fd, f.id, mark) }
}

func (r *request) throughMapping(t target, m mapping) syncer {
	return func(bool) openFileID { return r.watch.mappings.openFileOf(t.id, m) }
}

func (e *writebackErrors) failed(id feed.FileID) {
	if e.files == nil {
		e.files = map[feed.FileID]*account{}
	}
	e.files[id] = &account{unreported: true}
	e.fileSystem.unreported = true
}

// concludeSync records how a sync of one file ends, and returns its error.
func (r *request) concludeSync(t target, call Call, answer Answer, through syncer, finish func(succeeded bool)) error {
	if answer == Kill {
		return r.fail(call, answer, "")
	}
	errs := &r.watch.writeback
	errs.mu.Lock()
	defer errs.mu.Unlock()
	if answer != Proceed {
		finish(false)
		if !t.dir() { // a folder has no pages to write back
			errs.failed(t.id)
		}
	}
	owed := r.collect(errs.files[t.id], through, func(id feed.FileID) bool { return id == t.id })
	switch {
	case answer != Proceed:
		return r.fail(call, answer, "")
	case owed:
		return r.repeat(call) // Linux then commits nothing, so the sync is left unfinished
	}
	finish(true)
	return nil
}

// concludeSyncfs is concludeSync for the whole file system.
func (r *request) concludeSyncfs(call Call, answer Answer, through syncer) error {
	if answer == Kill {
		return r.fail(call, answer, "")
	}
	errs := &r.watch.writeback
	errs.mu.Lock()
	defer errs.mu.Unlock()
	if answer == Proceed {
		r.watch.feed.SyncAll() // unlike fsync, it does all its work before it looks for an old error
	} else {
		for _, id := range r.watch.feed.FailSyncAll() {
			errs.failed(id)
		}
		errs.fileSystem.unreported = true
	}
	owed := r.collect(&errs.fileSystem, through, func(id feed.FileID) bool { return id.Device == r.watch.scratch.device })
	switch {
	case answer != Proceed:
		return r.fail(call, answer, "")
	case owed:
		return r.repeat(call)
	}
	return nil
}

func (r *request) repeat(call Call) error {
	r.fault = &Fault{Call: call, Errno: unix.EIO, Repeat: true}
	return unix.EIO
}

// owesError reports whether the next sync of a file through this open file would fail.
func (r *request) owesError(id feed.FileID, through syncer) bool {
	errs := &r.watch.writeback
	errs.mu.Lock()
	defer errs.mu.Unlock()
	a := errs.files[id]
	return a != nil && (a.unreported || a.owed[through(false)])
}

// collect reports whether an account owes an error to an open file, and strikes it off.
// concerns tells which files the account is about.
func (r *request) collect(a *account, through syncer, concerns func(feed.FileID) bool) bool {
	if a == nil || !a.unreported && len(a.owed) == 0 {
		return false
	}
	if a.unreported {
		// This is the first report, so the error is owed to just what is open now.
		a.unreported = false
		a.owed = r.openFiles(concerns)
		delete(a.owed, through(true))
		return true
	}
	id := through(false)
	if !a.owed[id] {
		return false
	}
	delete(a.owed, id)
	if id.guessed() {
		r.supervisor.doubt(fmt.Errorf("after a failed sync the program syncs through another descriptor, "+
			"which may or may not share the first one's open file, and %w", errCannotBorrow))
	}
	return true
}

// openFiles finds the open files of all the program's processes. It reads every
// descriptor, which is why it runs only once for each failure.
func (r *request) openFiles(concerns func(feed.FileID) bool) map[openFileID]bool {
	found := map[openFileID]bool{}
	for _, t := range r.supervisor.program.liveThreads() {
		fds, _ := t.descriptors() // the process may have just ended
		for _, fd := range fds {
			var stat unix.Stat_t
			err := unix.Stat(t.fdPath(fd), &stat)
			if id := idOf(&stat); err == nil && concerns(id) {
				found[r.supervisor.openFileOf(t, fd, id, true)] = true
			}
		}
	}
	mappings, _ := r.watch.allMappings() // it has raised any doubt
	for _, m := range mappings {
		if t := r.watch.fileOf(m); t.followed && concerns(t.id) {
			found[r.watch.mappings.openFileOf(t.id, m)] = true
		}
	}
	return found
}

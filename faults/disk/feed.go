package disk

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/internal/iohook/feed"
)

// feeder is a recorder as a [feed.Feed], which documents its methods.
type feeder struct{ *Recorder }

func init() {
	feed.Of = func(recorder any) feed.Feed { return feeder{recorder.(*Recorder)} }
}

func (r feeder) Announce() (stop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.snapshotEverything() // for what has changed while nobody announced it
	r.announcers++
	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.announcers--
		if r.announcers == 0 {
			r.endPeriod()
		}
	})
}

// endPeriod ends the writes and mappings that are still open. Their program has been
// killed, or the next announcer will tell of them again.
func (r *Recorder) endPeriod() {
	r.period++
	for _, n := range r.nodes {
		n.cache.bypassing = 0
	}
	for _, n := range r.stale {
		c := &n.cache
		for _, w := range c.inFlight {
			c.written = c.written.add(pagesOf(w.offset, w.length))
		}
		if c.mapped() {
			c.unmapped = r.tick().tick
		}
		c.inFlight, c.mappings, c.dormant = nil, 0, 0
	}
}

// ending returns a function that runs end once, unless endPeriod has made it needless.
func (r *Recorder) ending(end func()) func() {
	period := r.period
	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.period == period {
			end()
		}
	})
}

func (r feeder) Perform(call iohook.Call, do func(iohook.Call) error) error {
	run := func() error { return do(call) }
	switch call.Op {
	case iohook.Rename:
		return r.changeNames(run, true, call.Path, call.To)
	case iohook.Create, iohook.Mkdir, iohook.Remove:
		return r.changeNames(run, false, call.Path)
	}
	info, err := os.Stat(call.Path)
	if err != nil {
		return run() // the file has been removed
	}
	id := feed.IDOf(info)
	switch call.Op {
	case iohook.Truncate:
		return r.ChangeFile(id, feed.Change{Kind: feed.Truncate}, run)
	case iohook.Allocate:
		return r.ChangeFile(id, feed.Change{Kind: feed.Allocate, Offset: call.Offset, Length: call.Length}, run)
	case iohook.Write:
		err := run()
		if err == nil && call.Length > 0 {
			finish := r.BeginWrite(id, call.Offset, call.Length)
			finish()
		}
		return err
	}
	r.MapWritable(id) // for good, as this feed does not tell which files are mapped
	finish := r.BeginSync(id, feed.Scope{Offset: call.Offset, Length: call.Length, DataOnly: call.Length != 0})
	err = run()
	finish(err == nil)
	return err
}

func (r feeder) ChangeNames(do func() error, paths ...string) error {
	return r.changeNames(do, true, paths...)
}

// changeNames runs a call and records its effect, whatever the call returns.
func (r feeder) changeNames(do func() error, foreign bool, paths ...string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return do()
	}
	r.snapshotStale() // tells the writes before this entry from those after
	slots := r.slotsAt(paths)
	err := do()
	if len(slots) == 0 && r.announcers == 0 {
		r.snapshotAllNames() // the call may have made several levels of directories
		return err
	}
	r.snapshotNames(slots, foreign)
	for _, at := range slots {
		n := r.nodes[at.dir].children[at.name]
		if n != nil && r.stale[n.id] != nil {
			r.snapshotData(n, false) // creating it again may have truncated it
		}
	}
	return err
}

func (r feeder) ChangeFile(id feed.FileID, change feed.Change, do func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.byID[id]
	if n == nil || r.err != nil {
		return do()
	}
	r.snapshotStale()
	err := do()
	switch {
	case n.handle == nil:
		r.snapshotNames([]slot{n.name}, false)
	case r.err == nil:
		r.snapshotChange(n, change, err == nil)
	}
	return err
}

func (r feeder) BeginWrite(id feed.FileID, offset, length int64) (finish func()) {
	if length <= 0 || offset < 0 {
		return r.MapWritable(id) // it too can change, or rewrite, any page
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.fileWith(id)
	if n == nil {
		return func() {}
	}
	c := &n.cache
	w := &write{offset: offset, length: length}
	for _, other := range c.inFlight {
		// Threads that share a position, or that append, are told the same offset, and
		// then the kernel puts one write behind the other.
		if other.misplaced || other.offset-offset < length && offset-other.offset < other.length {
			w.misplaced, other.misplaced = true, true
		}
	}
	c.inFlight = append(c.inFlight, w)
	r.noteWrite(n, pagesOf(offset, length))
	return r.ending(func() {
		c.inFlight = slices.DeleteFunc(c.inFlight, func(other *write) bool { return other == w })
		c.written = c.written.add(pagesOf(offset, length))
		c.anywhere = c.anywhere || w.misplaced
	})
}

func (r *Recorder) noteWrite(n *node, pages pageRange) {
	r.stale[n.id] = n
	if len(n.data.dirtyIn(pages)) > 0 {
		r.editData(n).redirty(pages, r.tick().tick)
	}
}

func (r feeder) MapWritable(id feed.FileID) (unmap func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.fileWith(id)
	if n == nil {
		return func() {}
	}
	n.cache.mappings++
	r.stale[n.id] = n
	return r.ending(func() {
		n.cache.mappings--
		n.cache.unmapped = r.tick().tick
		n.cache.anywhere = true
	})
}

func (r feeder) MapReadOnly(id feed.FileID) (unmap func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.fileWith(id)
	if n == nil {
		return func() {}
	}
	n.cache.dormant++
	r.stale[n.id] = n
	return r.ending(func() {
		if r.follows(n) {
			r.snapshotData(n, true)
		}
		n.cache.dormant--
		if n.cache.woken {
			n.cache.unmapped = r.tick().tick
		}
	})
}

func (r feeder) Adopt(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	info, err := os.Stat(path)
	if err != nil || r.err != nil || !info.Mode().IsRegular() {
		return
	}
	id := feed.IDOf(info)
	if r.byID[id] != nil || id.Device != r.nodes[rootNode].fileID.Device {
		return
	}
	// It may have a name in the folder after all, which nobody announced.
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		slots := r.slotsAt([]string{resolved})
		r.snapshotNames(slots, true)
	}
	if r.byID[id] != nil {
		return
	}
	n := r.follow(path, inode{mode: info.Mode().Perm(), owner: ownerIn(info)}, id)
	if n == nil {
		return
	}
	n.name = slot{name: feed.Nameless}
	n.cache.modified = info.ModTime()
	if info.Size() > 0 {
		r.readAsForeign(n)
	}
}

func (r feeder) NeedsSpace(id feed.FileID, offset, length int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.fileWith(id)
	if n == nil || length <= 0 {
		return true
	}
	if len(n.cache.written) > 0 {
		r.snapshotData(n, false)
	}
	pages := pagesOf(offset, length)
	for index := pages.first; index < pages.end; index++ {
		if !zerosOnlyRead.hasBlock(n.data.live.page(index)) && !n.cache.reserved.has(index) {
			return true
		}
	}
	return false
}

func (r feeder) Name(id feed.FileID) (string, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.byID[id]
	if n == nil {
		return "", false
	}
	// A file that has lost its name can come back in a crash, with what has been written
	// to it since. The names in a directory that has left cannot.
	if n.data == nil && !n.inFolder() {
		return "", false
	}
	return r.pathOf(n.name), true
}

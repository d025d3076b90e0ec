package disk

import (
	"fmt"
	"io/fs"
	"slices"
)

// This file brings the versions of files up to date with their live bytes.

// snapshotStale takes a snapshot of each file that may have changed since its last.
func (r *Recorder) snapshotStale() {
	files := r.stale
	if r.announcers == 0 {
		files = r.nodes
	}
	// Go's maps do not shrink, and the time to walk one follows its greatest size.
	r.stale = nodeSet{}
	for _, n := range files.sorted() {
		if n.data != nil {
			r.snapshotData(n, false)
		}
	}
}

// snapshotEverything does not rely on announcements. It reads every name, and all of
// each file that has been touched since the last time, so that a change which the
// supervisor missed is still found before a moment is taken.
func (r *Recorder) snapshotEverything() {
	r.snapshotAllNames()
	for _, n := range r.nodes.sorted() {
		if n.data == nil {
			continue
		}
		touched := r.stale[n.id] != nil || n.cache.partlyRead || n.cache.foreign
		if touched || r.announcers == 0 {
			r.snapshotData(n, true)
		}
	}
}

// snapshotData adds a version for each page of a file that has changed. Unless
// whole is set, it reads only the pages that may have.
func (r *Recorder) snapshotData(n *node, whole bool) {
	if r.err != nil {
		return
	}
	info, err := n.handle.Stat()
	if err != nil {
		r.fail(err)
		return
	}
	s := r.newSnapshot(n, info.Size())
	shrunk := info.Size() < n.data.live.size
	unexplained := len(s.written) == 0 && n.modifiedSinceSnapshot(info)
	whole = whole || s.anywhere || n.cache.dormant > 0 || shrunk || unexplained
	if shrunk {
		r.logResize(n, info.Size())
	}
	s.previous = n.data.live
	if whole {
		err = s.readFrom(0)
	} else {
		err = s.readWritten()
	}
	if err != nil {
		r.fail(err)
		return
	}
	r.addSnapshot(n, s)
	n.cache.modified = info.ModTime()
	n.cache.partlyRead = !whole
	if whole {
		n.cache.syncedPartlyRead = false
	}
}

func (n *node) modifiedSinceSnapshot(info fs.FileInfo) bool {
	return info.Size() != n.data.live.size || !info.ModTime().Equal(n.cache.modified)
}

// A snapshot gathers the pages of a file that differ from the previous one.
type snapshot struct {
	file     *node
	size     int64
	previous content
	written  pageSet // the pages for which writes were announced
	anywhere bool    // whether other pages may have been written too
	budget   int     // how many more pages the recorder may hold
	changes  []placedPage
}

// newSnapshot takes over the announcements of calls that have returned. A file with
// a mapping or with a write in flight stays stale.
func (r *Recorder) newSnapshot(n *node, size int64) *snapshot {
	c := &n.cache
	s := &snapshot{file: n, size: size, written: c.written, budget: maxPages - r.pages}
	s.anywhere = c.anywhere || c.mapped() || r.announcers == 0
	for _, w := range c.inFlight {
		s.written = s.written.add(pagesOf(w.offset, w.length))
		s.anywhere = s.anywhere || w.misplaced
	}
	s.written = s.written.merged()
	if len(s.written) > 0 || c.anywhere || c.mapped() {
		r.markDirtied(n)
	}
	c.written, c.anywhere = nil, false
	if c.mappings+c.dormant > 0 || len(c.inFlight) > 0 {
		r.stale[n.id] = n
	} else {
		delete(r.stale, n.id)
	}
	return s
}

// readWritten reads the announced pages, and all that the file has grown by.
func (s *snapshot) readWritten() error {
	tail := allPages.end
	if s.size > s.previous.size {
		tail = s.previous.size / PageSize
	}
	for _, pages := range s.written {
		pages.end = min(pages.end, tail)
		if err := readPages(s.file.handle, pages, s.size, s.compare); err != nil {
			return err
		}
	}
	return s.readFrom(tail)
}

// readFrom reads a file from a page to its end.
func (s *snapshot) readFrom(first int64) error {
	i, _ := s.previous.search(first)
	unread := s.previous.pages[i:]
	// Pages that the read passes over have become holes. Zeros stay as they were,
	// since a folder that was written out has holes in their place.
	passTo := func(index int64) {
		for len(unread) > 0 && unread[0].index <= index {
			if unread[0].index < index && !unread[0].blank() {
				s.changes = append(s.changes, placedPage{index: unread[0].index})
			}
			unread = unread[1:]
		}
	}
	err := readData(s.file.handle, first, s.size, func(index int64, bytes *[PageSize]byte) error {
		passTo(index)
		return s.compare(index, bytes)
	})
	passTo(allPages.end)
	return err
}

func (s *snapshot) compare(index int64, bytes *[PageSize]byte) error {
	previous := s.previous.page(index)
	if !previous.blank() && *previous.bytes == *bytes {
		return nil
	}
	found := copyPage(bytes, s.zerosAt(index, previous))
	if found == previous {
		return nil
	}
	if previous == nil {
		s.budget--
	}
	if s.budget < 0 {
		return fmt.Errorf("%s: %w", s.file.handle.Name(), errTooLarge)
	}
	s.changes = append(s.changes, placedPage{index, found})
	return nil
}

// zerosAt returns what it means if a page reads as zeros, and is no hole.
func (s *snapshot) zerosAt(index int64, previous *page) *page {
	switch {
	case !previous.blank() || s.written.has(index):
		return zeroPage
	case previous == nil && (s.anywhere || s.file.cache.foreign):
		return unsureZeros
	}
	return previous // nothing could have written it, so it was only read
}

// skipsTail reports whether the file ended inside a page, and was written only beyond it.
func (s *snapshot) skipsTail() bool {
	last := s.previous.size / PageSize
	return s.previous.size%PageSize != 0 && s.written.has(pagesIn(s.size)-1) && !s.written.has(last)
}

func (r *Recorder) addSnapshot(n *node, s *snapshot) {
	if len(s.changes) == 0 && s.size == s.previous.size {
		return
	}
	data := r.editData(n)
	r.pages -= len(data.live.pages)
	data.addSnapshot(s.size, s.changes, r.tick(), s.skipsTail())
	r.pages += len(data.live.pages)
	unannounced := func(change placedPage) bool { return !s.written.has(change.index) }
	if n.cache.dormant > 0 && slices.ContainsFunc(s.changes, unannounced) {
		n.cache.woken = true
		return
	}
	if s.anywhere || !n.cache.syncedPartlyRead {
		return
	}
	// A change that nobody announced may have come before a sync that did not read it.
	for _, change := range s.changes {
		if unannounced(change) {
			i, _ := searchDirty(data.dirty, change.index)
			data.dirty[i].doubt = writtenUnseen
		}
	}
}

// readAsDurable reads a file that the folder had from the start.
func (r *Recorder) readAsDurable(n *node, known *Folder) {
	info, err := n.handle.Stat()
	if err != nil {
		r.fail(err)
		return
	}
	file, _ := known.File(r.pathOf(n.name))
	previous := file.content.endingAt(info.Size())
	s := snapshot{file: n, size: info.Size(), previous: previous, anywhere: true}
	s.budget = maxPages - r.pages - len(previous.pages)
	if err := s.readFrom(0); err != nil {
		r.fail(err)
		return
	}
	pages := previous.with(s.changes).pages
	n.data.durable = content{s.size, slices.Clone(pages)}
	n.data.live = content{s.size, slices.Clone(pages)}
	n.cache.modified = info.ModTime()
	r.pages += len(pages)
}

// readAsForeign reads a file that was written outside the folder. Its bytes count
// as unsynced, since taking them as durable would pass a store that never syncs them.
func (r *Recorder) readAsForeign(n *node) {
	n.cache.foreign = true
	r.snapshotData(n, true)
	data := r.editData(n)
	data.arrived = r.now.tick
	// Its blocks may be older than any entry, so syncing them need commit none.
	for i := range data.dirty {
		data.dirty[i].versions[0].after = 0
	}
	for i := range data.growths {
		data.growths[i].after = 0
	}
}

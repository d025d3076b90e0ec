//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// A store through a mapping makes no system call, so the recorder has to compare all
// the bytes of a file that is mapped writable, and cannot prove that a page of it was
// not written again. It therefore pays to know exactly which files those are. The
// supervisor holds mmap. It does not hold munmap, which programs call all the time, but
// now and then looks at what is still mapped.
//
// Nor does it hold mprotect. A filter cannot tell a file's mapping from a thread's stack,
// and a held call can fail with EINTR, so threads would fail to start under a timer signal.
// A read-only mapping of a writable descriptor is therefore dormant: it counts as writable
// once a sync finds it so, or the recorder finds bytes that were written through it.

// mappedFiles are the followed files that have shared mappings.
type mappedFiles struct {
	feed feed.Feed

	// anyDormant is whether some mapping may be read-only now, and writable later.
	anyDormant atomic.Bool

	mu      sync.Mutex
	files   map[feed.FileID]*mappedFile
	sweepAt int
}

type mappedFile struct {
	unmap        func() // not nil while the recorder takes the file as writable
	unmapDormant func() // not nil while it may have a dormant mapping
	pending      int    // calls that may be about to map it

	// allMayWrite is whether each mapping is known to come from a descriptor that was open for writing.
	allMayWrite bool

	// The open file behind the mappings is latest, but for those in earlier, which are
	// keyed by their base. The supervisor sees the call that makes a mapping, but not
	// the address that it returns.
	latest  openFileID
	earlier map[uint64]openFileID
}

const firstSweep = 16

func newMappedFiles(f feed.Feed) *mappedFiles {
	return &mappedFiles{feed: f, files: map[feed.FileID]*mappedFile{}, sweepAt: firstSweep}
}

// note runs under the lock.
func (s *mappedFiles) note(id feed.FileID, writable bool) *mappedFile {
	file := s.files[id]
	if file == nil {
		file = new(mappedFile)
		s.files[id] = file
	}
	if writable && file.unmap == nil {
		file.unmap = s.feed.MapWritable(id)
	}
	return file
}

// found notes a mapping that exists.
func (s *mappedFiles) found(id feed.FileID, m mapping) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.note(id, m.writable)
	if !m.writable {
		s.noteDormant(id)
	}
}

// noteDormant runs under the lock.
func (s *mappedFiles) noteDormant(id feed.FileID) {
	s.anyDormant.Store(true)
	if file := s.note(id, false); file.unmapDormant == nil {
		file.unmapDormant = s.feed.MapReadOnly(id)
	}
}

// onlyDormant reports whether a file may have become writable without the recorder's knowing.
func (s *mappedFiles) onlyDormant(id feed.FileID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	file := s.files[id]
	return file != nil && file.unmapDormant != nil && file.unmap == nil
}

// expect notes a call that is about to map a file. The file stays on the list at least
// until the call has returned.
func (s *mappedFiles) expect(id feed.FileID, mayWrite, writable bool) (returned func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file := s.note(id, mayWrite && writable)
	if mayWrite && !writable {
		s.noteDormant(id)
	}
	file.pending++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		file.pending--
	}
}

// setOrigin notes the descriptor from which a file is about to be mapped. origin
// is zero if that is read-only. bases lists the mappings that the caller has of it so far.
func (s *mappedFiles) setOrigin(id feed.FileID, origin openFileID, bases func() []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file, mappedBefore := s.files[id]
	if !mappedBefore {
		file = s.note(id, false)
		file.allMayWrite = true
	}
	if origin == (openFileID{}) {
		file.allMayWrite = false
		return
	}
	if mappedBefore && (origin != file.latest || len(file.earlier) > 0) {
		earlier := map[uint64]openFileID{}
		for _, base := range bases() {
			earlier[base] = file.openFileAt(id, base)
		}
		file.earlier = earlier
	}
	file.latest = origin
}

func (f *mappedFile) openFileAt(id feed.FileID, base uint64) openFileID {
	if origin, ok := f.earlier[base]; ok {
		return origin
	}
	if f.latest == (openFileID{}) {
		return openFileID{file: id, address: base}
	}
	return f.latest
}

func (s *mappedFiles) openFileOf(id feed.FileID, m mapping) openFileID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.note(id, false).openFileAt(id, m.base())
}

func (s *mappedFiles) allMayWrite(id feed.FileID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files[id] != nil && s.files[id].allMayWrite
}

// crowded reports whether the list has doubled since it was last checked. Checking
// only then adds a constant to the cost of a call.
func (s *mappedFiles) crowded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.files) >= s.sweepAt
}

func (s *mappedFiles) has(id feed.FileID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files[id] != nil
}

// keepOnly forgets the files that have none of the mappings that list returns. They are
// matched by inode alone, since /proc and stat can disagree on the device.
func (s *mappedFiles) keepOnly(list func() (mappings []mapping, complete bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mappings, complete := list()
	mapped := map[uint64]bool{}
	for _, m := range mappings {
		mapped[m.id.Inode] = true
	}
	for id, file := range s.files {
		if !complete || mapped[id.Inode] || file.pending > 0 {
			continue
		}
		if file.unmap != nil {
			file.unmap()
		}
		if file.unmapDormant != nil {
			file.unmapDormant()
		}
		delete(s.files, id)
	}
	s.sweepAt = 2*len(s.files) + firstSweep
}

// allMappings returns the shared mappings of all the program's processes.
func (w *watch) allMappings() (all []mapping, complete bool) {
	complete = true
	for _, t := range w.program.liveThreads() {
		found, err := w.host.mappingsOf(t, 0, math.MaxUint64)
		all = append(all, found...)
		complete = complete && err == nil
		if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ESRCH) && !t.ended() {
			w.doubt(fmt.Errorf("cannot list the program's mappings: %w", err))
		}
	}
	return all, complete
}

// findMappings notes the mappings that were made before their files were followed.
func (w *watch) findMappings() {
	mappings, _ := w.allMappings() // it has raised any doubt
	for _, m := range mappings {
		if t := w.fileOf(m); t.followed {
			w.mappings.found(t.id, m)
		}
	}
}

// findWoken notes the dormant mappings that have been made writable.
func (w *watch) findWoken() {
	if !w.mappings.anyDormant.Load() {
		return
	}
	mappings, _ := w.allMappings() // it has raised any doubt
	for _, m := range mappings {
		if !m.writable {
			continue
		}
		if t := w.fileOf(m); t.followed {
			w.mappings.found(t.id, m)
		}
	}
}

// forgetUnmapped stops the program, since the kernel's list can leave out a mapping
// that is being changed.
func (w *watch) forgetUnmapped() {
	resume, err := w.program.stop()
	defer resume()
	if err == nil {
		w.running.finishIf(thread.outsideCalls)
		w.mappings.keepOnly(w.allMappings)
	}
}

// fileOf identifies a mapping's file. On btrfs and older overlayfs, the device
// or inode that /proc shows is not the one that stat gives, so the path decides.
func (w *watch) fileOf(m mapping) target {
	t := target{id: m.id}
	t.name, t.followed, t.watched = w.nameOf(m.id)
	if !t.followed {
		t, _ = w.identify(m.path) // shared memory and removed files have no path
	}
	return t
}

// mayWrite reports whether a mapping is writable, or could be made so.
func (r *request) mayWrite(m mapping, t target) bool {
	if m.writable || r.watch.mappings.allMayWrite(t.id) {
		return true
	}
	may, err := r.thread.mayWriteAt(m.start)
	if err != nil {
		r.unseen(err)
	}
	return may
}

func (r *request) mmap() reply {
	w := r.watch
	f := r.descriptor(r.int(4))
	t := f.target
	if !f.usable() || !t.followed || !t.regular() {
		return letRun
	}
	if r.supervisor.options.Reads {
		if answer := r.offer(t, Call{Op: Map, Offset: int64(r.args[5]), Length: int64(r.args[1])}); answer != letRun {
			return answer
		}
	}
	if r.int(3)&unix.MAP_SHARED == 0 {
		return letRun
	}
	if w.mappings.crowded() {
		w.forgetUnmapped()
	}
	mayWrite, writable := f.flags&unix.O_ACCMODE == unix.O_RDWR, r.int(2)&unix.PROT_WRITE != 0
	var origin openFileID
	if mayWrite {
		origin = r.supervisor.openFileOf(r.thread, f.fd, t.id, true)
	}
	w.mappings.setOrigin(t.id, origin, func() (bases []uint64) {
		for _, m := range r.mappingsIn(0, math.MaxUint64) {
			if m.id.Inode == t.id.Inode {
				bases = append(bases, m.base())
			}
		}
		return bases
	})
	w.running.afterReturn(r.thread, w.mappings.expect(t.id, mayWrite, writable))
	return letRun
}

// madviseRemove refuses to punch a hole through a mapping, as a file system without holes would.
func (r *request) madviseRemove() reply {
	from, to, ok := r.addressRange()
	if !ok {
		return letRun
	}
	for _, m := range r.mappingsIn(from, to) {
		if r.watch.fileOf(m).followed {
			return r.refuse("MADV_REMOVE", unix.EOPNOTSUPP)
		}
	}
	return letRun
}

//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// An openFile is one of the caller's descriptors, as it was when it was inspected.
type openFile struct {
	target
	fd       int
	position int64
	flags    int
}

func (f openFile) writable() bool {
	access := f.flags & unix.O_ACCMODE
	return access == unix.O_WRONLY || access == unix.O_RDWR
}

// inspect reads the state of a descriptor. If it is not ok, the kernel will fail the call.
func (r *request) inspect(t target, fd int) (f openFile, ok bool) {
	info, err := readFields(r.thread.proc(fmt.Sprint("fdinfo/", fd)))
	if err != nil {
		r.unseen(err)
		return f, false
	}
	f = openFile{target: t, fd: fd, position: int64(info.number("pos", 10)), flags: int(info.number("flags", 8))}
	return f, f.flags&unix.O_PATH == 0
}

// writableFile returns a descriptor, if it is open for writing on a regular file
// that the recorder follows.
func (r *request) writableFile(fd int) (openFile, bool) {
	t := r.descriptor(fd)
	if !t.followed || !t.regular() {
		return openFile{}, false
	}
	f, ok := r.inspect(t, fd)
	return f, ok && f.writable()
}

var errCannotBorrow = errors.New("the supervisor may not copy the program's descriptors (pidfd_getfd)")

// borrow runs use on a copy of a process's descriptor, which shares its position
// and flags. It returns errCannotBorrow where that is forbidden.
func (h *host) borrow(pid, fd int, want feed.FileID, use func(fd int) error) error {
	defer holdForks()()
	return h.borrowAnother(pid, fd, want, use)
}

// borrowAnother is borrow, for use inside it.
func (h *host) borrowAnother(pid, fd int, want feed.FileID, use func(fd int) error) error {
	if h.cannotBorrow.Load() {
		return errCannotBorrow
	}
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return errCannotBorrow
	}
	defer unix.Close(process)
	copied, err := unix.PidfdGetfd(process, fd, 0)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		h.cannotBorrow.Store(true)
	}
	if err != nil {
		return errCannotBorrow
	}
	defer unix.Close(copied)
	// The copy comes from the main thread, and the caller may have descriptors of its own.
	var stat unix.Stat_t
	if unix.Fstat(copied, &stat) != nil || (feed.FileID{Device: stat.Dev, Inode: stat.Ino}) != want {
		return errCannotBorrow
	}
	return use(copied)
}

// holdForks keeps the harness from starting a process, for as long as the supervisor
// has a copy of one of the program's open files. A child has all our descriptors
// until it calls exec, so a lock taken with flock would outlive the program's close.
//
// It must not be called twice over, nor under the recorder's lock.
func holdForks() (release func()) {
	syscall.ForkLock.RLock()
	return syscall.ForkLock.RUnlock
}

func (r *request) borrow(f openFile, use func(fd int) error) error {
	return r.supervisor.host.borrow(r.pid, f.fd, f.id, use)
}

// reopen runs use on a new descriptor for the same file, with the same position and flags.
func (r *request) reopen(f openFile, use func(fd int) error) error {
	const inherited = unix.O_APPEND | unix.O_DIRECT | unix.O_SYNC
	fd, err := unix.Open(f.reach, f.flags&inherited|unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		r.unseen(fmt.Errorf("%w, nor open %s again: %w", errCannotBorrow, f.name, err))
		return err
	}
	defer unix.Close(fd)
	if _, err := unix.Seek(fd, f.position, io.SeekStart); err != nil {
		return err
	}
	return use(fd)
}

// withFile is for calls that do not move the position. Borrowing comes first, since
// the file's mode may by now forbid opening it again.
func (r *request) withFile(f openFile, use func(fd int) error) error {
	err := r.borrow(f, use)
	if errors.Is(err, errCannotBorrow) {
		return r.reopen(f, use)
	}
	return err
}

// An openFileID identifies what one open call made: the kernel's "open file
// description", which descriptors share after dup and fork, and which a mapping keeps.
//
// The kernel shows no name for it, and holding a copy would keep its locks alive. So
// the supervisor gives it a tag with F_SETSIG. That number lives in the open file,
// and has no effect on one that is not set up to send signals.
type openFileID struct {
	file feed.FileID
	tag  int

	// Where descriptors cannot be borrowed, these stand in for the tag.
	pid, fd int

	// address stands in for all of them, for a mapping whose mmap call was not seen.
	address uint64
}

func (id openFileID) guessed() bool { return id.pid != 0 }

// A tagger hands out the tags of each file in turn.
type tagger struct {
	mu   sync.Mutex
	last map[feed.FileID]int
}

const maxTag = 64 // the highest signal number

// openFileOf identifies the open file behind a descriptor. If that has no tag yet,
// it gets one only if mark is set.
func (s *Supervisor) openFileOf(pid, fd int, file feed.FileID, mark bool) openFileID {
	id := openFileID{file: file}
	err := s.host.borrow(pid, fd, file, func(fd int) (err error) {
		s.tags.mu.Lock()
		defer s.tags.mu.Unlock()
		id.tag, err = unix.FcntlInt(uintptr(fd), unix.F_GETSIG, 0)
		if err != nil || id.tag != 0 || !mark {
			return err
		}
		if s.tags.last == nil {
			s.tags.last = map[feed.FileID]int{}
		}
		id.tag = s.tags.last[file]%maxTag + 1
		s.tags.last[file] = id.tag
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETSIG, id.tag)
		return err
	})
	if err != nil {
		return openFileID{file: file, pid: pid, fd: fd}
	}
	return id
}

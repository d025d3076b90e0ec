//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"fmt"
	"io"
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

// usable is false for a descriptor that is closed, or was opened with O_PATH. The
// kernel fails a call that needs more of it than its file's name.
func (f openFile) usable() bool { return f.exists() && f.flags&unix.O_PATH == 0 }

// descriptor returns one of the caller's descriptors, as it was when the request first looked.
func (r *request) descriptor(fd int) openFile {
	f := r.peek(fd)
	if f.exists() {
		f.target = r.watch.targetOf(r.thread.fdPath(fd), &f.stat)
	}
	return f
}

// peek is descriptor without asking the recorder about the file.
func (r *request) peek(fd int) openFile {
	if r.peeked != nil && r.peeked.fd == fd {
		return *r.peeked
	}
	f := openFile{fd: fd}
	if fd < 0 {
		return f
	}
	err := r.peekAtCopy(&f)
	if errors.Is(err, errCannotBorrow) {
		err = r.peekInProc(&f)
	}
	if err != nil {
		f = openFile{fd: fd}
		if !errors.Is(err, unix.EBADF) {
			r.unseen(err)
		}
	}
	r.peeked = &f
	return f
}

// peekAtCopy is several times as fast as peekInProc.
func (r *request) peekAtCopy(f *openFile) error {
	defer holdForks()()
	copied, err := r.supervisor.copyFromThread(r.thread, f.fd)
	if err != nil {
		return err
	}
	defer unix.Close(copied)
	if err := unix.Fstat(copied, &f.stat); err != nil {
		return err
	}
	f.flags, err = unix.FcntlInt(uintptr(copied), unix.F_GETFL, 0)
	if err == nil && f.regular() && f.usable() {
		f.position, _ = unix.Seek(copied, 0, io.SeekCurrent) // some files in /proc and /sys have none
	}
	return err
}

func (r *request) peekInProc(f *openFile) error {
	if err := unix.Stat(r.thread.fdPath(f.fd), &f.stat); err != nil {
		return err
	}
	if f.is(unix.S_IFSOCK) || f.is(unix.S_IFCHR) {
		return nil // no handler asks for their flags
	}
	info, err := readFields(r.thread.proc(fmt.Sprint("fdinfo/", f.fd)))
	f.position, f.flags = int64(info.number("pos", 10)), int(info.number("flags", 8))
	return err
}

// writableFile returns a descriptor, if it is open for writing on a regular file
// that the recorder follows.
func (r *request) writableFile(fd int) (openFile, bool) {
	f := r.descriptor(fd)
	return f, f.followed && f.regular() && f.writable()
}

var errCannotBorrow = errors.New("the supervisor may not copy the program's descriptors (pidfd_getfd)")

// copyFromThread copies a descriptor out of a thread's own table.
func (s *Supervisor) copyFromThread(t thread, fd int) (copied int, err error) {
	if s.host.cannotBorrow.Load() || s.host.noThreadPidfds.Load() {
		return 0, errCannotBorrow
	}
	err = s.program.handles.use(handleKey{t, pidfdFile}, func(pidfd int) (err error) {
		copied, err = unix.PidfdGetfd(pidfd, fd, 0)
		return err
	})
	if errors.Is(err, unix.EINVAL) {
		s.host.noThreadPidfds.Store(true)
		return 0, errCannotBorrow
	}
	return copied, s.host.noteForbidden(err)
}

// copyFromProcess copies a descriptor out of the main thread's table, which is all that older kernels can do.
func (s *Supervisor) copyFromProcess(t thread, fd int) (int, error) {
	if s.host.cannotBorrow.Load() {
		return 0, errCannotBorrow
	}
	pidfd, err := unix.PidfdOpen(s.program.processOf(t), 0)
	if err != nil {
		return 0, s.host.noteForbidden(err)
	}
	defer unix.Close(pidfd)
	copied, err := unix.PidfdGetfd(pidfd, fd, 0)
	return copied, s.host.noteForbidden(err)
}

func (h *host) noteForbidden(err error) error {
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		h.cannotBorrow.Store(true)
		return errCannotBorrow
	}
	return err
}

// borrow runs use on a copy of a thread's descriptor, which shares its position and
// flags. It returns errCannotBorrow if there is no copy that leads to the wanted file.
func (s *Supervisor) borrow(t thread, fd int, want feed.FileID, use func(fd int) error) error {
	defer holdForks()()
	return s.borrowAnother(t, fd, want, use)
}

// borrowAnother is borrow, for use inside it.
func (s *Supervisor) borrowAnother(t thread, fd int, want feed.FileID, use func(fd int) error) error {
	copied, err := s.copyFromThread(t, fd)
	if errors.Is(err, errCannotBorrow) {
		copied, err = s.copyFromProcess(t, fd)
	}
	if err != nil {
		return errCannotBorrow
	}
	defer unix.Close(copied)
	var stat unix.Stat_t
	if unix.Fstat(copied, &stat) != nil || idOf(&stat) != want {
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
	return r.supervisor.borrow(r.thread, f.fd, f.id, use)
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

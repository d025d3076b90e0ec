//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/iohook/feed"
)

// A request is one held system call.
type request struct {
	*notification
	supervisor *Supervisor
	*watch           // nil only for traps of the class always
	failed     *Call // the call that was answered Fail or Short
}

// int returns an argument that is a C int.
func (r *request) int(i int) int { return int(int32(r.args[i])) }

// unseen notes that the call could not be inspected, unless the fault is the
// caller's and the kernel will tell it so.
func (r *request) unseen(err error) {
	for _, theirs := range []error{unix.EFAULT, unix.ENOENT, unix.ENOTDIR, unix.ENAMETOOLONG, unix.ELOOP, unix.ESRCH} {
		if errors.Is(err, theirs) {
			return
		}
	}
	if r.supervisor.listener.waiting(r.id) {
		r.supervisor.doubt(fmt.Errorf("cannot inspect system call %d of thread %d: %w", r.number, r.thread, err))
	}
}

// ask has the call decided. Kill is carried out here, and also stands for a
// caller that has died meanwhile.
func (r *request) ask(call Call) Answer {
	answer := Proceed
	if r.decide != nil && r.supervisor.listener.waiting(r.id) {
		call.observe = func(whileStopped func()) (*disk.Moment, error) {
			return r.supervisor.observe(r.watch, whileStopped)
		}
		answer = r.decide(call)
	}
	if !r.supervisor.listener.waiting(r.id) {
		return Kill
	}
	if (answer == Fail || answer == Short) && !call.Infallible {
		r.failed = &call
	}
	if answer == Kill {
		r.supervisor.program.kill()
		_ = unix.Kill(int(r.thread), unix.SIGKILL) // in case it has left the tree and the group
	}
	return answer
}

// A target is a file or a name that a call is about.
type target struct {
	reach   string // a path that leads the supervisor to it
	watched bool
	name    string      // relative to the folder, if watched
	fileID  feed.FileID // for a file
}

// file identifies the file that path leads to.
func (r *request) file(path string) target {
	t := target{reach: path}
	info, err := os.Stat(path)
	if err != nil {
		if !errors.Is(err, unix.EACCES) || strings.HasPrefix(path, "/proc/") {
			r.unseen(err)
		}
		return t
	}
	t.fileID = feed.IDOf(info)
	t.name, t.watched = r.feed.Name(t.fileID)
	return t
}

func (r *request) descriptor(fd int) target {
	if fd < 0 {
		return target{}
	}
	return r.file(r.thread.fdPath(fd))
}

// path reads a path argument, and returns it in a form that works from here.
func (r *request) path(dirFD int, address uint64) string {
	path, err := r.thread.readString(address)
	if err != nil {
		r.unseen(err)
	}
	if path == "" {
		return ""
	}
	if rest, ok := strings.CutPrefix(path, "/proc/self/"); ok {
		return r.thread.proc(rest)
	}
	if rest, ok := strings.CutPrefix(path, "/dev/fd/"); ok {
		return r.thread.proc("fd/" + rest)
	}
	if !filepath.IsAbs(path) {
		return r.thread.fdPath(dirFD) + "/" + path
	}
	return path
}

// name identifies a name, which need not exist, by the directory that it is in.
func (r *request) name(dirFD int, address uint64) target {
	t := target{reach: r.path(dirFD, address)}
	// Not filepath.Dir, which would resolve ".." without following links.
	dirPath, base := filepath.Split(strings.TrimRight(t.reach, "/"))
	if base == "" || base == "." || base == ".." {
		return t
	}
	if dir := r.file(dirPath); dir.watched {
		t.watched, t.name = true, filepath.Join(dir.name, base)
	}
	return t
}

// recorded returns the path by which the recorder knows a name.
func (r *request) recorded(t target) string {
	if t.watched {
		return filepath.Join(r.recorder.Dir(), t.name)
	}
	return t.reach
}

// openFile is the state of one of the caller's descriptors.
type openFile struct{ position, flags int64 }

// writable returns the state of a descriptor, and whether it is open for writing.
func (r *request) writable(fd int) (f openFile, ok bool) {
	if err := r.thread.numbers(fmt.Sprint("fdinfo/", fd), map[string]*int64{"pos": &f.position, "flags": &f.flags}); err != nil {
		r.unseen(err)
		return f, false
	}
	return f, f.flags&unix.O_ACCMODE != unix.O_RDONLY
}

// reopen runs use on a descriptor of the supervisor's own for a file.
func (r *request) reopen(t target, flags int, use func(fd int) error) error {
	fd, err := unix.Open(t.reach, flags|unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		r.unseen(err)
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

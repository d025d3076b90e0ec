//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// A request is one held system call.
type request struct {
	*notification
	trap       *trap
	supervisor *Supervisor
	watch      *watch // nil only for a trap that is always handled

	peeked   *openFile  // the descriptor that was looked at last
	status   procFields // of the thread, once it has been needed
	handles  []int      // the supervisor's own descriptors, to close when the call is answered
	fault    *Fault     // what the reply delivers
	answered bool
}

func (r *request) serve() {
	defer r.watch.calls.Done()
	r.watch.running.returned(r.thread)
	r.watch.checkRoom()
	answer := r.trap.handle(r)
	for _, fd := range r.handles {
		unix.Close(fd)
	}
	if r.answered {
		return
	}
	// A call that just runs has had no effect so far, so it does no harm if it arrives again.
	if answer != letRun {
		r.secure()
	}
	if r.fault != nil && r.watch.Delivered != nil && r.waiting() {
		r.watch.Delivered(*r.fault)
	}
	r.supervisor.listener.send(r.id, answer)
}

// runNow lets the call run before its handler has returned.
func (r *request) runNow() {
	r.secure()
	r.supervisor.listener.send(r.id, letRun)
	r.answered = true
}

func (r *request) secure() {
	if r.supervisor.host.restartsAnswered.Load() {
		r.supervisor.listener.secure(r.id)
	}
}

func (r *request) waiting() bool { return r.supervisor.listener.waiting(r.id) }

// int returns an argument that is a C int.
func (r *request) int(i int) int { return int(int32(r.args[i])) }

// mode returns an argument that is a file mode.
func (r *request) mode(i int) uint32 { return uint32(uint16(r.args[i])) }

// unseen notes that the call could not be inspected, unless the fault is the
// caller's and the kernel will tell it so.
func (r *request) unseen(err error) {
	for _, theirs := range []error{unix.EFAULT, unix.ENOTDIR, unix.ENAMETOOLONG, unix.ELOOP, unix.ESRCH} {
		if errors.Is(err, theirs) {
			return
		}
	}
	// A closed descriptor is missing from /proc. So is a whole process, if /proc hides it.
	if errors.Is(err, unix.ENOENT) && unix.Access(r.thread.proc("fd"), unix.F_OK) == nil {
		return
	}
	if r.waiting() {
		r.supervisor.doubt(fmt.Errorf("cannot inspect %s in thread %d: %w", r.trap.name, r.thread, err))
	}
}

// ask has the call decided. Kill is carried out here, and also stands for a
// caller that has died meanwhile.
func (r *request) ask(call *Call) Answer {
	call.Syscall, call.observe = r.trap.name, r.watch.observe
	call.Thread, call.suspend = int(r.thread), r.suspend
	answer := Proceed
	if r.watch.Decide != nil && r.waiting() {
		if call.Op == Sync {
			r.mayTakeLong()
		}
		answer = r.watch.Decide(*call)
	}
	if !r.waiting() {
		return Kill
	}
	if answer == Kill {
		r.supervisor.program.kill()
	}
	return answer
}

func (r *request) suspend() (process int, err error) {
	program := r.supervisor.program
	program.stopping.Lock()
	defer program.stopping.Unlock()
	_, err = program.stopProcesses()
	return program.processOf(r.thread), err
}

// fail returns the error with which a call that does not proceed is answered, and
// notes the fault. unrealistic is for [Fault.Unrealistic].
func (r *request) fail(call Call, answer Answer, unrealistic string) error {
	errno := unix.ENOSPC
	switch call.Op {
	case Sync, Remove, Truncate, Read: // none of which needs free space
		errno = unix.EIO
	case Open:
		errno = unix.EMFILE
	case Map:
		errno = unix.ENOMEM
	}
	if answer != Kill {
		r.fault = &Fault{Call: call, Errno: errno, Unrealistic: unrealistic}
	}
	return errno
}

// refuse answers as a kernel or file system without the feature would.
func (r *request) refuse(feature string, errno unix.Errno) reply {
	const enough = 64 // a program that tries every number must not fill the report
	refused := r.supervisor.refused
	refused.Lock()
	defer refused.Unlock()
	if len(refused.features) < enough {
		refused.features[feature] = true
	}
	return outcome(0, errno)
}

// blame looks at the error of a call that the supervisor made for the program.
// Some errors come from the supervisor's own circumstances, and the program must
// not be judged by what it makes of those.
func (r *request) blame(err error) error {
	switch {
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		r.supervisor.doubt(fmt.Errorf("%w: %s in %s: %w", ErrNoSpace, r.trap.name, r.watch.scratch.dir, err))
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE), errors.Is(err, unix.ENOMEM):
		r.supervisor.doubt(fmt.Errorf("the supervisor could not carry out %s: %w", r.trap.name, err))
	}
	return err
}

// A target is a file or folder that a call is about. The zero value is none.
type target struct {
	reach string // a path that leads the supervisor to it
	stat  unix.Stat_t
	id    feed.FileID
	name  string // relative to the folder

	followed bool // by the recorder
	watched  bool // followed, and in the folder: only these calls are decided
}

func (t target) exists() bool        { return t.stat.Mode != 0 }
func (t target) is(kind uint32) bool { return t.stat.Mode&unix.S_IFMT == kind }
func (t target) regular() bool       { return t.is(unix.S_IFREG) }
func (t target) dir() bool           { return t.is(unix.S_IFDIR) }

func idOf(stat *unix.Stat_t) feed.FileID { return feed.FileID{Device: stat.Dev, Inode: stat.Ino} }

// identify returns the file that a path leads to.
func (w *watch) identify(reach string) (target, error) {
	var stat unix.Stat_t
	if err := unix.Stat(reach, &stat); err != nil {
		return target{}, err
	}
	return w.targetOf(reach, &stat), nil
}

func (w *watch) targetOf(reach string, stat *unix.Stat_t) target {
	t := target{reach: reach, stat: *stat, id: idOf(stat)}
	t.name, t.followed, t.watched = w.nameOf(t.id)
	return t
}

// held returns the file behind one of the supervisor's own descriptors.
func (r *request) held(fd int) target {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		r.unseen(err)
		return target{}
	}
	return r.watch.targetOf(ownPath(fd), &stat)
}

func (w *watch) nameOf(id feed.FileID) (name string, followed, watched bool) {
	name, followed = w.feed.Name(id)
	if name == feed.Nameless {
		_, watched = w.tmpFiles.Load(id)
		return name, followed, watched
	}
	return name, followed, followed
}

// askAbout is ask for a call on a file. A file beside the folder gets no faults.
func (r *request) askAbout(t target, call *Call) Answer {
	call.Path, call.Syscall = t.name, r.trap.name
	if !t.watched {
		return Proceed
	}
	return r.ask(call)
}

//go:build linux && (amd64 || arm64)

package supervisor

import (
	"cmp"
	"encoding/binary"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/internal/iohook/feed"
)

// The kernel does not say when a call that was let run has finished. So the
// supervisor makes the calls that change names and lengths itself, for the
// recorder to take them one at a time and see their effect.

// recordedAs gives the recorder's name for each of those calls.
var recordedAs = map[Op]iohook.Op{
	Create: iohook.Create, Mkdir: iohook.Mkdir, Rename: iohook.Rename,
	Remove: iohook.Remove, Truncate: iohook.Truncate, Allocate: iohook.Allocate,
}

// change has a call decided, and then has the recorder run do.
func (r *request) change(call Call, recorded iohook.Call, do func() error) error {
	if r.ask(call) == Proceed {
		return r.feed.Perform(recorded, func(iohook.Call) error { return do() })
	}
	if call.Op == Remove {
		return unix.EIO
	}
	return unix.ENOSPC
}

func (r *request) changeName(op Op, t target, do func() error) error {
	return r.change(Call{Op: op, Path: t.name}, iohook.Call{Op: recordedAs[op], Path: r.recorded(t)}, do)
}

func (r *request) masked(mode uint32) uint32 {
	umask, err := r.thread.status("Umask")
	if err != nil {
		r.unseen(err)
	}
	return mode &^ uint32(umask)
}

func exists(t target) bool {
	_, err := os.Lstat(t.reach)
	return err == nil
}

func (r *request) open(dirFD int, address uint64, flags int, mode uint32) reply {
	if flags&unix.O_DSYNC != 0 {
		r.supervisor.syncedOpens.Store(true)
	}
	if r.watch == nil || flags&(unix.O_CREAT|unix.O_TRUNC) == 0 || flags&unix.O_PATH != 0 {
		return letRun
	}
	t := r.name(dirFD, address)
	if !t.watched {
		return letRun
	}
	op := Create
	if info, err := os.Lstat(t.reach); err == nil {
		op = Truncate
		if flags&unix.O_TRUNC == 0 || flags&unix.O_EXCL != 0 || !info.Mode().IsRegular() {
			return letRun
		}
	}
	fd := -1
	err := r.changeName(op, t, func() (err error) {
		fd, err = unix.Open(t.reach, flags|unix.O_CLOEXEC, r.masked(mode))
		return err
	})
	if err != nil {
		return outcome(0, err)
	}
	defer unix.Close(fd)
	return outcome(r.supervisor.listener.give(r.id, fd, flags))
}

// openat2 is an open whose limits on resolving the path are not enforced here.
func (r *request) openat2() reply {
	var how [16]byte // flags and mode, of struct open_how
	if err := r.thread.read(r.args[2], how[:]); err != nil {
		r.unseen(err)
		return letRun
	}
	return r.open(r.int(0), r.args[1], int(binary.LittleEndian.Uint64(how[:])), binary.LittleEndian.Uint32(how[8:]))
}

func (r *request) mkdir(dirFD int, address uint64, mode uint32) reply {
	t := r.name(dirFD, address)
	if !t.watched {
		return letRun
	}
	if exists(t) {
		return outcome(0, unix.EEXIST)
	}
	return outcome(0, r.changeName(Mkdir, t, func() error { return unix.Mkdir(t.reach, r.masked(mode)) }))
}

func (r *request) remove(dirFD int, address uint64, flags int) reply {
	t := r.name(dirFD, address)
	if !t.watched {
		return letRun
	}
	if _, err := os.Lstat(t.reach); err != nil {
		return outcome(0, err)
	}
	return outcome(0, r.changeName(Remove, t, func() error { return unix.Unlinkat(cwd, t.reach, flags) }))
}

func (r *request) rename(fromFD int, fromAddress uint64, toFD int, toAddress uint64, flags int) reply {
	from, to := r.name(fromFD, fromAddress), r.name(toFD, toAddress)
	if !from.watched && !to.watched {
		return letRun
	}
	return outcome(0, r.change(
		Call{Op: Rename, Path: cmp.Or(from.name, from.reach), To: cmp.Or(to.name, to.reach)},
		iohook.Call{Op: iohook.Rename, Path: r.recorded(from), To: r.recorded(to)},
		func() error { return unix.Renameat2(cwd, from.reach, cwd, to.reach, uint(flags)) }))
}

func (r *request) link(fromFD int, fromAddress uint64, toFD int, toAddress uint64, flags int) reply {
	to := r.name(toFD, toAddress)
	if !to.watched {
		return letRun
	}
	from := r.path(fromFD, fromAddress)
	if from == "" && flags&unix.AT_EMPTY_PATH != 0 {
		from, flags = r.thread.fdPath(fromFD), unix.AT_SYMLINK_FOLLOW
	}
	// As with a rename, the file may come from outside, with bytes synced there.
	return outcome(0, r.change(Call{Op: Create, Path: to.name},
		iohook.Call{Op: iohook.Rename, Path: r.recorded(to), To: r.recorded(to)},
		func() error { return unix.Linkat(cwd, from, cwd, to.reach, flags) }))
}

func (r *request) truncate() reply { return r.truncateFile(r.file(r.path(cwd, r.args[0]))) }

func (r *request) ftruncate() reply { return r.truncateFile(r.writableDescriptor(r.int(0))) }

// writableDescriptor counts a descriptor as watched only if it is open for writing.
func (r *request) writableDescriptor(fd int) target {
	t := r.descriptor(fd)
	if t.watched {
		_, t.watched = r.writable(fd)
	}
	return t
}

func (r *request) truncateFile(t target) reply {
	if !t.watched {
		return letRun
	}
	size := int64(r.args[1])
	return outcome(0, r.changeLength(Call{Op: Truncate, Length: size}, t, func(fd int) error { return unix.Ftruncate(fd, size) }))
}

func (r *request) changeLength(call Call, t target, do func(fd int) error) error {
	call.Path = t.name
	return r.change(call, iohook.Call{Op: recordedAs[call.Op], Path: t.reach}, func() error { return r.reopen(t, 0, do) })
}

func (r *request) fallocate() reply {
	t := r.writableDescriptor(r.int(0))
	if !t.watched {
		return letRun
	}
	mode, offset, length := uint32(r.args[1]), int64(r.args[2]), int64(r.args[3])
	err := r.changeLength(Call{Op: Allocate, Offset: offset, Length: length}, t, func(fd int) error {
		return unix.Fallocate(fd, mode, offset, length)
	})
	switch {
	case err != nil:
	case mode&(unix.FALLOC_FL_COLLAPSE_RANGE|unix.FALLOC_FL_INSERT_RANGE) != 0:
		r.supervisor.doubt(errors.New("the program shifts a file's bytes with fallocate, which the disk model cannot follow"))
	case mode&(unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_ZERO_RANGE) != 0:
		// These zeros are an entry of the file system's log, not pages that could
		// be lost on their own. Taking them as durable raises no false alarm.
		r.feed.BeginSync(t.fileID, feed.Scope{Offset: offset, Length: length})(true)
	}
	return outcome(0, err)
}

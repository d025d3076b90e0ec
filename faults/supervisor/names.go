//go:build linux && (amd64 || arm64)

package supervisor

import (
	"bytes"
	"encoding/binary"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// The kernel does not say when a call that was let run has finished. So the
// supervisor makes the calls that change names and lengths itself, for the
// recorder to take them one at a time and see their effect. A call that the kernel
// is sure to fail is let run, which gives the caller exactly the kernel's error.

// changeNames has a call decided, and then has the recorder run do as the caller.
func (r *request) changeNames(call Call, do func() error, changed ...entry) error {
	if answer := r.ask(&call); answer != Proceed {
		return r.fail(call, answer, "")
	}
	return r.recordNames(do, changed...)
}

func (r *request) recordNames(do func() error, changed ...entry) error {
	var paths []string
	for _, e := range changed {
		paths = append(paths, e.reach())
	}
	return r.blame(r.watch.feed.ChangeNames(func() error { return r.asCaller(do) }, paths...))
}

// create handles a call that makes a new name.
func (r *request) create(op Op, e entry, do func() error) reply {
	if e.exists() {
		// The call is not worth deciding. It is not let run either, in case another
		// thread removes the name first.
		return outcome(0, r.recordNames(do, e))
	}
	return outcome(0, r.changeNames(Call{Op: op, Path: e.name}, do, e))
}

// createWithMode handles a call that makes a new name for a new file.
func (r *request) createWithMode(op Op, path pathArgument, mode uint32, do func(e entry, mode uint32) error) reply {
	e, ok := r.entryAt(path)
	if !ok || !e.watched {
		return letRun
	}
	mode, lost := r.creationMode(ownPath(e.dirFD), mode)
	return r.create(op, e, func() error {
		if err := do(e, mode); err != nil {
			return err
		}
		return addModeBits(e.reach(), lost)
	})
}

func (r *request) mkdir(path pathArgument, mode uint32) reply {
	return r.createWithMode(Mkdir, path, mode, func(e entry, mode uint32) error { return unix.Mkdirat(e.dirFD, e.base, mode) })
}

func (r *request) mknod(path pathArgument, mode uint32, device int) reply {
	return r.createWithMode(Create, path, mode, func(e entry, mode uint32) error { return unix.Mknodat(e.dirFD, e.base, mode, device) })
}

func (r *request) symlink(textAddress uint64, path pathArgument) reply {
	e, ok := r.entryAt(path)
	if !ok || !e.watched {
		return letRun
	}
	text, err := r.thread.readString(textAddress)
	if err != nil {
		r.unseen(err)
		return letRun
	}
	return r.create(Create, e, func() error { return unix.Symlinkat(text, e.dirFD, e.base) })
}

func (r *request) remove(path pathArgument, flags int) reply {
	e, ok := r.entryAt(path)
	if !ok || !e.watched {
		return letRun
	}
	do := func() error { return unix.Unlinkat(e.dirFD, e.base, flags) }
	if !e.exists() {
		return outcome(0, r.recordNames(do, e)) // as in create
	}
	return outcome(0, r.changeNames(Call{Op: Remove, Path: e.name}, do, e))
}

func (r *request) rename(fromPath, toPath pathArgument, flags int) reply {
	from, fromOK := r.entryAt(fromPath)
	to, toOK := r.entryAt(toPath)
	if !fromOK || !toOK || !from.watched && !to.watched {
		return letRun
	}
	err := r.changeNames(Call{Op: Rename, Path: from.name, To: to.name}, func() error {
		return unix.Renameat2(from.dirFD, from.base, to.dirFD, to.base, uint(flags))
	}, from, to)
	if err == nil && from.watched != to.watched {
		r.watch.findMappings() // what came from outside may be mapped already
	}
	return outcome(0, err)
}

func (r *request) link(fromPath, toPath pathArgument, flags int) reply {
	to, ok := r.entryAt(toPath)
	if !ok || !to.watched || flags&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return letRun
	}
	lookUpFlags := flags & unix.AT_EMPTY_PATH
	if flags&unix.AT_SYMLINK_FOLLOW == 0 {
		lookUpFlags |= unix.AT_SYMLINK_NOFOLLOW
	}
	from := r.fileAt(fromPath, lookUpFlags)
	if !from.exists() {
		return letRun
	}
	answer := r.create(Create, to, func() error {
		return unix.Linkat(cwd, from.reach, to.dirFD, to.base, unix.AT_SYMLINK_FOLLOW)
	})
	if !from.followed {
		r.watch.findMappings() // as in rename
	}
	return answer
}

// bind gives a socket a name. The supervisor cannot make this call itself, as the
// socket would then report the supervisor's form of the path as its address.
func (r *request) bind() reply {
	const familySize = 2
	if r.int(2) <= familySize || r.int(2) > unix.SizeofSockaddrUnix {
		return letRun
	}
	address := make([]byte, r.int(2))
	if err := r.thread.read(r.args[1], address); err != nil {
		r.unseen(err)
		return letRun
	}
	if binary.LittleEndian.Uint16(address) != unix.AF_UNIX {
		return letRun
	}
	path, _, _ := bytes.Cut(address[familySize:], []byte{0})
	p, ok := r.placeOf(cwd, string(path), 0)
	if !ok {
		return letRun
	}
	if e, ok := r.entry(p); ok && e.watched {
		w := r.watch
		w.running.afterReturn(r.thread, func() {
			_ = w.feed.ChangeNames(func() error { return nil }, filepath.Join(w.scratch.dir, e.name)) // it returns that nil
		})
	}
	return letRun
}

//go:build linux && (amd64 || arm64)

package supervisor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// An opening is a held open call that may create or empty a file.
type opening struct {
	*request
	where  place
	flags  int
	mode   uint32
	strict bool // openat2 rejects the flags and modes that open ignores

	lostModeBits uint32 // see [request.creationMode]
	opened       int    // the supervisor's descriptor
}

func (r *request) open(path pathArgument, flags int, mode uint32) reply {
	if flags&openingFlags == 0 {
		return r.openExisting(path, flags)
	}
	where, ok := r.place(path, 0)
	if !ok {
		return letRun
	}
	o := opening{request: r, where: where, flags: flags, mode: mode}
	return o.handle()
}

func (r *request) openat2() reply {
	size := r.args[3]
	if size < unix.SizeofOpenHow || size > uint64(os.Getpagesize()) {
		return letRun
	}
	raw := make([]byte, size)
	if err := r.thread.read(r.args[2], raw); err != nil {
		r.unseen(err)
		return letRun
	}
	if len(bytes.TrimRight(raw, "\x00")) > unix.SizeofOpenHow {
		return r.refuse("a newer form of openat2", unix.E2BIG)
	}
	var how unix.OpenHow
	_, _ = binary.Decode(raw, binary.LittleEndian, &how) // raw is long enough
	if how.Flags&openingFlags == 0 {
		return r.openExisting(r.at(0), int(how.Flags))
	}
	if how.Mode > math.MaxUint32 {
		return letRun
	}
	where, ok := r.place(r.at(0), how.Resolve)
	if !ok {
		return letRun
	}
	o := opening{request: r, where: where, flags: int(how.Flags), mode: uint32(how.Mode), strict: true}
	return o.handle()
}

func (o *opening) has(flags int) bool { return o.flags&flags == flags }

func (o *opening) handle() reply {
	if o.has(unix.O_PATH) {
		return letRun // it overrides the other flags
	}
	exclusive := o.has(unix.O_CREAT | unix.O_EXCL)
	lookUpFlags := o.flags & unix.O_NOFOLLOW
	if exclusive {
		lookUpFlags = unix.O_NOFOLLOW
	}
	fd, err := o.lookUp(o.where, lookUpFlags)
	switch {
	case errors.Is(err, unix.ENOENT) && o.has(unix.O_CREAT):
		return o.createFile()
	case err != nil || exclusive:
		return letRun
	case o.has(tmpFileBit):
		return o.createUnnamed(o.held(fd))
	case o.has(unix.O_TRUNC):
		return o.empty(o.held(fd))
	case o.supervisor.options.Reads:
		return o.offer(o.held(fd), Call{Op: Open})
	}
	return letRun
}

// newName returns the name that the call creates. That is the one in its path,
// unless it is a symbolic link to a file that does not exist.
func (o *opening) newName() (entry, bool) {
	const maxLinks = 40 // as in the kernel
	e, ok := o.entry(o.where)
	for range maxLinks {
		if !ok {
			break
		}
		text, err := os.Readlink(e.reach())
		if err != nil {
			break
		}
		e, ok = o.entry(place{dirFD: e.dirFD, path: text})
	}
	return e, ok
}

func (o *opening) createFile() reply {
	e, ok := o.newName()
	if !ok || !e.watched || !o.hasFreeDescriptor() {
		return letRun
	}
	call := Call{Op: Create, Path: e.name}
	if answer := o.ask(&call); answer != Proceed {
		return outcome(0, o.fail(call, answer, ""))
	}
	o.mode, o.lostModeBits = o.creationMode(ownPath(e.dirFD), o.mode)
	defer holdForks()()
	return o.give(o.watch.feed.ChangeNames(o.perform, e.reach()))
}

// createUnnamed handles O_TMPFILE. The recorder follows the file from the start, so
// that it knows what has been synced if the file gets a name.
func (o *opening) createUnnamed(dir target) reply {
	if !dir.watched || !dir.dir() || !o.hasFreeDescriptor() {
		return letRun
	}
	call := Call{Op: Create, Path: feed.Nameless}
	if answer := o.ask(&call); answer != Proceed {
		return outcome(0, o.fail(call, answer, ""))
	}
	o.mode, o.lostModeBits = o.creationMode(dir.reach, o.mode)
	defer holdForks()()
	err := o.perform()
	if err == nil {
		o.watch.tmpFiles.Store(o.held(o.opened).id, true)
		o.watch.feed.Adopt(ownPath(o.opened))
	}
	return o.give(err)
}

func (o *opening) empty(t target) reply {
	if !t.followed || !t.regular() || !o.hasFreeDescriptor() {
		return letRun
	}
	call := Call{Op: Truncate}
	if answer := o.askAbout(t, &call); answer != Proceed {
		return outcome(0, o.fail(call, answer, ""))
	}
	defer holdForks()()
	return o.give(o.watch.feed.ChangeFile(t.id, feed.Change{Kind: feed.Truncate}, o.perform))
}

// perform opens the file as the caller.
func (o *opening) perform() error {
	return o.asCaller(func() (err error) {
		flags := o.flags | unix.O_CLOEXEC
		if o.strict {
			how := unix.OpenHow{Flags: uint64(flags), Mode: uint64(o.mode), Resolve: o.where.resolve}
			o.opened, err = unix.Openat2(o.where.dirFD, o.where.path, &how)
		} else {
			o.opened, err = unix.Openat(o.where.dirFD, o.where.path, flags, o.mode)
		}
		if err == nil {
			// This fails only if another user made the file first, whose mode then stands.
			_ = addModeBits(ownPath(o.opened), o.lostModeBits)
		}
		return err
	})
}

// give hands the caller the descriptor that perform opened, or its error.
func (o *opening) give(err error) reply {
	if err != nil {
		return outcome(0, o.blame(err))
	}
	defer unix.Close(o.opened)
	return outcome(o.supervisor.listener.give(o.id, o.opened, o.flags))
}

// hasFreeDescriptor reports whether the caller may open one more file. If not, the
// kernel fails the call before it creates or empties anything.
func (r *request) hasFreeDescriptor() bool {
	limit := int(r.thread.limit(openFilesLimit))
	var stat unix.Stat_t
	if limit > 0 && unix.Lstat(r.thread.fdPath(limit-1), &stat) != nil {
		return true // the last number is free, and the others need not be counted
	}
	fds, _ := r.thread.descriptors() // if they cannot be listed, giving one will tell
	free := limit
	for _, fd := range fds {
		if fd < limit {
			free--
		}
	}
	return free > 0
}

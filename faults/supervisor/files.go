//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// This file handles the calls that change a file other than by writing to it.

// exceedsSizeLimit reports whether the caller may not make a file this long. The
// supervisor's own limit is another, so such a call is left to the kernel, which
// fails it and sends the caller SIGXFSZ.
func (r *request) exceedsSizeLimit(t target, size int64) bool {
	return size > t.stat.Size && size > r.thread.limit(fileSizeLimit)
}

func (r *request) truncate() reply {
	t := r.fileAt(r.path(0), 0)
	if !t.followed || !t.regular() {
		return letRun
	}
	return r.changeLength(t, func(change feed.Change, size int64) error {
		return r.watch.feed.ChangeFile(t.id, change, func() error {
			return r.asCaller(func() error { return unix.Truncate(t.reach, size) })
		})
	})
}

func (r *request) ftruncate() reply {
	f, ok := r.writableFile(r.int(0))
	if !ok {
		return letRun
	}
	return r.changeLength(f.target, func(change feed.Change, size int64) error {
		return r.changeOpenFile(f, change, func(fd int) error { return unix.Ftruncate(fd, size) })
	})
}

func (r *request) changeLength(t target, do func(change feed.Change, size int64) error) reply {
	call := Call{Op: Truncate, Length: int64(r.args[1])}
	if call.Length < 0 || r.exceedsSizeLimit(t, call.Length) {
		return letRun
	}
	if answer := r.askAbout(t, &call); answer != Proceed {
		return outcome(0, r.fail(call, answer, ""))
	}
	return outcome(0, r.blame(do(feed.Change{Kind: feed.Truncate}, call.Length)))
}

func (r *request) changeOpenFile(f openFile, change feed.Change, do func(fd int) error) error {
	return r.withFile(f, func(fd int) error {
		return r.watch.feed.ChangeFile(f.id, change, func() error { return do(fd) })
	})
}

// allocationKinds has the modes of fallocate that the disk model knows.
var allocationKinds = map[uint32]feed.ChangeKind{
	0:                            feed.Allocate,
	unix.FALLOC_FL_UNSHARE_RANGE: feed.Allocate,
	unix.FALLOC_FL_PUNCH_HOLE:    feed.PunchHole,
	unix.FALLOC_FL_ZERO_RANGE:    feed.ZeroRange,
}

func (r *request) fallocate() reply {
	f, ok := r.writableFile(r.int(0))
	mode, offset, length := uint32(r.args[1]), int64(r.args[2]), int64(r.args[3])
	if !ok || offset < 0 || length <= 0 || offset > math.MaxInt64-length {
		return letRun
	}
	kind, known := allocationKinds[mode&^unix.FALLOC_FL_KEEP_SIZE]
	if !known {
		return r.refuse(fmt.Sprintf("fallocate with mode %#x", mode), unix.EOPNOTSUPP)
	}
	// Only tmpfs applies the limit to a call that keeps the length.
	growsOrIsPlain := mode&unix.FALLOC_FL_KEEP_SIZE == 0 || kind == feed.Allocate
	if growsOrIsPlain && r.exceedsSizeLimit(f.target, offset+length) {
		return letRun
	}
	call := Call{Op: Allocate, Offset: offset, Length: length}
	if answer := r.askAbout(f.target, &call); answer != Proceed {
		// Even over blocks that the file has: XFS reserves space before it looks.
		return outcome(0, r.fail(call, answer, ""))
	}
	err := r.changeOpenFile(f, feed.Change{Kind: kind, Offset: offset, Length: length}, func(fd int) error {
		for {
			// Older tmpfs gives up at any signal, and this one was not the caller's.
			if err := unix.Fallocate(fd, mode, offset, length); !errors.Is(err, unix.EINTR) {
				return err
			}
		}
	})
	if kind == feed.ZeroRange && errors.Is(err, unix.EOPNOTSUPP) {
		// tmpfs lacks it. To make up for that here would not help the program, which would
		// meet the error in its recovery of a crash state, where nothing supervises it.
		return r.refuse("FALLOC_FL_ZERO_RANGE", unix.EOPNOTSUPP)
	}
	return outcome(0, r.blame(err))
}

func (r *request) fchmod() reply {
	f := r.descriptor(r.int(0))
	if !f.followed || !f.usable() {
		return letRun
	}
	// With the caller's credentials, the supervisor can follow only its own links in /proc.
	fd, ok := r.hold(f.reach)
	if !ok {
		return letRun
	}
	return r.chmod(r.held(fd), r.mode(1))
}

func (r *request) chmod(t target, mode uint32) reply {
	if !t.followed || t.is(unix.S_IFLNK) {
		return letRun
	}
	return outcome(0, r.blame(r.watch.feed.ChangeFile(t.id, feed.Change{Kind: feed.Chmod}, func() error {
		return r.asCaller(func() error { return unix.Chmod(t.reach, mode) })
	})))
}

func (r *request) setxattr(t target) reply {
	if !t.watched {
		return letRun
	}
	attribute, err := r.thread.readString(r.args[1])
	if err != nil {
		r.unseen(err)
		return letRun
	}
	// cp and sed set a file's mode this way, and turn to chmod where there are no ACLs.
	if strings.HasPrefix(attribute, "system.posix_acl_") {
		return r.refuse("access control lists", unix.EOPNOTSUPP)
	}
	r.supervisor.doubt(fmt.Errorf("the program sets the extended attribute %q of %s, and a crash state holds none", attribute, t.name))
	return letRun
}

// readingIoctls are the requests about a file that are known to change nothing.
var readingIoctls = map[uint32]bool{
	unix.FS_IOC_GETFLAGS: true,
	0x00000002:           true, // FIGETBSZ
	0x80087601:           true, // FS_IOC_GETVERSION
	0x801c581f:           true, // FS_IOC_FSGETXATTR
	0xc020660b:           true, // FS_IOC_FIEMAP
	0x800c581e:           true, // XFS_IOC_DIOINFO
}

// ioctl refuses all other requests. Each file system has its own, some of which
// move bytes or make writes synchronous, so programs are ready to do without them.
func (r *request) ioctl() reply {
	t, command := r.descriptor(r.int(0)), uint32(r.args[1])
	switch {
	case !t.followed || !t.regular() && !t.dir() || readingIoctls[command]:
		return letRun
	case command == unix.FICLONE || command == unix.FICLONERANGE || command == unix.FIDEDUPERANGE:
		return r.refuse("file cloning", unix.EOPNOTSUPP) // as on ext4
	}
	return r.refuse(fmt.Sprintf("ioctl %#x", command), unix.ENOTTY)
}

//go:build linux && (amd64 || arm64)

package supervisor

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// This file lists the system calls that the filter holds. Every call that can
// change or sync a file is modelled, is refused as a kernel or file system without
// it would refuse it, or leaves the recording in doubt. syscalls_test.go lists all
// the other calls, and fails if Linux has one that is in neither list.

// A trap holds one system call, and says how to handle it.
type trap struct {
	number int32
	name   string
	handle func(*request) reply
	when   condition

	// With [Options.Reads], more calls are held.
	onlyForReads bool
	whenReading  *condition // takes the place of when

	counted bool // by [Supervisor.Syncs]
	writes  bool // to a descriptor, which may make it a sync too
	always  bool // handled even while no folder is watched
}

const (
	cwd = unix.AT_FDCWD

	tmpFileBit   = unix.O_TMPFILE &^ unix.O_DIRECTORY
	openingFlags = unix.O_CREAT | unix.O_TRUNC | tmpFileBit
	waitingFlags = unix.SYNC_FILE_RANGE_WAIT_BEFORE | unix.SYNC_FILE_RANGE_WAIT_AFTER
)

var traps = slices.Concat(syncTraps, writeTraps, nameTraps, fileTraps, readTraps, legacyTraps, refusedTraps, doubtfulTraps)

var syncTraps = []trap{
	{number: unix.SYS_FSYNC, name: "fsync", counted: true, handle: func(r *request) reply { return r.fsync(false) }},
	{number: unix.SYS_FDATASYNC, name: "fdatasync", counted: true, handle: func(r *request) reply { return r.fsync(true) }},
	{number: unix.SYS_MSYNC, name: "msync", counted: true, handle: (*request).msync, when: hasBit(2, unix.MS_SYNC)},
	{number: unix.SYS_SYNC, name: "sync", counted: true, handle: (*request).syncAll},
	{number: unix.SYS_SYNCFS, name: "syncfs", counted: true, handle: (*request).syncfs},
	{number: unix.SYS_SYNC_FILE_RANGE, name: "sync_file_range", handle: (*request).syncFileRange, when: hasBit(3, waitingFlags)},
	{number: unix.SYS_FADVISE64, name: "fadvise64", handle: (*request).evict, when: equals(3, unix.FADV_DONTNEED)},
}

var writeTraps = []trap{
	{number: unix.SYS_WRITE, name: "write", writes: true, handle: func(r *request) reply { return r.write(writeForm{}) }},
	{number: unix.SYS_WRITEV, name: "writev", writes: true, handle: func(r *request) reply { return r.write(writeForm{vector: true}) }},
	{number: unix.SYS_PWRITE64, name: "pwrite64", writes: true, handle: func(r *request) reply { return r.write(writeForm{positioned: true}) }},
	{number: unix.SYS_PWRITEV, name: "pwritev", writes: true, handle: func(r *request) reply { return r.write(writeForm{vector: true, positioned: true}) }},
	{number: unix.SYS_PWRITEV2, name: "pwritev2", writes: true, handle: (*request).pwritev2},
	{number: unix.SYS_SENDFILE, name: "sendfile", writes: true, handle: (*request).sendfile},
	{number: unix.SYS_SPLICE, name: "splice", writes: true, handle: (*request).spliceOrCopy},
	{number: unix.SYS_COPY_FILE_RANGE, name: "copy_file_range", writes: true, handle: (*request).spliceOrCopy},
	{number: unix.SYS_MMAP, name: "mmap", handle: (*request).mmap, when: sharedFileMapping, whenReading: anyFileMapping},
}

var nameTraps = []trap{
	{number: unix.SYS_OPENAT, name: "openat", when: hasBit(2, openingFlags), whenReading: anyOpen, handle: func(r *request) reply {
		return r.open(r.at(0), r.int(2), r.mode(3))
	}},
	{number: unix.SYS_OPENAT2, name: "openat2", handle: (*request).openat2},
	{number: unix.SYS_MKDIRAT, name: "mkdirat", handle: func(r *request) reply { return r.mkdir(r.at(0), r.mode(2)) }},
	{number: unix.SYS_MKNODAT, name: "mknodat", handle: func(r *request) reply { return r.mknod(r.at(0), r.mode(2), r.int(3)) }},
	{number: unix.SYS_SYMLINKAT, name: "symlinkat", handle: func(r *request) reply { return r.symlink(r.args[0], r.at(1)) }},
	{number: unix.SYS_UNLINKAT, name: "unlinkat", handle: func(r *request) reply { return r.remove(r.at(0), r.int(2)) }},
	{number: unix.SYS_RENAMEAT, name: "renameat", handle: func(r *request) reply { return r.rename(r.at(0), r.at(2), 0) }},
	{number: unix.SYS_RENAMEAT2, name: "renameat2", handle: func(r *request) reply { return r.rename(r.at(0), r.at(2), r.int(4)) }},
	{number: unix.SYS_LINKAT, name: "linkat", handle: func(r *request) reply { return r.link(r.at(0), r.at(2), r.int(4)) }},
	{number: unix.SYS_BIND, name: "bind", handle: (*request).bind},
}

var fileTraps = []trap{
	{number: unix.SYS_TRUNCATE, name: "truncate", handle: (*request).truncate},
	{number: unix.SYS_FTRUNCATE, name: "ftruncate", handle: (*request).ftruncate},
	{number: unix.SYS_FALLOCATE, name: "fallocate", handle: (*request).fallocate},
	{number: unix.SYS_FCHMOD, name: "fchmod", handle: (*request).fchmod},
	{number: unix.SYS_FCHMODAT, name: "fchmodat", handle: func(r *request) reply { return r.chmod(r.fileAt(r.at(0), 0), r.mode(2)) }},
	{number: unix.SYS_FCHMODAT2, name: "fchmodat2", handle: func(r *request) reply { return r.chmod(r.fileAt(r.at(0), r.int(3)), r.mode(2)) }},
	{number: unix.SYS_STATFS, name: "statfs", handle: func(r *request) reply { return r.statfs(r.fileAt(r.path(0), 0)) }},
	{number: unix.SYS_FSTATFS, name: "fstatfs", handle: func(r *request) reply { return r.statfs(r.descriptor(r.int(0)).target) }},
}

var readTraps = []trap{
	readTrap(unix.SYS_READ, "read"), readTrap(unix.SYS_READV, "readv"),
	readTrap(unix.SYS_PREAD64, "pread64"), readTrap(unix.SYS_PREADV, "preadv"), readTrap(unix.SYS_PREADV2, "preadv2"),
	readTrap(unix.SYS_GETDENTS64, "getdents64"),
}

func readTrap(number int32, name string) trap {
	return trap{number: number, name: name, handle: (*request).read, onlyForReads: true}
}

// refusedTraps are calls that a portable program can do without, since not every
// kernel or file system has them.
var refusedTraps = []trap{
	{number: unix.SYS_IO_URING_SETUP, name: "io_uring_setup", always: true, handle: absent("io_uring")},
	{number: unix.SYS_IO_URING_ENTER, name: "io_uring_enter", always: true, handle: absent("io_uring")},
	{number: unix.SYS_IO_URING_REGISTER, name: "io_uring_register", always: true, handle: absent("io_uring")},
	{number: unix.SYS_IO_SETUP, name: "io_setup", always: true, handle: absent("Linux AIO")},
	{number: unix.SYS_FILE_SETATTR, name: "file_setattr", handle: absent("file_setattr")},
	{number: unix.SYS_SETXATTRAT, name: "setxattrat", handle: absent("setxattrat")},
	{number: unix.SYS_PROCESS_MADVISE, name: "process_madvise", handle: absent("MADV_REMOVE"), when: equals(3, unix.MADV_REMOVE)},
	{number: unix.SYS_MADVISE, name: "madvise", handle: (*request).madviseRemove, when: equals(2, unix.MADV_REMOVE)},
	{number: unix.SYS_IOCTL, name: "ioctl", handle: (*request).ioctl, when: notTerminalIoctl},
}

// doubtfulTraps are calls whose effect a crash state cannot hold.
var doubtfulTraps = []trap{
	{number: unix.SYS_SETXATTR, name: "setxattr", handle: func(r *request) reply { return r.setxattr(r.fileAt(r.path(0), 0)) }},
	{number: unix.SYS_LSETXATTR, name: "lsetxattr", handle: func(r *request) reply { return r.setxattr(r.fileAt(r.path(0), unix.AT_SYMLINK_NOFOLLOW)) }},
	{number: unix.SYS_FSETXATTR, name: "fsetxattr", handle: func(r *request) reply { return r.setxattr(r.descriptor(r.int(0)).target) }},
	{number: unix.SYS_OPEN_BY_HANDLE_AT, name: "open_by_handle_at", handle: unfollowable, when: hasBit(2, openingFlags)},
	{number: unix.SYS_ACCT, name: "acct", handle: unfollowable},
	{number: unix.SYS_SWAPON, name: "swapon", handle: unfollowable},
	{number: unix.SYS_MOUNT, name: "mount", handle: unfollowable},
	{number: unix.SYS_UMOUNT2, name: "umount2", handle: unfollowable},
	{number: unix.SYS_MOVE_MOUNT, name: "move_mount", handle: unfollowable},
	{number: unix.SYS_MOUNT_SETATTR, name: "mount_setattr", handle: unfollowable},
	{number: unix.SYS_FSCONFIG, name: "fsconfig", handle: unfollowable},
	{number: unix.SYS_PIVOT_ROOT, name: "pivot_root", handle: unfollowable},
	{number: unix.SYS_CHROOT, name: "chroot", handle: unfollowable},
	{number: unix.SYS_SETNS, name: "setns", handle: unfollowable},
}

// Each architecture numbers its own calls from 0 to lastOwnCall. Later calls have
// one number on all of them. Any number outside these two ranges is newer than
// this list, and might change a file. It gets ENOSYS, which a program that uses so
// new a call must expect.
const (
	firstCommonCall = unix.SYS_PIDFD_SEND_SIGNAL
	lastCommonCall  = unix.SYS_RSEQ_SLICE_YIELD
)

var trapsByNumber = func() map[int32]*trap {
	byNumber := map[int32]*trap{}
	for i := range traps {
		byNumber[traps[i].number] = &traps[i]
	}
	return byNumber
}()

func trapFor(n *notification) *trap {
	if n.arch != auditArch || n.number >= x32Calls {
		return &trap{name: "the system calls of another architecture", always: true, handle: unfollowable}
	}
	if t := trapsByNumber[n.number]; t != nil {
		return t
	}
	name := fmt.Sprint("system call ", n.number)
	return &trap{name: name, always: true, handle: absent(name)}
}

func absent(feature string) func(*request) reply {
	return func(r *request) reply { return r.refuse(feature, unix.ENOSYS) }
}

func unfollowable(r *request) reply {
	r.supervisor.doubt(fmt.Errorf("the program uses %s, which the supervisor cannot follow", r.trap.name))
	return letRun
}

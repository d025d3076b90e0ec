//go:build linux && (amd64 || arm64)

package supervisor

import (
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A trap holds one system call, and says how to handle it.
type trap struct {
	number int32
	class  class
	handle func(*request) reply

	// With a mask, the call is held only if that argument has one of its bits.
	argument, mask uint32
}

type class uint8

const (
	changes class = iota // of interest while a folder is watched
	syncs                // also counted
	writes               // of interest only with Options.Writes, or once a file is opened O_SYNC
	always
)

const (
	cwd          = unix.AT_FDCWD
	openingFlags = unix.O_CREAT | unix.O_TRUNC | unix.O_DSYNC // O_SYNC includes O_DSYNC
)

var traps = slices.Concat(legacyTraps, []trap{
	{number: unix.SYS_FSYNC, class: syncs, handle: func(r *request) reply { return r.fsync(false) }},
	{number: unix.SYS_FDATASYNC, class: syncs, handle: func(r *request) reply { return r.fsync(true) }},
	{number: unix.SYS_MSYNC, class: syncs, handle: (*request).msync, argument: 2, mask: unix.MS_SYNC},
	{number: unix.SYS_SYNC, class: syncs, handle: (*request).syncAll},
	{number: unix.SYS_SYNCFS, class: syncs, handle: (*request).syncfs},
	{number: unix.SYS_MMAP, handle: (*request).mmap, argument: 3, mask: unix.MAP_SHARED},

	{number: unix.SYS_WRITE, class: writes, handle: func(r *request) reply { return r.write(writeForm{}) }},
	{number: unix.SYS_WRITEV, class: writes, handle: func(r *request) reply { return r.write(writeForm{vector: true}) }},
	{number: unix.SYS_PWRITE64, class: writes, handle: func(r *request) reply { return r.write(writeForm{positioned: true}) }},
	{number: unix.SYS_PWRITEV, class: writes, handle: func(r *request) reply { return r.write(writeForm{vector: true, positioned: true}) }},
	{number: unix.SYS_PWRITEV2, handle: (*request).pwritev2},
	{number: unix.SYS_SENDFILE, class: writes, handle: func(r *request) reply { return r.copyInto(r.int(0)) }},
	{number: unix.SYS_SPLICE, class: writes, handle: func(r *request) reply { return r.copyInto(r.int(2)) }},
	{number: unix.SYS_COPY_FILE_RANGE, class: writes, handle: func(r *request) reply { return r.copyInto(r.int(2)) }},

	{number: unix.SYS_OPENAT, class: always, argument: 2, mask: openingFlags, handle: func(r *request) reply {
		return r.open(r.int(0), r.args[1], r.int(2), uint32(r.args[3]))
	}},
	{number: unix.SYS_OPENAT2, class: always, handle: (*request).openat2},
	{number: unix.SYS_MKDIRAT, handle: func(r *request) reply { return r.mkdir(r.int(0), r.args[1], uint32(r.args[2])) }},
	{number: unix.SYS_UNLINKAT, handle: func(r *request) reply { return r.remove(r.int(0), r.args[1], r.int(2)) }},
	{number: unix.SYS_RENAMEAT, handle: func(r *request) reply { return r.rename(r.int(0), r.args[1], r.int(2), r.args[3], 0) }},
	{number: unix.SYS_RENAMEAT2, handle: func(r *request) reply { return r.rename(r.int(0), r.args[1], r.int(2), r.args[3], r.int(4)) }},
	{number: unix.SYS_LINKAT, handle: func(r *request) reply { return r.link(r.int(0), r.args[1], r.int(2), r.args[3], r.int(4)) }},
	{number: unix.SYS_TRUNCATE, handle: (*request).truncate},
	{number: unix.SYS_FTRUNCATE, handle: (*request).ftruncate},
	{number: unix.SYS_FALLOCATE, handle: (*request).fallocate},

	{number: unix.SYS_IO_URING_SETUP, class: always, handle: func(r *request) reply {
		r.supervisor.refusedRing.Store(true)
		return outcome(0, unix.ENOSYS)
	}},
	{number: unix.SYS_IO_SETUP, class: always, handle: unfollowable("Linux asynchronous I/O")},
})

var foreignCall = trap{class: always, handle: unfollowable("the system calls of another architecture")}

func unfollowable(what string) func(*request) reply {
	return func(r *request) reply {
		r.supervisor.doubt(fmt.Errorf("the program uses %s, which the supervisor cannot follow", what))
		return letRun
	}
}

func trapFor(n *notification) trap {
	i := slices.IndexFunc(traps, func(t trap) bool { return t.number == n.number })
	if i < 0 || n.arch != auditArch {
		return foreignCall
	}
	return traps[i]
}

// Offsets in struct seccomp_data. Both architectures are little-endian, so the
// low half of an argument comes first.
const (
	numberOffset    = 0
	archOffset      = 4
	argumentsOffset = 16

	x32Calls = 0x40000000
)

func filterProgram(countOnly bool) []unix.SockFilter {
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skip := func(test uint16, value uint32, ifTrue, ifFalse uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifTrue, Jf: ifFalse}
	}
	hold := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF}
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}

	program := []unix.SockFilter{
		load(archOffset), skip(unix.BPF_JEQ, auditArch, 1, 0), hold,
		load(numberOffset), skip(unix.BPF_JGE, x32Calls, 0, 1), hold,
	}
	for _, t := range traps {
		switch {
		case countOnly && t.class != syncs:
		case t.mask == 0:
			program = append(program, skip(unix.BPF_JEQ, uint32(t.number), 0, 1), hold)
		default:
			program = append(program, skip(unix.BPF_JEQ, uint32(t.number), 0, 4),
				load(argumentsOffset+8*t.argument), skip(unix.BPF_JSET, t.mask, 0, 1), hold, allow)
		}
	}
	return append(program, allow)
}

// installFilter filters the calling thread and returns the listener.
func installFilter(countOnly bool) (int, error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("set no_new_privs: %w", err)
	}
	filter := filterProgram(countOnly)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Without WAIT_KILLABLE_RECV, a signal makes one call arrive twice. SPEC_ALLOW
	// keeps older kernels from slowing a filtered program with mitigations.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
		unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	switch errno {
	case 0:
		return int(fd), nil
	case unix.EINVAL, unix.ENOSYS:
		return 0, fmt.Errorf("seccomp listeners need Linux 5.19 or later, and gVisor has none: %w", errno)
	case unix.EBUSY:
		return 0, fmt.Errorf("this process already has a seccomp listener, as under WSL2 with mirrored networking: %w", errno)
	}
	return 0, fmt.Errorf("a security policy refuses seccomp listeners: %w", errno)
}

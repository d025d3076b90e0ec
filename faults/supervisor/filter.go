//go:build linux && (amd64 || arm64)

package supervisor

import (
	"fmt"
	"math"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A condition limits a trap to the calls in which some bits of one argument have,
// or do not have, a value. The zero value holds every call.
type condition struct {
	argument, mask, value uint32
	differs               bool
}

func hasBit(argument, bits uint32) condition {
	return condition{argument: argument, mask: bits, differs: true}
}

func equals(argument, value uint32) condition {
	return condition{argument: argument, mask: math.MaxUint32, value: value}
}

var sharedFileMapping = condition{argument: 3, mask: unix.MAP_SHARED | unix.MAP_ANONYMOUS, value: unix.MAP_SHARED}

// With [Options.Reads], every open is held, and every mmap of a file.
var (
	anyOpen        = &condition{}
	anyFileMapping = &condition{argument: 3, mask: unix.MAP_ANONYMOUS}
)

// notTerminalIoctl passes by the requests of type 'T'. They are about terminals and
// descriptors, not files, and programs make them all the time.
var notTerminalIoctl = condition{argument: 1, mask: 0xff00, value: 'T' << 8, differs: true}

// Offsets in struct seccomp_data. Both architectures are little-endian, so the
// low half of an argument comes first.
const (
	numberOffset    = 0
	archOffset      = 4
	argumentsOffset = 16

	x32Calls = 0x40000000
)

var (
	hold  = unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF}
	allow = unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
)

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

// skip jumps over ifTrue or ifFalse instructions.
func skip(test uint16, value uint32, ifTrue, ifFalse uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifTrue, Jf: ifFalse}
}

func (c condition) instructions() []unix.SockFilter {
	if c.mask == 0 {
		return []unix.SockFilter{hold}
	}
	ifEqual, otherwise := hold, allow
	if c.differs {
		ifEqual, otherwise = allow, hold
	}
	return []unix.SockFilter{
		load(argumentsOffset + 8*c.argument),
		{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: c.mask},
		skip(unix.BPF_JEQ, c.value, 0, 1), ifEqual, otherwise,
	}
}

// filterProgram returns the filter for a program that starts with the descriptors below inherited.
func filterProgram(options Options, inherited uint32) []unix.SockFilter {
	program := []unix.SockFilter{
		load(archOffset), skip(unix.BPF_JEQ, auditArch, 1, 0), hold,
		load(numberOffset), skip(unix.BPF_JGE, x32Calls, 0, 1), hold,
	}
	if !options.CountOnly {
		program = append(program,
			skip(unix.BPF_JGT, lastCommonCall, 0, 1), hold,
			skip(unix.BPF_JGE, firstCommonCall, 2, 0), skip(unix.BPF_JGT, lastOwnCall, 0, 1), hold)
	}
	for _, t := range traps {
		if options.CountOnly && !t.counted && !t.writes || t.onlyForReads && !options.Reads {
			continue
		}
		if t.whenReading != nil && options.Reads {
			t.when = *t.whenReading
		}
		body := t.when.instructions()
		if t.onlyForReads {
			// A driver reads its requests from an inherited pipe, and no such read is worth holding.
			body = []unix.SockFilter{load(argumentsOffset), skip(unix.BPF_JGE, inherited, 0, 1), hold, allow}
		}
		program = append(program, skip(unix.BPF_JEQ, uint32(t.number), 0, uint8(len(body))))
		program = append(program, body...)
	}
	return append(program, allow)
}

// installFilter filters the calling thread and returns the listener.
func installFilter(options Options, inherited uint32) (int, error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("set no_new_privs: %w", err)
	}
	filter := filterProgram(options, inherited)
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

//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// listener is a seccomp notification descriptor: see seccomp_unotify(2).
type listener int

// notification is struct seccomp_notif.
type notification struct {
	id     uint64
	thread thread
	_      uint32
	number int32
	arch   uint32
	_      uint64
	args   [6]uint64
}

// reply is struct seccomp_notif_resp.
type reply struct {
	id    uint64
	value int64
	errno int32 // negated
	flags uint32
}

var letRun = reply{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}

// outcome makes a call return value, or fail as err did.
func outcome(value int, err error) reply {
	if err == nil {
		return reply{value: int64(value)}
	}
	errno := unix.EIO
	errors.As(err, &errno)
	return reply{errno: -int32(errno)}
}

func (l listener) ioctl(request uintptr, argument unsafe.Pointer) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(argument))
		if errno == 0 {
			return int(result), nil
		}
		if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// preferOneCore asks that the program and the supervisor hand the processor to
// each other. It is only faster, and kernels before 6.6 refuse it.
func (l listener) preferOneCore() {
	_ = unix.IoctlSetInt(int(l), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
}

// receive waits for a call. It returns nil once the program has gone, or the
// descriptor quit is readable.
func (l listener) receive(quit int) (*notification, error) {
	for {
		ready := []unix.PollFd{{Fd: int32(l), Events: unix.POLLIN}, {Fd: int32(quit), Events: unix.POLLIN}}
		_, err := unix.Poll(ready, -1)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if ready[1].Revents != 0 || ready[0].Revents&unix.POLLHUP != 0 {
			return nil, nil
		}
		if ready[0].Revents&unix.POLLIN == 0 {
			continue
		}
		n := new(notification)
		_, err = l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n))
		if errors.Is(err, unix.ENOENT) {
			continue // a signal took the caller away since the poll, and it will call again
		}
		return n, err
	}
}

func (l listener) send(id uint64, r reply) {
	r.id = id
	_, _ = l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // fails only if the caller has died
}

// waiting reports whether the caller is still alive, and so still owns its thread id.
func (l listener) waiting(id uint64) bool {
	_, err := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&id))
	return err == nil
}

// give copies a descriptor into the caller, and returns its number there.
func (l listener) give(id uint64, fd, flags int) (int, error) {
	addFD := struct {
		id                             uint64
		flags, source, target, fdFlags uint32
	}{id: id, source: uint32(fd), fdFlags: uint32(flags & unix.O_CLOEXEC)}
	return l.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&addFD))
}

func (l listener) close() { unix.Close(int(l)) }

//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"math"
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

// addFD is struct seccomp_notif_addfd.
type addFD struct {
	id                             uint64
	flags, source, target, fdFlags uint32
}

// give copies a descriptor into the caller, and returns its number there.
func (l listener) give(id uint64, fd, flags int) (int, error) {
	add := addFD{id: id, source: uint32(fd), fdFlags: uint32(flags & unix.O_CLOEXEC)}
	return l.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
}

// secure makes sure that no signal can make the caller miss its reply.
//
// In seccomp_do_user_notification, a caller first sleeps interruptibly. When a
// signal wakes it, it goes back to a sleep that only SIGKILL ends, provided that its
// call is in the state "received". Before commit cce436aafc2a, the state "answered"
// did not count. A reply that came between the signal and that test was dropped,
// and the call was made again: a rename ran twice, or an injected error was lost.
//
// A request to add a descriptor also wakes the caller, which carries it out and then
// chooses its sleep anew. The request returns only after that, when the call is
// still unanswered. This one asks for a number above any limit, so it adds nothing.
func (l listener) secure(id uint64) {
	add := addFD{id: id, flags: unix.SECCOMP_ADDFD_FLAG_SETFD, source: uint32(l), target: math.MaxInt32}
	_, _ = l.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add)) // EBADF is the expected result
}

func (l listener) close() { unix.Close(int(l)) }

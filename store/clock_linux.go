package store

import (
	"os"
	"syscall"
	"time"
	"unsafe"
)

// alarm sleeps on a timerfd. An idle Go runtime rounds time.Sleep up to a
// millisecond, and nanosleep would keep a processor from the store's goroutines.
type alarm struct {
	file   *os.File // opened by the first sleep
	poller syscall.RawConn
	poll   func(fd uintptr) bool // setOnce, bound here so that sleeping does not allocate

	timer struct{ interval, value syscall.Timespec }
	isSet bool
}

// sleep may return early.
func (a *alarm) sleep(d time.Duration) {
	a.timer.value = syscall.NsecToTimespec(int64(d))
	a.isSet = false
	if !a.open() || a.poller.Read(a.poll) != nil || !a.isSet {
		time.Sleep(d) // coarser, which the harness sees and reports
	}
}

func (a *alarm) open() bool {
	const clockMonotonic = 1
	if a.file == nil {
		fd, _, errno := syscall.RawSyscall(syscall.SYS_TIMERFD_CREATE, clockMonotonic, syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
		if errno != 0 {
			return false
		}
		a.file, a.poll = os.NewFile(fd, "timerfd"), a.setOnce
		a.poller, _ = a.file.SyscallConn() // it fails only for a nil file
	}
	return true
}

// setOnce is called before the wait and after it. Setting a timer clears its
// count, so the descriptor need never be read.
func (a *alarm) setOnce(fd uintptr) (done bool) {
	if a.isSet {
		return true
	}
	_, _, errno := syscall.RawSyscall6(syscall.SYS_TIMERFD_SETTIME, fd, 0, uintptr(unsafe.Pointer(&a.timer)), 0, 0, 0)
	a.isSet = errno == 0
	return !a.isSet
}

func (a *alarm) close() {
	if a.file != nil {
		_ = a.file.Close() // nothing was written
	}
}

func yieldCore() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) } // it cannot fail

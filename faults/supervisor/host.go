//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// host is what the supervisor knows of its own process and of the kernel.
type host struct {
	credentials credentials
	umask       uint32

	// restartsAnswered is whether the kernel may restart a call that has been
	// answered. See [listener.secure].
	restartsAnswered atomic.Bool

	cannotBorrow   atomic.Bool // pidfd_getfd has been forbidden, as Docker does by default
	noThreadPidfds atomic.Bool // the kernel is older than PIDFD_THREAD, of Linux 6.9
	cannotQuery    atomic.Bool // the kernel is older than PROCMAP_QUERY, of Linux 6.11
}

func (h *host) examine() error {
	// /proc/self would show the main thread, which may be acting for a program just
	// now, with that program's credentials. The lock keeps this thread from doing so.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	status, err := readFields("/proc/thread-self/status")
	if err := checkProc(status, err); err != nil {
		return err
	}
	h.credentials, h.umask = status.credentials(), uint32(status.number("Umask", 8))

	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return os.NewSyscallError("uname", err)
	}
	h.restartsAnswered.Store(mayRestartAnswered(unix.ByteSliceToString(name.Release[:])))
	return nil
}

// checkProc makes sure that /proc numbers processes as the kernel's notifications
// do. Otherwise the supervisor would look at another process, or at none, and miss
// every sync. NSpid lists a thread's id in each namespace from that of /proc down to its own.
func checkProc(status procFields, readErr error) error {
	const remedy = "mount a /proc of this PID namespace, as `unshare --mount-proc` does"
	if readErr != nil {
		return fmt.Errorf("/proc does not show this process (%w): %s", readErr, remedy)
	}
	if len(status.words("NSpid")) > 1 || status.value("Tgid") != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc belongs to another PID namespace, so a program's calls cannot be inspected: " + remedy)
	}
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return fmt.Errorf("/proc does not list child processes, for which the kernel needs CONFIG_PROC_CHILDREN: %w", err)
	}
	return nil
}

// mayRestartAnswered reports whether a kernel may lack commit cce436aafc2a. Older
// kernels can have it as a backport, which their version does not show.
func mayRestartAnswered(release string) bool {
	var major, minor int
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err != nil {
		return true
	}
	return major < 6 || major == 6 && minor < 19
}

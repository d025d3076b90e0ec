package driver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A server may fork twice and call setsid, and is then in neither its driver's process
// group nor its family. So a driver is started under a reaper: this program again, as a
// "child subreaper" in the sense of prctl(2), to which the kernel hands every orphan
// below it. When the driver ends, when the harness sends SIGTERM, or when the harness
// dies, the reaper kills all that is below it, and exits with the driver's status.
//
// Under a supervisor, the reaper starts the supervisor's shim. It is thus outside the
// seccomp filter, and can still work when the supervisor has died with the harness.

// reaperName is the reaper's first argument. Next come the number of descriptors to pass
// on, the folder to remove, the path of the program, and the program's own arguments.
const (
	reaperName = "commitlab-reaper"
	reaperArgs = 4
	self       = "/proc/self/exe"
)

// This runs before main, so that no program or test that starts drivers has to know of it.
func init() {
	if len(os.Args) > reaperArgs && os.Args[0] == reaperName {
		descriptors, _ := strconv.Atoi(os.Args[1]) // addReaper wrote it.
		unix.Exit(int(reap(descriptors, os.Args[2], os.Args[3], os.Args[reaperArgs:])))
	}
}

// canSeeChildren is false where /proc lacks the lists, or belongs to another namespace.
var canSeeChildren = sync.OnceValue(func() bool {
	pid := strconv.Itoa(os.Getpid())
	link, _ := os.Readlink("/proc/self")
	_, err := os.Stat(filepath.Join("/proc/self/task", pid, "children"))
	return link == pid && err == nil
})

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// addReaper makes cmd start a reaper, and reports whether it could.
func addReaper(cmd *exec.Cmd, launch Launch) bool {
	if !canSeeChildren() {
		return false
	}
	descriptors, program := 3+len(cmd.ExtraFiles), self
	if launch.Supervise != nil {
		descriptors++ // It is the shim's socket.
	} else {
		program, cmd.Path = cmd.Path, self
	}
	folder := ""
	if launch.Addresses != nil {
		folder = launch.Addresses.outer
	}
	cmd.Args = slices.Concat([]string{reaperName, strconv.Itoa(descriptors), folder, program}, cmd.Args)
	cmd.SysProcAttr.Pdeathsig = syscall.SIGTERM
	return true
}

func reap(descriptors int, folder, program string, argv []string) Status {
	runtime.LockOSThread() // The program's parent-death signal goes by this thread.
	defer os.RemoveAll(folder)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGHUP)
	child, err := startBelow(descriptors, program, argv)
	if err != nil {
		fmt.Fprintf(os.Stderr, "starting %s: %v\n", argv[0], err)
		const notStarted = 127 // Shells say the same.
		return notStarted
	}
	go func() {
		<-stop
		killDescendants()
	}()
	var status syscall.WaitStatus
	for {
		ended, err := syscall.Wait4(-1, &status, 0, nil)
		if ended == child || errors.Is(err, syscall.ECHILD) {
			break
		}
	}
	// Each death may hand us orphans that were started after the last look.
	for killDescendants() {
		for flags := 0; ; flags = syscall.WNOHANG {
			if ended, _ := syscall.Wait4(-1, nil, flags, nil); ended <= 0 {
				break
			}
		}
	}
	return statusOf(status)
}

func startBelow(descriptors int, program string, argv []string) (pid int, err error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, os.NewSyscallError("prctl", err)
	}
	attributes := &syscall.ProcAttr{Env: os.Environ(), Sys: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}}
	for fd := range descriptors {
		attributes.Files = append(attributes.Files, uintptr(fd))
	}
	pid, err = syscall.ForkExec(program, argv, attributes)
	// The harness waits for the end of these pipes, which our copies would put off.
	for fd := 3; fd < descriptors; fd++ {
		unix.Close(fd)
	}
	return pid, err
}

// killDescendants reports whether it reached a child of our own, for which one can then wait.
func killDescendants() (reachedChild bool) {
	children := childrenOf(os.Getpid())
	for _, pid := range descendants(os.Getpid()) {
		if syscall.Kill(pid, syscall.SIGKILL) == nil && slices.Contains(children, pid) {
			reachedChild = true
		}
	}
	return reachedChild
}

// descendants lists each process before its own children.
func descendants(pid int) []int {
	found := childrenOf(pid)
	for i := 0; i < len(found); i++ {
		found = append(found, childrenOf(found[i])...)
	}
	return found
}

// childrenOf leaves out whatever ends meanwhile.
func childrenOf(pid int) (children []int) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, thread.Name()))
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

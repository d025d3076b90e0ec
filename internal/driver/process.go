package driver

import (
	"fmt"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// Process is a child of the harness, together with all that it starts.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}

	// reaped says that cmd is a reaper, with the program as its child. See reaper_linux.go.
	reaped bool
}

// Launch says how to start a [Process].
type Launch struct {
	// Supervise, if set, takes the place of cmd.Start. It must start this very
	// program in place of the command's, as supervisor.Start does.
	Supervise func(*exec.Cmd) error

	// Childless says that the program starts no other, which saves it a reaper.
	Childless bool

	// Addresses, if the process has any, lose their folder when it ends, even if the harness is killed.
	Addresses *Addresses
}

// StartProcess starts cmd in a process group of its own. When the program ends, so do its descendants.
func StartProcess(cmd *exec.Cmd, launch Launch) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.SysProcAttr = childAttributes()
	// A descendant that cannot be killed may hold the output open after the program has gone.
	cmd.WaitDelay = 200 * time.Millisecond
	if !launch.Childless && cmd.Err == nil {
		p.reaped = addReaper(cmd, launch)
	}
	start := launch.Supervise
	if start == nil {
		start = (*exec.Cmd).Start
	}
	started := make(chan error)
	go p.parent(start, started)
	return p, <-started
}

// parent keeps one thread for the child's lifetime, since the kernel sends the
// parent-death signal when the thread that started it ends.
func (p *Process) parent(start func(*exec.Cmd) error, started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := start(p.cmd); err != nil {
		started <- err
		return
	}
	group := p.cmd.Process.Pid
	if !p.reaped { // The janitor would kill a reaper before that had done its work.
		sweeper.watch(group)
		defer sweeper.forget(group)
	}
	started <- nil
	_ = p.cmd.Wait() // ProcessState holds the outcome.
	_ = syscall.Kill(-group, syscall.SIGKILL)
	close(p.exited)
}

// Pids returns the ids of the program's processes, its own first.
func (p *Process) Pids() []int {
	if p.reaped {
		return descendants(p.cmd.Process.Pid)
	}
	return []int{p.cmd.Process.Pid}
}

// Exited is closed once the program and its descendants have ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Alive reports whether the program has not been seen to end.
func (p *Process) Alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Status is how a program ended, in the way of shells: its exit code, or 128 and the number of a signal.
type Status int

const signalled = 128

func (s Status) String() string {
	const lastSignal = 31
	if s > signalled && s <= signalled+lastSignal {
		return "signal: " + syscall.Signal(s-signalled).String()
	}
	return fmt.Sprintf("exit status %d", int(s))
}

func statusOf(status syscall.WaitStatus) Status {
	if status.Signaled() {
		return signalled + Status(status.Signal())
	}
	return Status(status.ExitStatus())
}

// Wait returns once the program has ended.
func (p *Process) Wait() Status {
	<-p.exited
	return statusOf(p.cmd.ProcessState.Sys().(syscall.WaitStatus))
}

// Killed reports whether the program has ended by SIGKILL, whoever sent it.
func (p *Process) Killed() bool {
	return !p.Alive() && p.Wait() == signalled+Status(syscall.SIGKILL)
}

// KillNow has SIGKILL sent to the program and its descendants. It does not wait,
// so an event callback may call it.
func (p *Process) KillNow() {
	// Each of these fails only if the processes have just ended.
	switch {
	case !p.Alive():
	case p.reaped:
		_ = p.cmd.Process.Signal(syscall.SIGTERM)
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	}
}

package driver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// DefaultTimeout bounds a call when Options sets no other limit.
const DefaultTimeout = time.Minute

// Options adjust how a driver is started.
type Options struct {
	Env     []string              // added to the harness's environment
	Timeout time.Duration         // for each call, on top of a run's own duration
	Launch  func(*exec.Cmd) error // replaces cmd.Start, to start under a supervisor
}

// Driver is a running driver, in a process group of its own. It takes one call
// at a time; Kill, Drain and the accessors may overlap with a call.
type Driver struct {
	// Timeout bounds each call. It may be changed between calls.
	Timeout time.Duration

	name     string
	cmd      *exec.Cmd
	requests *os.File
	replies  *replyReader
	output   outputTail
	exited   chan struct{}
	release  sync.Once
	opens    int // calls of Open so far
}

// Start starts a driver. The caller must end it with Kill or Stop.
func Start(spec Spec, options Options) (*Driver, error) {
	childRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childRequests.Close()
	replies, childReplies, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	defer childReplies.Close()

	d := &Driver{Timeout: options.Timeout, name: spec.Name, requests: requests, exited: make(chan struct{})}
	if d.Timeout == 0 {
		d.Timeout = DefaultTimeout
	}
	d.cmd = exec.Command(spec.Argv[0], spec.Argv[1:]...)
	d.cmd.Env = slices.Concat(inheritedEnv(), spec.Env, options.Env)
	d.cmd.ExtraFiles = []*os.File{childRequests, childReplies}
	d.cmd.Stdout, d.cmd.Stderr = &d.output, &d.output
	d.cmd.SysProcAttr = childAttributes()
	// A grandchild may hold the output open after the driver has gone.
	d.cmd.WaitDelay = 200 * time.Millisecond

	launch := options.Launch
	if launch == nil {
		launch = (*exec.Cmd).Start
	}
	started := make(chan error)
	go d.parent(launch, started)
	if err := <-started; err != nil {
		return nil, errors.Join(fmt.Errorf("%s: starting the driver: %w", spec.Name, err), requests.Close(), replies.Close())
	}
	d.replies = newReplyReader(replies)
	return d, nil
}

// parent keeps one thread for the child's lifetime, since the kernel sends the
// parent-death signal when the thread that started it ends.
func (d *Driver) parent(launch func(*exec.Cmd) error, started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := launch(d.cmd)
	if err != nil {
		started <- err
		return
	}
	sweeper.watch(d.Pid())
	started <- nil
	_ = d.cmd.Wait() // ProcessState holds the outcome
	_ = syscall.Kill(-d.Pid(), syscall.SIGKILL)
	sweeper.forget(d.Pid())
	close(d.exited)
}

// inheritedEnv drops the failpoint variables: one would fire in every child,
// recoveries too, and the other opens a listener.
func inheritedEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GO_FAILPOINTS") || strings.HasPrefix(entry, builtinVariable+"=")
	})
}

// Pid returns the driver's process id, which is also its group's.
func (d *Driver) Pid() int { return d.cmd.Process.Pid }

// Output returns the end of what the driver has printed.
func (d *Driver) Output() string { return d.output.String() }

// Alive reports whether the driver has not been seen to end.
func (d *Driver) Alive() bool {
	select {
	case <-d.exited:
		return false
	default:
		return true
	}
}

// Killed reports whether the driver has ended by SIGKILL, whoever sent it.
// A wrapper script passes that on as an exit status, in the way of shells.
func (d *Driver) Killed() bool {
	if d.Alive() {
		return false
	}
	status, ok := d.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if !ok {
		return false
	}
	if status.Signaled() {
		return status.Signal() == syscall.SIGKILL
	}
	return status.ExitStatus() == 128+int(syscall.SIGKILL)
}

// KillNow sends SIGKILL to the driver's group. It does not wait, so an event
// callback may call it.
func (d *Driver) KillNow() {
	if d.Alive() {
		_ = syscall.Kill(-d.Pid(), syscall.SIGKILL) // fails only if all have just ended
	}
}

// Kill kills the driver and waits for it to end. Events that it had written are
// still delivered. It may be called many times.
func (d *Driver) Kill() {
	d.KillNow()
	<-d.exited
	d.release.Do(func() {
		d.Drain()
		_ = d.requests.Close()
		d.replies.close()
	})
}

// Stop hangs up, gives the driver a moment to tidy its own files, and then
// kills what is left. It reports whether the driver ended by itself.
func (d *Driver) Stop(grace time.Duration) (endedByItself bool) {
	_ = d.requests.Close() // already closed if the driver was killed
	select {
	case <-d.exited:
		endedByItself = true
	case <-time.After(grace):
	}
	d.Kill()
	return endedByItself
}

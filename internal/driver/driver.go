package driver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// DefaultTimeout bounds a call when Options sets no other limit.
const DefaultTimeout = time.Minute

// Options adjust how a driver is started.
type Options struct {
	Env       []string              // added to the harness's environment
	Timeout   time.Duration         // for each call, on top of a run's own duration
	Supervise func(*exec.Cmd) error // see [Launch]
	Childless bool                  // see [Launch]
}

// Driver is a running driver. It takes one call at a time; Kill, Drain and the
// accessors may overlap with a call.
type Driver struct {
	*Process

	// Timeout bounds each call. It may be changed between calls.
	Timeout time.Duration

	name      string
	requests  *os.File
	replies   *replyReader
	output    OutputTail
	addresses *Addresses
	release   sync.Once
	opens     int // calls of Open so far
}

// Start starts a driver. The caller must end it with Kill or Stop.
func Start(spec Spec, options Options) (*Driver, error) {
	d := &Driver{Timeout: options.Timeout, name: spec.Name}
	if d.Timeout == 0 {
		d.Timeout = DefaultTimeout
	}
	if err := d.start(spec, options); err != nil {
		d.addresses.Release()
		return nil, fmt.Errorf("%s: starting the driver: %w", spec.Name, err)
	}
	return d, nil
}

func (d *Driver) start(spec Spec, options Options) (err error) {
	launch := Launch{Supervise: options.Supervise, Childless: options.Childless || spec.isOurs()}
	cmd := exec.Command(spec.Argv[0], spec.Argv[1:]...)
	if !spec.isOurs() {
		d.addresses, err = LeaseAddresses()
		if err != nil {
			return err
		}
		launch.Addresses = d.addresses
	}
	childRequests, requests, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childRequests.Close()
	replies, childReplies, err := os.Pipe()
	if err != nil {
		return errors.Join(err, requests.Close())
	}
	defer childReplies.Close()

	cmd.Env = slices.Concat(InheritedEnv(), d.addresses.Env(), spec.Env, options.Env)
	cmd.ExtraFiles = []*os.File{childRequests, childReplies}
	cmd.Stdout, cmd.Stderr = &d.output, &d.output
	d.Process, err = StartProcess(cmd, launch)
	if err != nil {
		return errors.Join(err, requests.Close(), replies.Close())
	}
	d.requests, d.replies = requests, newReplyReader(replies)
	return nil
}

// InheritedEnv returns the environment for a child. It drops the failpoint variables: one
// would fire in every child, recoveries too, and the other opens a listener.
func InheritedEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GO_FAILPOINTS") || strings.HasPrefix(entry, builtinVariable+"=")
	})
}

// Output returns the end of what the driver has printed.
func (d *Driver) Output() string { return d.output.String() }

// Kill kills the driver and waits for it to end. Events that it had written are
// still delivered. It may be called many times.
func (d *Driver) Kill() {
	d.KillNow()
	<-d.exited
	d.release.Do(func() {
		d.Drain()
		_ = d.requests.Close()
		d.replies.close()
		d.addresses.Release()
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

//go:build !linux || !(amd64 || arm64)

package supervisor

import (
	"errors"
	"os/exec"

	"example.com/commitlab/faults/disk"
)

var errUnsupported = errors.New("the supervisor needs Linux 5.19 or later, on amd64 or arm64")

// Supervisor cannot be started on this system.
type Supervisor struct{}

// Main returns at once.
func Main() {}

// Check says that the supervisor needs Linux.
func Check() error { return errUnsupported }

// Start says that the supervisor needs Linux.
func Start(*exec.Cmd, Options) (*Supervisor, error) { return nil, errUnsupported }

// StartAttached says that the supervisor needs Linux.
func StartAttached(*exec.Cmd, Options, Watcher) (*Supervisor, error) { return nil, errUnsupported }

// Attach does nothing.
func (*Supervisor) Attach(Watcher) {}

// Refused returns nil.
func (*Supervisor) Refused() []string { return nil }

// Kill does nothing.
func (*Supervisor) Kill() {}

// Watch does nothing.
func (*Supervisor) Watch(*disk.Recorder, func(Call) Answer) {}

// Observe says that the supervisor needs Linux.
func (*Supervisor) Observe(func()) (*disk.Moment, error) { return nil, errUnsupported }

// Err says that the supervisor needs Linux.
func (*Supervisor) Err() error { return errUnsupported }

// Syncs returns 0.
func (*Supervisor) Syncs() int64 { return 0 }

// Close does nothing.
func (*Supervisor) Close() {}

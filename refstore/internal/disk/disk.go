// Package disk makes every system call with which refstore changes or syncs a
// file. It shows each one to the test hooks, and it remembers a failed sync:
// from then on it changes nothing, so that no retry can pass for durability.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook"
)

// The failures that callers tell apart.
var (
	ErrFull   = errors.New("disk is full")
	ErrFailed = errors.New("store has failed and must be reopened")
	ErrLocked = errors.New("folder is in use by another store")
)

// PageSize is the unit in which blocks are allocated and metadata is laid out.
const PageSize = 4096

// RoundUp returns the first multiple of unit that is at least n.
func RoundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

var verbs = map[iohook.Op]string{
	iohook.Sync: "sync", iohook.Write: "write", iohook.Create: "create", iohook.Mkdir: "mkdir",
	iohook.Rename: "rename", iohook.Remove: "remove", iohook.Truncate: "truncate", iohook.Allocate: "allocate",
}

// A Disk is one store's access to its folder. It is safe for concurrent use.
type Disk struct {
	hooks   iohook.Hooks
	stopped atomic.Pointer[error]
	done    chan struct{}
}

// New returns a Disk that reports to hooks, which may be nil.
func New(hooks *iohook.Hooks) *Disk {
	d := &Disk{done: make(chan struct{})}
	if hooks != nil {
		d.hooks = *hooks
	}
	return d
}

// Reach passes a failpoint.
func (d *Disk) Reach(point iohook.Point) {
	if d.hooks.Reach != nil {
		d.hooks.Reach(point)
	}
}

// Watched reports whether failpoints are evaluated, so that a copy is worth
// splitting around one.
func (d *Disk) Watched() bool { return d.hooks.Reach != nil }

// Err returns the reason why the disk takes no more changes, or nil.
func (d *Disk) Err() error {
	if reason := d.stopped.Load(); reason != nil {
		return *reason
	}
	return nil
}

// Stop refuses all further changes. It returns the first reason ever given.
func (d *Disk) Stop(reason error) error {
	if d.stopped.CompareAndSwap(nil, &reason) {
		close(d.done)
	}
	return d.Err()
}

// Done is closed once Err is not nil.
func (d *Disk) Done() <-chan struct{} { return d.done }

// Fail stops the disk with an error that matches ErrFailed.
func (d *Disk) Fail(cause error) error {
	return d.Stop(fmt.Errorf("%w: %w", ErrFailed, cause))
}

func (d *Disk) perform(call iohook.Call, do func(iohook.Call) error) error {
	if err := d.Err(); err != nil {
		return err
	}
	if d.hooks.Perform != nil {
		return d.outcome(call, d.hooks.Perform(call, do))
	}
	return d.outcome(call, do(call))
}

func (d *Disk) outcome(call iohook.Call, err error) error {
	if err == nil {
		return nil
	}
	err = &fs.PathError{Op: verbs[call.Op], Path: call.Path, Err: err}
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		err = fmt.Errorf("%w: %w", ErrFull, err)
	}
	if call.Op == iohook.Sync {
		return d.Fail(err)
	}
	return err
}

// uninterrupted repeats a system call that a signal cut short.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// MkdirAll makes a folder and its missing parents, and syncs none of them.
func (d *Disk) MkdirAll(path string) error {
	if unix.Access(path, unix.F_OK) == nil {
		return nil
	}
	if parent := filepath.Dir(path); parent != path {
		if err := d.MkdirAll(parent); err != nil {
			return err
		}
	}
	err := d.perform(iohook.Call{Op: iohook.Mkdir, Path: path}, func(iohook.Call) error {
		return uninterrupted(func() error { return unix.Mkdir(path, 0o755) })
	})
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Remove unlinks a file, if it exists.
func (d *Disk) Remove(path string) error {
	err := d.perform(iohook.Call{Op: iohook.Remove, Path: path}, func(iohook.Call) error {
		return uninterrupted(func() error { return unix.Unlink(path) })
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// SyncDir makes the names in a folder durable.
func (d *Disk) SyncDir(path string) error {
	dir, err := d.open(path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer dir.Close()
	return d.perform(iohook.Call{Op: iohook.Sync, Path: path}, func(iohook.Call) error {
		return uninterrupted(func() error { return syncDir(dir.fd) })
	})
}

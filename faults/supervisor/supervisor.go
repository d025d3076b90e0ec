// Package supervisor feeds the disk model from any program, unmodified and
// without root. A seccomp filter holds the program at each system call that
// syncs or changes a file, and the supervisor records it, fails it, or kills the
// program there. It needs Linux 5.19 or later, on amd64 or arm64.
//
// It is a test instrument and no sandbox: it trusts the program not to evade it.
package supervisor

import (
	"errors"
	"syscall"

	"example.com/commitlab/faults/disk"
)

// Options choose what a supervisor does. With the zero value it records every
// change to the folder, and has syncs and changes to names and lengths decided.
type Options struct {
	// Writes also passes write calls to Decide. The recorder hears of them in any case.
	Writes bool

	// Reads also passes the calls of the kinds Read, Open and Map to Decide, so that
	// they can be failed. Reads through the descriptors that the command inherits are
	// left out. Set it too if a sync may fail: only then does the recorder hear of a
	// read with O_DIRECT, by which a program could have found out what was lost.
	Reads bool

	// RealSyncs lets watched syncs reach the file system. Otherwise the
	// supervisor answers them, since the model decides what is durable.
	RealSyncs bool

	// CountOnly traps nothing but the calls that may sync, to count those that do and let them run.
	CountOnly bool
}

// Watcher receives the calls that a program makes on one folder.
type Watcher struct {
	// Recorder follows the folder. Calls on any other file just run.
	Recorder *disk.Recorder

	// Decide, if not nil, answers each call before it has any effect. It runs
	// concurrently for calls from different threads, and may sleep to mimic a slow
	// disk: a sync covers only what had been written at its entry.
	Decide func(Call) Answer

	// Delivered, if not nil, hears of each fault just before the caller does. Not
	// every Fail or Short becomes one, as the caller may die first. It may run
	// concurrently, like Decide.
	Delivered func(Fault)
}

// Fault is an injected error or short write that reaches the program.
type Fault struct {
	Call    Call
	Errno   syscall.Errno // 0 for a short write
	Written int64         // by a short write

	// Repeat marks the report of an earlier failure. Linux reports a failed
	// writeback once to each open file, so a sync can fail though Decide let it proceed.
	Repeat bool

	// Unrealistic says why ext4 and XFS would not give this error here. It is empty if they could.
	Unrealistic string
}

// ErrNoSpace is wrapped by [Supervisor.Err] when the file system that holds the
// folder has really run out of space. What the program did then says nothing about it.
var ErrNoSpace = errors.New("the scratch file system is out of space")

// Op is a kind of call.
type Op uint8

// The kinds of call. A link or a special file is a Create, an open that empties a
// file is a Truncate, and a write with O_SYNC or O_DSYNC is a Write and then a Sync.
const (
	Sync Op = iota + 1
	Write
	Create
	Mkdir
	Rename
	Remove
	Truncate
	Allocate

	Read // of a file, or of the names in a folder
	Open // that neither creates nor empties a file
	Map  // mmap of a file
)

// Call is a system call on the watched folder, held at its entry.
type Call struct {
	Op   Op
	Path string // relative to the folder, which is itself "."
	To   string // the new name, for Rename

	// Offset and Length are the bytes affected. A Sync with Length 0 covers the
	// whole file, and Truncate's Length is the file's new length. A Read has neither.
	Offset, Length int64

	// Syscall is the name of the system call, such as "fdatasync".
	Syscall string

	// Thread is the id of the thread that is held.
	Thread int

	// Infallible marks sync(2), which has no way to report an error. Fail and Short
	// make it lose the dirty pages, if there are any, and it returns as usual. The
	// [Fault] has EIO, which the program gets only from a later sync of another kind.
	Infallible bool

	observe func(whileStopped func()) (*disk.Moment, error)
	suspend func() (process int, err error)
}

// Suspend stops every thread of the program for good, as SIGSTOP does, and returns the
// id of the caller's process. The caller stops as this call returns, so that a debugger
// can attach and find it there. It may be used only until Decide returns.
func (c Call) Suspend() (process int, err error) { return c.suspend() }

// Observe returns the moment before the call has any effect, as
// [Supervisor.Observe] does. It may be used only until Decide returns.
func (c Call) Observe(whileStopped func()) (*disk.Moment, error) {
	return c.observe(whileStopped)
}

// Answer is what becomes of a call.
type Answer uint8

// The answers.
const (
	// Proceed runs the call.
	Proceed Answer = iota
	// Fail returns EIO from a Sync, Remove, Truncate or Read, EMFILE from an Open,
	// ENOMEM from a Map, and ENOSPC from any other call.
	Fail
	// Short writes the first half of a write's bytes. Any other call fails, as
	// does a write that the supervisor cannot shorten.
	Short
	// Kill sends SIGKILL to the program's processes, before the call has any effect.
	Kill
)

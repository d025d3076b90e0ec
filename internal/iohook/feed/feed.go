// Package feed is the side of a disk.Recorder that hears of system calls. It is
// kept out of package disk so that it can change with the supervisor.
package feed

import (
	"io/fs"
	"syscall"

	"example.com/commitlab/internal/iohook"
)

// Of returns the feed of a *disk.Recorder. Package disk sets it, since this
// package cannot import that one.
var Of func(recorder any) Feed

// Feed tells a recorder what happens in its folder. It is safe for concurrent use.
//
// It must hear of every sync. If the recorder loses track of the folder, the
// calls that Perform wraps still run.
type Feed interface {
	// Perform records a call, which it runs by passing it to do, and returns what
	// do returns. A Sync for which do fails is a failed sync. Changes to names and
	// lengths run one at a time, so do must not use the recorder.
	Perform(call iohook.Call, do func(iohook.Call) error) error

	// BeginSync notes the entry of a sync of a file or directory. If finish is told
	// that it succeeded, what the file held at the entry becomes durable, and nothing
	// written since. If not, the pages stay at risk until they are written again. A
	// sync that never finishes has no effect.
	BeginSync(id FileID, scope Scope) (finish func(succeeded bool))

	// SyncAll notes a sync of the whole file system.
	SyncAll()

	// Wrote notes a write call. It dirties pages that a failed sync left clean, even
	// if it does not change their bytes.
	Wrote(id FileID, offset, length int64)

	// Mapped notes that a file has a shared mapping, through which it can be
	// rewritten unseen.
	Mapped(id FileID)

	// Discover looks for changes to names that no call has announced.
	Discover()

	// Name returns the latest name of a file, relative to the folder, and whether
	// the recorder follows that file.
	Name(id FileID) (string, bool)
}

// Scope is what a sync covers. The zero value is fsync.
type Scope struct {
	Offset, Length int64 // Length 0 is the whole file
	DataOnly       bool  // fdatasync and msync
}

// FileID identifies a file or directory, whatever its names.
type FileID struct{ Device, Inode uint64 }

// IDOf returns the identity of the file that info, from package os, describes.
func IDOf(info fs.FileInfo) FileID {
	stat := info.Sys().(*syscall.Stat_t)
	return FileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on macOS
}

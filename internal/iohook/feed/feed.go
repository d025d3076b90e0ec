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
// It must hear of every sync. Changes to names, lengths and modes run one at a
// time under the recorder's lock, so a do function must not use the recorder. If
// the recorder loses track of the folder, those functions still run.
type Feed interface {
	// Announce promises that, until stop is called, every change to the folder goes
	// through this feed: each write, writable mapping, name, length and mode. The
	// recorder then reads only what a call changed. Without the promise it has to
	// read the whole folder at each change.
	Announce() (stop func())

	// Perform records a call of a store that runs in this process. It runs the call
	// by passing it to do, and returns what do returns. A Sync for which do fails is
	// a failed sync. Such a store does not tell of its mappings, so a file that it
	// syncs counts as mapped from then on.
	Perform(call iohook.Call, do func(iohook.Call) error) error

	// ChangeNames runs a call that creates, links, renames or removes, and records
	// what became of the names at paths as one atomic change. Paths outside the
	// folder are ignored. A file that arrives from outside counts as unsynced.
	ChangeNames(do func() error, paths ...string) error

	// ChangeFile runs a call that changes a file's length, blocks or mode, and
	// records its effect.
	ChangeFile(id FileID, change Change, do func() error) error

	// BeginWrite notes the entry of a call that writes a range of a file. Length 0
	// means that the place is unknown. The recorder keeps reading the range until
	// finish is called, which may be at any time after the call has returned. A write
	// dirties the pages that a failed sync left clean, even if it changes no byte.
	BeginWrite(id FileID, offset, length int64) (finish func())

	// MapWritable notes a shared mapping through which a file can be written. Until
	// unmap is called, the recorder compares all of the file's bytes at each change.
	MapWritable(id FileID) (unmap func())

	// MapReadOnly notes a shared mapping that is read-only, but can be made writable
	// unannounced. The recorder compares all of the file's bytes until unmap is called, and
	// takes the mapping as writable once it finds a change that no call explains.
	MapReadOnly(id FileID) (unmap func())

	// BypassCache notes the entry of a call that drops a file's cached pages, or reads
	// past them. Linux then shows what the disk has in place of a page that a failed sync
	// left clean. The live folder cannot, so the loss of such a page proves nothing any
	// more. finish may be called at any time after the call has returned.
	BypassCache(id FileID) (finish func())

	// BeginSync notes the entry of a sync of a file or directory. If finish is told
	// that it succeeded, what the file held at the entry becomes durable, and nothing
	// written since. If not, the pages stay at risk until they are written again. A
	// sync that never finishes has no effect. That is also how to record one that
	// only reports an earlier failure, since Linux then commits nothing.
	BeginSync(id FileID, scope Scope) (finish func(succeeded bool))

	// SyncAll notes a sync of the whole file system.
	SyncAll()

	// FailSyncAll notes a sync of the whole file system in which no dirty page was
	// written. It returns the files that may have had any: Linux reports the error once
	// to each open file of those.
	FailSyncAll() []FileID

	// Adopt starts to follow the regular file that path leads to, though it has no
	// name in the folder, so that its syncs count if it gets one. It is for a file
	// opened with O_TMPFILE, and for one that is synced beside the folder. It does
	// nothing if the file is followed already, or lies on another file system.
	Adopt(path string)

	// NeedsSpace reports whether writing a range takes a block that the file does
	// not have yet. If not, ext4 and XFS would not answer the write with ENOSPC.
	NeedsSpace(id FileID, offset, length int64) bool

	// Name returns the latest name of a file, relative to the folder, and whether
	// the recorder follows that file. An adopted file is called [Nameless] until it
	// gets a name.
	Name(id FileID) (string, bool)
}

// Nameless stands for the name of a file that has never had one in the folder.
const Nameless = "(a file with no name in the folder)"

// Scope is what a sync covers. The zero value is fsync.
type Scope struct {
	Offset, Length int64 // Length 0 is the whole file
	DataOnly       bool  // fdatasync and msync

	// WritebackOnly is sync_file_range. It makes nothing durable, but if it fails it
	// leaves its pages clean, as any failed sync does.
	WritebackOnly bool
}

// Change is a call that changes a file other than by writing to it.
type Change struct {
	Kind           ChangeKind
	Offset, Length int64 // the range, for the kinds that are made by fallocate
}

// ChangeKind is a kind of [Change].
type ChangeKind uint8

// The kinds of change. The recorder finds the new length or mode for itself.
const (
	Truncate  ChangeKind = iota + 1 // also an open with O_TRUNC
	Allocate                        // fallocate, with or without FALLOC_FL_KEEP_SIZE
	PunchHole                       // FALLOC_FL_PUNCH_HOLE
	ZeroRange                       // FALLOC_FL_ZERO_RANGE
	Chmod                           // of a file or a directory
)

// FileID identifies a file or directory, whatever its names.
type FileID struct{ Device, Inode uint64 }

// IDOf returns the identity of the file that info, from package os, describes.
func IDOf(info fs.FileInfo) FileID {
	stat := info.Sys().(*syscall.Stat_t)
	return FileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on macOS
}

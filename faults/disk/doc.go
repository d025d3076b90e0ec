// Package disk models what a power cut leaves of a folder.
//
// A program's writes go to the page cache, and reach the disk when the program
// syncs them, or earlier if the kernel chooses. So after a power cut a
// folder holds everything that was synced, and any part of the rest. This package
// works out what "the rest" is, and builds the folders that could result.
//
// A [Recorder] follows a live folder, and keeps a durable image of it: what the
// disk is sure to hold. Package supervisor tells it of the system calls of any
// program. A [Moment] freezes the difference between the live folder and the
// image. Each [State] of a moment is the image plus a part of that difference
// which a [Model] allows.
//
// # An example
//
// A program creates "log", writes page A, calls fsync, writes page B over A, and
// renames the file to "done". The recorder then holds:
//
//	durable image    log = A
//	dirty pages      page 0 of that file: version B
//	log of entries   1: create "log" (committed by the fsync, under Linux)
//	                 2: rename "log" to "done"
//
// The page and the rename reach the disk independently, so the states are log = A,
// log = B, done = A and done = B, and those in which the page is torn between A
// and B. [Posix] adds an empty folder, since nobody synced the directory.
//
// # Data
//
// Writes through a mapping make no system call, so the recorder does not learn
// bytes from calls. It takes snapshots: it reads a file, and compares each page
// with the last snapshot. A page that differs gets one more version. The kernel
// may write a dirty page back at any time, so a state may hold any version since
// the page's last sync, whatever its neighbors hold.
//
// A sync takes a snapshot when it begins, and makes those versions durable when
// it succeeds. Taking the snapshot at the end would be wrong: it would credit the
// sync with bytes that another thread wrote while the disk was already busy.
//
// A sync that fails leaves its pages clean, as Linux does. The program can still
// read them, but no later sync writes them unless they are dirtied again.
//
// # Names and lengths
//
// Each change to names or to a length is one atomic entry of a log. ext4 and XFS
// write such changes to a journal in order, so under [Linux] a cut keeps a prefix
// of the log, and a sync that commits one entry commits all before it. [Posix]
// promises no such order: a cut keeps any set of entries that makes sense, and a
// sync commits only the entries of its own file or directory.
//
// One recording serves both models. An entry stays in the log until even Posix
// holds it durable, and a mark says how far Linux has committed.
//
// Data and entries meet in one place. Giving a file a new block or a greater
// length is a journal entry too, so under Linux it survives only if every entry
// before the write does, and syncing it commits those entries. Overwriting a block
// that the file already has involves no journal, and commits nothing. To tell which
// entries came before a write, the recorder takes a snapshot before each entry.
//
// # Building states
//
// Each entry, grown length and dirty page of a moment is a variable, and a choice
// gives each variable a value. There are too many choices to try them all, so
// [Moment.States] starts with those that most often expose a bug. Pages are
// immutable and shared, so a state costs a list of pointers and no copy of the data.
package disk

// Model is a set of rules for the order in which changes reach the disk.
type Model string

// The models. Posix allows every state that Linux allows.
const (
	// Linux is ext4 (data=ordered, without fast commits) and XFS: changes to
	// names and lengths form one log, of which a crash keeps a prefix.
	Linux Model = "linux"
	// Posix makes a name durable only once its directory is synced, and lets
	// independent changes persist in any order.
	Posix Model = "posix"
)

// PageSize is the unit in which data is lost.
const PageSize = 4096

// sectorSize is the unit in which a page is torn.
const sectorSize = 512

//go:build linux && (amd64 || arm64)

// Package probe makes seeded programs of file system calls, and runs them in a
// child process one step at a time. Two runs of one program must give the same
// results, so a test can compare a plain run with a supervised one, or a real
// file system with the disk model.
//
// A program need not make sense. Calls that fail are wanted too, since an error
// has to come out the same as well.
package probe

import (
	"fmt"
	"strings"
	"syscall"
)

// Kind is what a step does. Most are named after their system call.
type Kind string

// The kinds of step, each with the fields of [Step] that it uses.
const (
	Open    Kind = "open"    // Path, Flags and Mode, into Slot
	Openat2 Kind = "openat2" // the same, with the RESOLVE flags in Extra
	Close   Kind = "close"   // Slot
	Dup     Kind = "dup"     // Source, into Slot
	Seek    Kind = "lseek"   // Slot, Offset
	SetFL   Kind = "setfl"   // Slot, Flags

	// These write Length bytes of Fill to Slot, at Offset if the call takes one.
	Write    Kind = "write"
	Pwrite   Kind = "pwrite"
	Writev   Kind = "writev"
	Pwritev  Kind = "pwritev"
	Pwritev2 Kind = "pwritev2" // with RWF flags in Flags; Offset -1 is the file position
	Splice   Kind = "splice"   // through a pipe; Offset -1 is the file position
	Race     Kind = "race"     // several threads write at once, at the file position

	// These copy Length bytes from the offset Extra of Source to Slot.
	Sendfile      Kind = "sendfile"
	CopyFileRange Kind = "copy_file_range" // to Offset; -1 is the file position

	Fsync         Kind = "fsync"           // Slot
	Fdatasync     Kind = "fdatasync"       // Slot
	Syncfs        Kind = "syncfs"          // Slot
	SyncFileRange Kind = "sync_file_range" // Slot, Offset, Length, Flags

	// These are about the mapping that has the number Mapping. But for Mmap, their
	// Offset counts from the start of that mapping.
	Mmap     Kind = "mmap"     // Slot, Offset, Length, Flags, and the protection in Mode
	Store    Kind = "store"    // Length bytes of Fill at Offset, as far as the file reaches
	Msync    Kind = "msync"    // Offset, Length, Flags
	Mprotect Kind = "mprotect" // the protection in Mode
	Madvise  Kind = "madvise"  // Offset, Length, and the advice in Flags
	Munmap   Kind = "munmap"

	Ftruncate Kind = "ftruncate" // Slot, Length
	Truncate  Kind = "truncate"  // Path, Length
	Fallocate Kind = "fallocate" // Slot, Offset, Length, Flags
	Fchmod    Kind = "fchmod"    // Slot, Mode
	Chmod     Kind = "chmod"     // Path, Mode

	Mkdir   Kind = "mkdir"   // Path, Mode
	Mknod   Kind = "mknod"   // Path, Mode
	Unlink  Kind = "unlink"  // Path, Flags
	Rename  Kind = "rename"  // Path, To, Flags
	Link    Kind = "link"    // Path, To, Flags
	Symlink Kind = "symlink" // a link at Path that holds To

	Umask     Kind = "umask"     // Mode
	SetUser   Kind = "setuser"   // the effective user and group Extra, if the program runs as root
	LimitSize Kind = "limitsize" // RLIMIT_FSIZE of Length
)

// A program has this many descriptors and mappings, each numbered from 0.
const (
	Slots    = 5
	Mappings = 3
)

// Step is one call of a program.
//
// A path is relative to the folder. In it, "$DIR" stands for the folder's absolute
// path and "$FD" for the number of the descriptor in Source. A path that begins
// with "$AT/" is passed relative to that descriptor.
type Step struct {
	Kind                  Kind
	Slot, Source, Mapping int
	Path, To              string
	Flags                 int
	Mode                  uint32
	Offset, Length, Extra int64
	Fill                  byte

	Legacy       bool // uses the call that came before the *at form, where there is one
	BadBuffer    bool // passes an address that is not mapped
	NoDescriptor bool // runs with no descriptor to spare
	Signals      bool // runs while signals keep arriving
	InChild      bool // runs in a child process, which inherits the descriptors
}

// String shows the fields that are set.
func (s Step) String() string {
	words := []string{string(s.Kind), fmt.Sprint("slot=", s.Slot)}
	add := func(isSet bool, word string) {
		if isSet {
			words = append(words, word)
		}
	}
	add(s.Source != 0, fmt.Sprint("source=", s.Source))
	add(s.Mapping != 0, fmt.Sprint("mapping=", s.Mapping))
	add(s.Path != "", fmt.Sprintf("path=%.40q", s.Path))
	add(s.To != "", fmt.Sprintf("to=%.40q", s.To))
	add(s.Flags != 0, fmt.Sprintf("flags=%#x", s.Flags))
	add(s.Mode != 0, fmt.Sprintf("mode=%#o", s.Mode))
	add(s.Offset != 0, fmt.Sprint("offset=", s.Offset))
	add(s.Length != 0, fmt.Sprint("length=", s.Length))
	add(s.Extra != 0, fmt.Sprint("extra=", s.Extra))
	add(s.Fill != 0, fmt.Sprint("fill=", s.Fill))
	add(s.Legacy, "legacy")
	add(s.BadBuffer, "bad-buffer")
	add(s.NoDescriptor, "no-descriptor")
	add(s.Signals, "signals")
	add(s.InChild, "in-child")
	return strings.Join(words, " ")
}

// Program is a list of steps.
type Program []Step

// String shows one step on each line.
func (p Program) String() string {
	var text strings.Builder
	for i, step := range p {
		fmt.Fprintf(&text, "%3d: %v\n", i, step)
	}
	return text.String()
}

// Result is what a step did.
type Result struct {
	Outcome

	// Descriptor leads, in the program's process, to the file of the step's slot or
	// mapping. It is -1 if there is none, and may differ from run to run.
	Descriptor int
}

// Outcome is the part of a result that must be the same in every run.
type Outcome struct {
	Value int64
	Errno syscall.Errno

	// File is the file of the step's slot or mapping, after the step.
	File File

	// Synced is what the step made durable in that file, by the manual pages.
	Synced Span
}

// File is what a program can see through a descriptor.
type File struct {
	Mode, User, Group     uint32
	Size, Position, Links int64 // for a regular file
	Flags                 int   // as F_GETFL gives them
	CloseOnExec           bool
}

// Span is a range of a file, or all of it. The zero value is nothing.
type Span struct {
	Whole          bool
	Offset, Length int64
}

//go:build linux && (amd64 || arm64)

package disk_test

import (
	"slices"

	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/internal/probe"
)

// These programs aim at rules and kinds of loss that chance seldom reaches, so that
// even a quick run fails if one of those rules is taken out of the model.

type directedProgram struct {
	name  string
	steps probe.Program
}

const (
	page = disk.PageSize

	fillA, fillB, fillC = firstFill + 1, firstFill + 2, firstFill + 3
)

func openStep(slot int, path string, flags int) probe.Step {
	return probe.Step{Kind: probe.Open, Slot: slot, Path: path, Flags: flags, Mode: 0o644}
}

func createStep(slot int, path string) probe.Step {
	return openStep(slot, path, unix.O_RDWR|unix.O_CREAT)
}

func writeStep(slot int, offset, length int64, fill byte) probe.Step {
	return probe.Step{Kind: probe.Pwrite, Slot: slot, Offset: offset, Length: length, Fill: fill}
}

func steps(steps ...probe.Step) probe.Program { return steps }

// afterSynced runs steps on a file "a" in slot 0, whose three pages of fill are durable.
func afterSynced(fill byte, more ...probe.Step) probe.Program {
	return slices.Concat(steps(createStep(0, "a"), writeStep(0, 0, 3*page, fill), probe.Step{Kind: probe.Syncfs}), more)
}

var (
	fsync     = probe.Step{Kind: probe.Fsync}
	fdatasync = probe.Step{Kind: probe.Fdatasync}
	commit    = probe.Step{Kind: commitLog}
	fail      = probe.Step{Kind: failDevice}
	renameAB  = probe.Step{Kind: probe.Rename, Path: "a", To: "b"}
	punch     = probe.Step{Kind: probe.Fallocate, Offset: 100, Length: 2 * page, Flags: unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE}
	mapAll    = probe.Step{Kind: probe.Mmap, Length: 3 * page, Mode: unix.PROT_READ | unix.PROT_WRITE, Flags: unix.MAP_SHARED}
)

var directedPrograms = []directedProgram{
	{"overwriting written zeros commits no rename", afterSynced(0, renameAB, writeStep(0, 0, 100, fillB), fdatasync)},
	{"nor does overwriting zeros that were stored through a mapping", steps(
		createStep(0, "a"), probe.Step{Kind: probe.Ftruncate, Length: 3 * page}, mapAll, probe.Step{Kind: probe.Store, Length: 3 * page},
		fsync, renameAB, writeStep(0, 0, 100, fillB), fdatasync)},
	{"linking a temporary file syncs nothing", steps(
		openStep(0, ".", unix.O_RDWR|unix.O_TMPFILE), writeStep(0, 0, page, fillA),
		probe.Step{Kind: probe.Link, Path: "/proc/self/fd/$FD", To: "a", Flags: unix.AT_SYMLINK_FOLLOW}, commit)},
	{"a punched hole can be undone", afterSynced(fillA, punch)},
	{"a punched hole can survive without its edges", afterSynced(fillA, punch, commit)},
	{"a chmod can be undone", afterSynced(fillA, probe.Step{Kind: probe.Fchmod, Mode: 0o600}, writeStep(0, 0, 100, fillB), fdatasync)},
	{"msync of a read-only descriptor syncs nothing", afterSynced(fillA,
		writeStep(0, 0, 100, fillB), openStep(1, "a", unix.O_RDONLY),
		probe.Step{Kind: probe.Mmap, Slot: 1, Length: page, Mode: unix.PROT_READ, Flags: unix.MAP_SHARED},
		probe.Step{Kind: probe.Msync, Length: page, Flags: unix.MS_SYNC})},
	{"a file replaces another unsynced", afterSynced(fillA,
		createStep(1, "b"), writeStep(1, 0, page, fillB), probe.Step{Kind: probe.Rename, Path: "b", To: "a"}, commit)},
	{"a later page is written back first", steps(
		createStep(0, "a"), writeStep(0, 0, 100, fillA), writeStep(0, 64*page, 100, fillB), probe.Step{Kind: writeBack, Offset: 64 * page}, commit)},
	{"an append is written back in part", afterSynced(fillA,
		writeStep(0, 3*page, 2*page+100, fillB), probe.Step{Kind: writeBack, Offset: 3 * page, Length: page}, commit)},
	{"a page is written back and changed again", afterSynced(fillA,
		writeStep(0, 0, 100, fillB), probe.Step{Kind: writeBack}, writeStep(0, 0, 100, fillC))},
	{"fallocate ends inside an append", afterSynced(fillA,
		writeStep(0, 3*page, page, fillB), probe.Step{Kind: probe.Fallocate, Offset: 3 * page, Length: 100}, commit)},
	{"a synchronous write goes into a tail that an append skipped", steps(
		createStep(0, "a"), writeStep(0, 0, 50, fillA), fsync, writeStep(0, page, 100, fillB),
		probe.Step{Kind: probe.Pwritev2, Offset: 50, Length: 50, Fill: fillC, Flags: unix.RWF_DSYNC})},
	{"a file grows past the page in which it was cut", afterSynced(fillA,
		probe.Step{Kind: probe.Ftruncate, Length: 100}, writeStep(0, 64*page, 100, fillB), probe.Step{Kind: writeBack, Offset: 64 * page}, commit)},
}

var directedFailures = []directedProgram{
	{"a failed sync is retried", afterSynced(fillA, writeStep(0, 0, 100, fillB), fail, fsync, fsync)},
	{"a failed append is retried", afterSynced(fillA, writeStep(0, 3*page, 100, fillB), fail, fsync, fsync)},
	{"a failed page is written again", afterSynced(fillA, writeStep(0, 0, 100, fillB), fail, fsync, writeStep(0, 0, 100, fillB), fsync)},
	{"syncfs fails to write a page that has not changed", afterSynced(fillA, writeStep(0, 0, 100, fillA), fail, probe.Step{Kind: probe.Syncfs}, fsync)},
	{"each open file gets the error", afterSynced(fillA,
		openStep(1, "a", unix.O_RDWR), writeStep(0, 0, 100, fillB), fail, fsync, probe.Step{Kind: probe.Fsync, Slot: 1}, fsync)},
	{"sync_file_range takes the error", afterSynced(fillA,
		writeStep(0, 0, 100, fillB), fail, probe.Step{Kind: probe.SyncFileRange, Flags: unix.SYNC_FILE_RANGE_WRITE_AND_WAIT}, fsync)},
	{"syncfs reports the error, and so does the file", afterSynced(fillA, writeStep(0, 0, 100, fillB), fail, probe.Step{Kind: probe.Syncfs}, fsync, fsync)},
}

// These change a block whose first writeback has failed.
var directedRewrites = []directedProgram{
	{"a failed append is written again", afterSynced(fillA,
		writeStep(0, 3*page, 100, fillB), fail, fsync, writeStep(0, 3*page, 100, fillB), fsync)},
	{"a hole is punched into a failed append", afterSynced(fillA,
		writeStep(0, 3*page, 2*page, fillB), fail, fsync,
		probe.Step{Kind: probe.Fallocate, Offset: 3 * page, Length: 100, Flags: punch.Flags}, fsync)},
}

package kernelcases

import "golang.org/x/sys/unix"

// The signatures that most broken stores get.
const (
	lostInACut       = "durable/acknowledged-lost/power"
	lostAfterAnError = "honest/acknowledged-lost"
)

var (
	writeAndSync = inOrder(pwrite, fdatasync)

	rootFolder    = []string{"."}
	recordsFolder = []string{recordsDir}
)

// Each group holds stores that differ in one thing, so that a verdict on one shows what
// the verdict on its neighbour rests on. The comment gives the rule of Linux that decides.
var groups = map[string][]storeCase{
	// fdatasync of blocks that were written before has no metadata to commit, so ext4 loses the rename.
	"prefilled-segment": {
		{name: "zeros", method: appending{create: prefilled(0), add: writeAndSync}, breaks: lostInACut},
		{name: "ones", method: appending{create: prefilled(0xff), add: writeAndSync}, breaks: lostInACut},
		{name: "folder-synced", method: appending{create: inOrder(prefilled(0), syncFolder), add: writeAndSync}},
		{name: "fsync", method: appending{create: prefilled(0), add: inOrder(pwrite, fsync)}},
	},

	// Syncing a folder saves a file's name, and none of its bytes.
	"tmpfile": {
		{name: "unsynced", method: spooling{linkingTmpfile(noSync, noSync), recordsFolder}, breaks: lostInACut},
		{name: "synced", method: spooling{linkingTmpfile(unix.Fsync, noSync), recordsFolder}},
	},
	"moved-in": {
		{name: "unsynced", method: spooling{renamingFrom("..", noSync), recordsFolder}, breaks: lostInACut, mayDoubt: "outside"},
		{name: "synced", method: spooling{renamingFrom("..", unix.Fsync), recordsFolder}, mayDoubt: "outside"},
	},

	// msync passes over a mapping that could never be made writable, and over a private one.
	"msync-after-write": {
		{name: "read-only-descriptor", method: msyncing(unix.O_RDONLY, unix.MAP_SHARED), breaks: lostInACut},
		{name: "private-mapping", method: msyncing(unix.O_RDWR, unix.MAP_PRIVATE), breaks: lostInACut},
		{name: "writable-descriptor", method: msyncing(unix.O_RDWR, unix.MAP_SHARED)},
	},

	// syncfs has reported failed writeback since Linux 5.8.
	"syncfs": {
		{name: "unchecked", errors: true, method: appending{add: inOrder(pwrite, unchecked(syncfs))}, breaks: lostAfterAnError},
		{name: "checked", errors: true, method: appending{add: inOrder(pwrite, syncfs)}},
	},

	// A waiting sync_file_range takes the error from the next sync, and itself commits no length.
	"sync_file_range": {
		{name: "unchecked", errors: true, method: appending{add: inOrder(pwrite, unchecked(writeBack), fsync)}, breaks: lostAfterAnError},
		{name: "checked", errors: true, method: appending{add: inOrder(pwrite, writeBack, fsync)}},
		{name: "alone", method: appending{add: inOrder(pwrite, writeBack)}, breaks: lostInACut},
	},

	// A copy within the kernel can fail or come up short like any write, and obeys O_DSYNC.
	"sendfile":        copying(sendfile),
	"splice":          copying(splice),
	"copy_file_range": copying(copyFileRange),

	// A journal commits both halves of a rename together, but ext4 without one does not.
	"rename-across-folders": {
		{name: "source-synced", posix: true, method: spooling{renamingFrom(incomingDir, unix.Fsync), []string{incomingDir}}, breaks: lostInACut},
		{name: "source-synced-with-journal", method: spooling{renamingFrom(incomingDir, unix.Fsync), []string{incomingDir}}},
		{name: "both-synced", posix: true, method: spooling{renamingFrom(incomingDir, unix.Fsync), []string{recordsDir, incomingDir}}},
	},

	// Special files survive a cut like any other name.
	"socket": {
		{name: "left", method: appending{before: bindSocket, add: writeAndSync}, breaks: "opens/address-already-in-use"},
		{name: "removed", method: appending{before: inOrder(remove("socket"), bindSocket), add: writeAndSync}},
	},
	"fifo": {
		{name: "left", method: appending{before: makeFIFO, add: writeAndSync}, breaks: "opens/file-exists"},
		{name: "removed", method: appending{before: inOrder(remove("fifo"), makeFIFO), add: writeAndSync}},
	},

	// Failed writeback is reported once to each file that was open at the time. A
	// duplicate is the same open file, and one opened after the report gets nothing.
	"dropped-error": {
		{name: "own-open-file", errors: true, method: appending{after: openSecond(unix.O_RDWR), add: syncTwice}},
		{name: "duplicate", errors: true, method: appending{after: dupAsSecond, add: syncTwice}, breaks: lostAfterAnError},
		{name: "opened-later", errors: true, method: appending{add: inOrder(pwrite, unchecked(fsync), reopened(unix.O_RDWR, fsync))}, breaks: lostAfterAnError},
	},

	// write moves the position atomically, and to the new end under O_APPEND.
	"shared-position": {
		{name: "dsync", method: appending{flags: unix.O_DSYNC, add: writeAmongThreads}},
		{name: "buffered", method: appending{add: writeAmongThreads}, breaks: lostInACut},
	},
	"append-position": {
		{name: "dsync", method: appending{flags: unix.O_APPEND | unix.O_DSYNC, add: inOrder(write, checkPosition)}},
		{name: "buffered", method: appending{flags: unix.O_APPEND, add: inOrder(write, checkPosition)}, breaks: lostInACut},
	},

	// Links and modes survive a cut.
	"hard-link":        withAndWithoutSync(appending{before: hardLink("active"), through: "active"}),
	"symlink":          withAndWithoutSync(appending{before: symlink(logName, "active"), through: "active"}),
	"absolute-symlink": withAndWithoutSync(appending{before: absoluteSymlink("active"), through: "active"}),
	"dangling-symlink": withAndWithoutSync(appending{before: symlink("host:1234", "owner")}),
	"private-file":     withAndWithoutSync(appending{after: requireMode(0o600)}),

	// fsync commits a new mode, and fdatasync need not.
	"chmod": {
		{name: "unsynced", method: changingMode(nil), breaks: "opens/wrong-permissions"},
		{name: "synced", method: changingMode(fsync)},
		{name: "sealed-files", method: spooling{renamingFrom(incomingDir, sealAndSync), recordsFolder}},
	},

	// The store is judged as on a disk, even if the scratch folder is in memory.
	"statfs":  lookingAtTheFileSystem(statfs),
	"fstatfs": lookingAtTheFileSystem(fstatfs),

	// A store that can do without these interfaces gets a verdict.
	"io_uring": noting("io_uring", withAndWithoutSync(appending{before: tryIOUring})),
	"aio":      noting("AIO", withAndWithoutSync(appending{before: tryAIO})),

	// No process outlives a power cut, and no lock that the kernel holds for one.
	"pid-file": lockingByPID(takePIDFile),
	"pid-lock": lockingByPID(takePIDLock),
	"flock":    withAndWithoutSync(appending{after: flock}),

	// A failed sync leaves its pages clean, and a mapping that cannot be written cannot dirty them again.
	"retried-sync": {
		{name: "read-only-descriptor", errors: true, method: retrying(unix.O_RDONLY, fsync), breaks: lostAfterAnError},
		{name: "read-only-mapping", errors: true, method: retrying(unix.O_RDWR, fsync), breaks: lostAfterAnError},
		{name: "written-again", errors: true, method: retrying(unix.O_RDONLY, inOrder(pwrite, fsync))},
	},

	// Once a page that a failed sync left clean is dropped or passed by, a read gives what the
	// disk has. The model still gives the lost bytes, so it may not blame a store that trusts them.
	"read-back": {
		{name: "evicted", errors: true, method: afterAFailedSync(inOrder(evict, mendFrom(0))), mayDoubt: "page cache"},
		{name: "direct", errors: true, method: afterAFailedSync(mendFrom(unix.O_DIRECT)), mayDoubt: "page cache"},
		{name: "cached", errors: true, method: afterAFailedSync(mendFrom(0)), breaks: lostAfterAnError},
		{name: "direct-but-unread", errors: true, method: afterAFailedSync(unchecked(openSecond(unix.O_RDWR | unix.O_DIRECT))), breaks: lostAfterAnError},
	},

	// sync returns as usual when its writeback fails, and leaves the error to the file's next sync.
	"sync": {
		{name: "alone", errors: true, method: appending{add: inOrder(pwrite, syncAll)}, breaks: lostAfterAnError},
		{name: "then-fsync", errors: true, method: appending{add: inOrder(pwrite, syncAll, fsync)}},
	},

	"many-files": {
		{name: "synced", slow: true, method: withFiles(250, writeAndSync)},
		{name: "unsynced", slow: true, method: withFiles(250, pwrite), breaks: lostInACut},
	},

	// Only MS_SYNC and the file's own syncs save what was written through a mapping.
	"mapping": {
		{name: "msync", method: mapping(mapWritable, msync(unix.MS_SYNC))},
		{name: "fdatasync", method: mapping(mapWritable, fdatasync)},
		{name: "async", method: mapping(mapWritable, msync(unix.MS_ASYNC)), breaks: lostInACut},
		{name: "short-range", method: mapping(mapWritable, msyncTooLittle), breaks: lostInACut},
		{name: "dsync-descriptor", method: mapping(mapLog(unix.O_RDWR|unix.O_DSYNC, readWrite, unix.MAP_SHARED), nil), breaks: lostInACut},
	},
	"mprotect": {
		{name: "synced", method: guardedMapping(msync(unix.MS_SYNC))},
		{name: "unsynced", method: guardedMapping(nil), breaks: lostInACut},
		{name: "written-again", errors: true, mayDoubt: "mapping", method: guardedMapping(
			orElse(fsync, inOrder(protect(readWrite), copyToMapping, protect(unix.PROT_READ), fsync)))},
	},

	// O_DIRECT passes the page cache by, but not the drive's, and it commits no length.
	// A tmpfs before Linux 6.6 refuses the flag, and the verdicts are the same without it.
	"direct": {
		{name: "alone", method: appending{after: unchecked(setFlags(unix.O_DIRECT)), add: writeBlocks}, breaks: lostInACut},
		{name: "dsync", method: appending{flags: unix.O_DSYNC, after: unchecked(setFlags(unix.O_DIRECT)), add: writeBlocks}},
	},

	// A synchronous write covers its own range and no more.
	"pwritev2": {
		{name: "dsync", method: appending{add: pwritev2(unix.RWF_DSYNC)}},
		{name: "append", method: appending{add: pwritev2(unix.RWF_SYNC | unix.RWF_APPEND)}},
		{name: "last-byte", method: appending{add: inOrder(pwrite, syncLastByte)}, breaks: lostInACut},
	},

	// O_DSYNC belongs to the open file, and fcntl drops it in silence. A sync works through
	// any descriptor but one opened with O_PATH.
	"descriptors": {
		{name: "dsync-by-fcntl", method: appending{after: setFlags(unix.O_DSYNC), add: pwrite}, breaks: lostInACut},
		{name: "dsync-on-another", method: appending{after: openSecond(unix.O_RDWR | unix.O_DSYNC), add: pwrite}, breaks: lostInACut},
		{name: "dsync-duplicate", method: appending{flags: unix.O_DSYNC, after: dupAsSecond, add: onSecond(write)}},
		{name: "dsync-through-proc", method: appending{add: reopened(unix.O_WRONLY|unix.O_DSYNC, pwrite)}},
		{name: "read-only-sync", method: appending{add: inOrder(pwrite, reopened(unix.O_RDONLY, fsync))}},
		{name: "path-only-sync", method: appending{add: inOrder(pwrite, unchecked(reopened(unix.O_PATH, fsync)))}, breaks: lostInACut},
	},
	"child-process": {
		{name: "syncs-the-log", slow: true, method: appending{add: inOrder(pwrite, syncInChild(logName))}},
		{name: "syncs-the-folder", slow: true, method: appending{add: inOrder(pwrite, syncInChild("."))}, breaks: lostInACut},
	},

	// Allocating saves no data. A tmpfs cannot zero a range, so that store falls back on a hole.
	"fallocate": {
		{name: "keep-size", method: appending{add: inOrder(allocateAhead(unix.FALLOC_FL_KEEP_SIZE), writeAndSync)}},
		{name: "zeroed-tail", method: appending{
			clear: orElse(zeroTail(unix.FALLOC_FL_ZERO_RANGE), zeroTail(unix.FALLOC_FL_PUNCH_HOLE)),
			add:   inOrder(allocateAhead(0), writeAndSync),
		}},
		{name: "synced-before-the-write", method: appending{add: inOrder(allocateAhead(0), fsync, pwrite)}, breaks: lostInACut},
		{name: "punched-after-the-write", method: appending{add: inOrder(allocateAhead(0), pwrite, zeroTail(unix.FALLOC_FL_PUNCH_HOLE))}, breaks: lostInACut},
	},

	// To replace a file takes a sync of the new one, and then of the folder.
	"exchange": replacingBy(exchanging),
	"pointer":  replacingBy(pointing),
	"overwrite": {
		{name: "truncated-first", method: replacing{overwriting, rootFolder}, breaks: lostInACut},
	},
}

const readWrite = unix.PROT_READ | unix.PROT_WRITE

// syncTwice drops the error of a sync of the second descriptor, and checks that of the first.
var syncTwice = inOrder(pwrite, inThread(unchecked(onSecond(fsync))), fsync)

func withAndWithoutSync(a appending) []storeCase {
	synced, unsynced := a, a
	synced.add, unsynced.add = writeAndSync, pwrite
	return []storeCase{{name: "synced", method: synced}, {name: "unsynced", method: unsynced, breaks: lostInACut}}
}

func noting(note string, cases []storeCase) []storeCase {
	for i := range cases {
		cases[i].note = note
	}
	return cases
}

func msyncing(openFlags, sharing int) appending {
	return appending{after: mapLog(openFlags, unix.PROT_READ, sharing), add: inOrder(pwrite, msync(unix.MS_SYNC))}
}

func copying(transfer step) []storeCase {
	return []storeCase{
		{name: "unchecked", errors: true, method: appending{after: openStage, add: inOrder(stage, unchecked(transfer), fdatasync)}, breaks: lostAfterAnError},
		{name: "checked", errors: true, method: appending{after: openStage, add: inOrder(stage, transfer, fdatasync)}},
		{name: "dsync", method: appending{flags: unix.O_DSYNC, after: openStage, add: inOrder(stage, transfer)}},
	}
}

// changingMode writes into blocks that are already there, so that no append commits the mode by the way.
func changingMode(sync step) appending {
	const mode = 0o640
	return appending{create: inOrder(prefilled(0xff), syncFolder), after: inOrder(requireMode(mode), chmod(mode), sync), add: writeAndSync}
}

func lookingAtTheFileSystem(ask func(*logFile, *unix.Statfs_t) error) []storeCase {
	return []storeCase{
		{name: "syncs-on-a-disk", method: appending{add: inOrder(pwrite, byFileSystem(ask, nil, fdatasync))}, mayDoubt: "statfs"},
		{name: "syncs-in-memory", method: appending{add: inOrder(pwrite, byFileSystem(ask, fdatasync, nil))}, breaks: lostInACut, mayDoubt: "statfs"},
	}
}

func lockingByPID(take func(blocks func(pid int) bool) step) []storeCase {
	return []storeCase{
		{name: "owner-checked", slow: true, method: appending{before: take(lives), add: writeAndSync}},
		{name: "owner-assumed", slow: true, method: appending{before: take(isSet), add: writeAndSync}, breaks: "opens/locked"},
		{name: "unsynced", slow: true, method: appending{before: take(lives), add: pwrite}, breaks: lostInACut},
	}
}

func retrying(mappedWith int, retry step) appending {
	return appending{after: mapLog(mappedWith, unix.PROT_READ, unix.MAP_SHARED), add: inOrder(pwrite, orElse(fsync, retry))}
}

// afterAFailedSync takes a step, and then syncs again.
func afterAFailedSync(mend step) appending {
	return appending{add: inOrder(pwrite, orElse(fsync, inOrder(mend, fsync)))}
}

// withFiles makes its files once. The log comes last, and shows that they are all there.
func withFiles(count int, add step) appending {
	return appending{create: inOrder(makeFiles(count), syncFolder, createLog, syncFolder), add: add}
}

func mapping(mapIt, sync step) appending {
	return appending{after: mapIt, add: inOrder(allocateAhead(0), copyToMapping, sync)}
}

// guardedMapping can be written only while a record is being copied into it.
func guardedMapping(sync step) appending {
	return appending{
		after: mapLog(unix.O_RDWR, unix.PROT_READ, unix.MAP_SHARED),
		add:   inOrder(allocateAhead(0), protect(readWrite), copyToMapping, protect(unix.PROT_READ), sync),
	}
}

func replacingBy(way func(fileCall) func(*folder, []byte, []byte) error) []storeCase {
	return []storeCase{
		{name: "synced", posix: true, method: replacing{way(unix.Fsync), rootFolder}},
		{name: "file-unsynced", method: replacing{way(noSync), rootFolder}, breaks: lostInACut},
		{name: "folder-unsynced", method: replacing{way(unix.Fsync), nil}, breaks: lostInACut},
	}
}

//go:build linux && (amd64 || arm64)

package supervisor

import (
	"encoding/binary"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// scratch is the file system that holds the watched folder.
type scratch struct {
	dir    string
	device uint64
	handle *os.File // of the folder; nil if it is gone
}

func newScratch(dir string) scratch {
	var stat unix.Stat_t
	_ = unix.Stat(dir, &stat) // the recorder reports a folder that is gone
	s := scratch{dir: dir, device: stat.Dev}
	if fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
		s.handle = os.NewFile(uintptr(fd), dir)
	}
	return s
}

func (s scratch) close() { s.handle.Close() }

// minFreeBytes is the room below which the file system counts as full.
const minFreeBytes = 256 << 10

// checkRoom returns an error if the file system is full.
//
// The supervisor never learns the result of a write that it lets run, nor of a store
// through a mapping. But one that finds no space leaves none, and the program makes
// another call before anybody hears of its trouble, if only to print it. So the room
// is checked at every call, at every moment, and at the end.
func (s scratch) checkRoom() error {
	var stat unix.Statfs_t
	if unix.Fstatfs(int(s.handle.Fd()), &stat) != nil {
		return nil // a real disk has been cut, or the watch has ended
	}
	// A file system without a limit has a total of 0.
	if free := stat.Bavail * uint64(stat.Bsize); stat.Blocks > 0 && free < minFreeBytes {
		return fmt.Errorf("%w: %s has %d bytes free", ErrNoSpace, s.dir, free)
	}
	if stat.Files > 0 && stat.Ffree == 0 {
		return fmt.Errorf("%w: %s has no free inode", ErrNoSpace, s.dir)
	}
	return nil
}

// statfs tells the program that a folder in memory is on ext4. A store may rightly
// skip its syncs on tmpfs, but the folder stands for a disk here. All else that
// statfs says stays true, so a program that asks for the free space is not affected.
func (r *request) statfs(t target) reply {
	var stat unix.Statfs_t
	if !t.watched || unix.Statfs(t.reach, &stat) != nil {
		return letRun
	}
	if stat.Type != unix.TMPFS_MAGIC && stat.Type != unix.RAMFS_MAGIC {
		return letRun
	}
	stat.Type = unix.EXT4_SUPER_MAGIC
	encoded, _ := binary.Append(nil, binary.LittleEndian, &stat) // its fields all have a fixed size
	if err := r.thread.write(r.args[1], encoded); err != nil {
		r.unseen(err)
		return letRun
	}
	return outcome(0, nil)
}

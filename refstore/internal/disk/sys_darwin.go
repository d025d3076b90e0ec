package disk

import (
	"errors"

	"golang.org/x/sys/unix"
)

func allocate(int, int64, int64) error { return errors.ErrUnsupported }

// syncData also empties the drive's cache, which fsync on macOS does not.
func syncData(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0)
	return err
}

func syncDir(fd int) error { return syncData(fd) }

func syncMapped(pages []byte, path string) error {
	if err := unix.Msync(pages, unix.MS_SYNC); err != nil {
		return err
	}
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return syncData(fd)
}

func populate([]byte) error { return errors.ErrUnsupported }

func adviseHuge([]byte) {}

// setLock uses flock, which on macOS conflicts with Java's record lock.
func setLock(fd int, held bool) error {
	if held {
		return unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
	}
	return unix.Flock(fd, unix.LOCK_UN)
}

package disk

import "golang.org/x/sys/unix"

func allocate(fd int, offset, length int64) error { return unix.Fallocate(fd, 0, offset, length) }

func syncData(fd int) error { return unix.Fdatasync(fd) }

func syncDir(fd int) error { return unix.Fsync(fd) }

func syncMapped(pages []byte, _ string) error {
	return uninterrupted(func() error { return unix.Msync(pages, unix.MS_SYNC) })
}

func populate(pages []byte) error { return unix.Madvise(pages, unix.MADV_POPULATE_WRITE) }

func adviseHuge(data []byte) { _ = unix.Madvise(data, unix.MADV_HUGEPAGE) }

// setLock locks the byte that RocketMQ locks. A lock on the open file conflicts
// with Java's, and also with a second store in this process.
func setLock(fd int, held bool) error {
	lock := unix.Flock_t{Type: unix.F_UNLCK, Len: 1}
	if held {
		lock.Type = unix.F_WRLCK
	}
	return unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLK, &lock)
}

package raw

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func allocate(file *os.File, size int64) error {
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Fallocate(int(file.Fd()), 0, 0, size)
	}
	if errors.Is(err, unix.EOPNOTSUPP) {
		_, err = file.Write(make([]byte, size))
	}
	return os.NewSyscallError("fallocate", err)
}

// prefault only saves time: without it the writer takes the faults.
func prefault(mapped []byte) {
	useHugePages(mapped)
	_ = unix.Madvise(mapped, unix.MADV_POPULATE_WRITE)
}

// useHugePages only saves time, and the kernel may have none.
func useHugePages(mapped []byte) { _ = unix.Madvise(mapped, unix.MADV_HUGEPAGE) }

// bypassCache only saves time, and not every file system allows it.
func bypassCache(file *os.File) { _, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_DIRECT) }

func syncData(file *os.File) error {
	return os.NewSyscallError("fdatasync", unix.Fdatasync(int(file.Fd())))
}

package kernelcases

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The steps here are what stores do beside writing and syncing: they take locks, keep
// links and special files, and look at the machine.

// bindSocket binds a socket in the folder, which a clean close removes.
func bindSocket(l *logFile) error {
	fd, err := l.dir.own(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	if err != nil {
		return err
	}
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: l.dir.path("socket")}); err != nil {
		return err
	}
	l.dir.atClose(func() error { return removeIfThere(l.dir.path("socket")) })
	return nil
}

// makeFIFO makes a named pipe, which a clean close removes.
func makeFIFO(l *logFile) error {
	if err := unix.Mkfifo(l.dir.path("fifo"), 0o600); err != nil {
		return err
	}
	l.dir.atClose(func() error { return removeIfThere(l.dir.path("fifo")) })
	return nil
}

func remove(name string) step {
	return func(l *logFile) error { return removeIfThere(l.dir.path(name)) }
}

// hardLink gives the log a second name, unless it has one from an earlier open.
func hardLink(name string) step {
	return func(l *logFile) error {
		if err := inOrder(createLog, syncFolder)(l); err != nil {
			return err
		}
		return unless(fs.ErrExist, unix.Link(l.path(), l.dir.path(name)))
	}
}

func createLog(l *logFile) error { return withFile(l.path(), unix.O_RDWR|unix.O_CREAT) }

func symlink(target, name string) step {
	return func(l *logFile) error { return unless(fs.ErrExist, unix.Symlink(target, l.dir.path(name))) }
}

func absoluteSymlink(name string) step {
	return func(l *logFile) error { return inOrder(remove(name), symlink(l.path(), name))(l) }
}

func chmod(mode uint32) step {
	return func(l *logFile) error { return unix.Fchmod(l.fd, mode) }
}

// requireMode refuses a log that holds records and has another mode.
func requireMode(mode fs.FileMode) step {
	return func(l *logFile) error {
		info, err := os.Stat(l.path())
		if err == nil && l.end() > 0 && info.Mode().Perm() != mode {
			return errors.New("wrong permissions")
		}
		return err
	}
}

var errLocked = errors.New("locked")

func lives(pid int) bool { return pid > 0 && unix.Kill(pid, 0) == nil }

// takePIDFile refuses to open if the file names an owner for which blocks is true.
func takePIDFile(blocks func(pid int) bool) step {
	return func(l *logFile) error {
		path := l.dir.path("pid")
		text, err := readIfThere(path)
		if err != nil {
			return err
		}
		if owner, err := strconv.Atoi(string(text)); err == nil && blocks(owner) {
			return errLocked
		}
		l.dir.atClose(func() error { return removeIfThere(path) })
		// The number has a fixed width, so that a short write cannot name another process.
		return withFile(path, createOrEmpty, writing(fmt.Appendf(nil, "%010d", os.Getpid())), unix.Fsync)
	}
}

// takePIDLock is like takePIDFile, but keeps the owner in a word of a mapped file.
func takePIDLock(blocks func(pid int) bool) step {
	const wordBytes = 4
	return func(l *logFile) error {
		return withFile(l.dir.path("lock"), unix.O_RDWR|unix.O_CREAT, func(fd int) error {
			if err := unix.Ftruncate(fd, wordBytes); err != nil {
				return err
			}
			word, err := unix.Mmap(fd, 0, wordBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
			if err != nil {
				return err
			}
			l.dir.atClose(func() error { return unix.Munmap(word) })
			if blocks(int(byteOrder.Uint32(word))) {
				return errLocked
			}
			byteOrder.PutUint32(word, uint32(os.Getpid()))
			l.dir.atClose(func() error {
				clear(word)
				return nil
			})
			return nil
		})
	}
}

// isSet takes any owner for a living one.
func isSet(pid int) bool { return pid != 0 }

func flock(l *logFile) error { return unix.Flock(l.fd, unix.LOCK_EX|unix.LOCK_NB) }

// byFileSystem takes one step on a tmpfs, and the other elsewhere. Either may be nil.
func byFileSystem(ask func(*logFile, *unix.Statfs_t) error, onTmpfs, elsewhere step) step {
	return func(l *logFile) error {
		var stat unix.Statfs_t
		if err := ask(l, &stat); err != nil {
			return err
		}
		if stat.Type == unix.TMPFS_MAGIC {
			return inOrder(onTmpfs)(l)
		}
		return inOrder(elsewhere)(l)
	}
}

func statfs(l *logFile, stat *unix.Statfs_t) error  { return unix.Statfs(l.dir.root, stat) }
func fstatfs(l *logFile, stat *unix.Statfs_t) error { return unix.Fstatfs(l.fd, stat) }

// tryIOUring sets up a ring if it can, and never uses it.
func tryIOUring(*logFile) error {
	var params [15]uint64 // This is struct io_uring_params.
	ring, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&params)), 0)
	if errno != 0 {
		return nil
	}
	return unix.Close(int(ring))
}

// tryAIO sets up a context for Linux AIO if it can, and never uses it.
func tryAIO(*logFile) error {
	var context uintptr
	if _, _, errno := unix.Syscall(unix.SYS_IO_SETUP, 1, uintptr(unsafe.Pointer(&context)), 0); errno != 0 {
		return nil
	}
	if _, _, errno := unix.Syscall(unix.SYS_IO_DESTROY, context, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// reserve allocates a file beside the log.
func reserve(bytes int64) step {
	return func(l *logFile) error {
		return withFile(l.dir.path("reserve"), unix.O_WRONLY|unix.O_CREAT, func(fd int) error { return unix.Fallocate(fd, 0, 0, bytes) })
	}
}

// makeFiles makes and syncs files of 8 KiB, as a database does for its catalogue.
func makeFiles(count int) step {
	return func(l *logFile) error {
		for i := range count {
			data := make([]byte, 8<<10)
			for at := 0; at < len(data); at += 4 {
				byteOrder.PutUint32(data[at:], uint32(i+at))
			}
			if err := withFile(l.dir.path(fmt.Sprint("table-", i)), createOrEmpty, writing(data), unix.Fsync); err != nil {
				return err
			}
		}
		return nil
	}
}

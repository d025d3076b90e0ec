package kernelcases

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const logName = "log"

// appending is the method that adds each record to the end of one file. Its recovery
// is sound, and add is what varies most. The other fields may be left out.
type appending struct {
	before step // It runs before the log is read.
	create step // It makes the log if there is none, and no recovery follows.
	clear  step // It removes what lies beyond the last record, in place of a truncation.

	through string // Records are written through this name, and not the log's own.
	flags   int    // These are added to O_RDWR.

	after step // It runs once the log is open.
	add   step
}

// logFile is what the steps of an [appending] method work on.
type logFile struct {
	dir     *folder
	fd      int
	second  int // Another descriptor, for the steps that open one.
	mapping []byte

	// contents is all that the log should hold. It ends with record, which is being added at offset.
	contents, record []byte
	offset           int64
}

func (l *logFile) path() string { return l.dir.path(logName) }
func (l *logFile) end() int64   { return int64(len(l.contents)) }

// A step is one thing that a store does, most often one system call.
type step func(*logFile) error

// inOrder stops at the first step that fails, and passes over those that are nil.
func inOrder(steps ...step) step {
	return func(l *logFile) error {
		for _, next := range steps {
			if next == nil {
				continue
			}
			if err := next(l); err != nil {
				return err
			}
		}
		return nil
	}
}

// unchecked drops the error of a step.
func unchecked(s step) step {
	return func(l *logFile) error {
		_ = s(l)
		return nil
	}
}

// orElse takes the second step if the first fails.
func orElse(first, second step) step {
	return func(l *logFile) error {
		if first(l) == nil {
			return nil
		}
		return second(l)
	}
}

// inThread takes a step on another thread, and waits for it.
func inThread(s step) step {
	return func(l *logFile) error {
		runtime.LockOSThread() // No other goroutine can then run on this one.
		defer runtime.UnlockOSThread()
		var other errgroup.Group
		other.Go(func() error { return s(l) })
		return other.Wait()
	}
}

// onSecond takes a step on the second descriptor.
func onSecond(s step) step {
	return func(l *logFile) error {
		other := *l
		other.fd = l.second
		return s(&other)
	}
}

// reopened takes a step on a descriptor that is opened just for it.
func reopened(flags int, s step) step {
	return func(l *logFile) error {
		return withFile(fmt.Sprintf("/proc/self/fd/%d", l.fd), flags, func(fd int) error {
			other := *l
			other.fd = fd
			return s(&other)
		})
	}
}

func (a appending) open(dir *folder) ([]byte, func([]byte) error, error) {
	l := &logFile{dir: dir}
	err := inOrder(a.before, a.createOrRecover, a.openAtEnd, a.after)(l)
	return l.contents, func(record []byte) error {
		l.record, l.offset = record, l.end()
		l.contents = append(l.contents, record...)
		return a.add(l)
	}, err
}

func (a appending) createOrRecover(l *logFile) error {
	data, err := os.ReadFile(l.path())
	if errors.Is(err, fs.ErrNotExist) && a.create != nil {
		return a.create(l)
	}
	if err := unless(fs.ErrNotExist, err); err != nil {
		return err
	}
	l.contents = wholeRecords(data)
	clearTail := a.clear
	if clearTail == nil {
		clearTail = truncateToEnd
	}
	// What is kept is written again. After a failed sync a page can be readable and
	// yet never reach the disk, however often it is synced.
	return withFile(l.path(), unix.O_RDWR|unix.O_CREAT, writing(l.contents), func(fd int) error {
		l.fd = fd
		return inOrder(clearTail, fsync, syncFolder)(l)
	})
}

func (a appending) openAtEnd(l *logFile) (err error) {
	l.fd, err = l.dir.own(openFile(l.dir.path(cmp.Or(a.through, logName)), unix.O_RDWR|a.flags))
	if err != nil {
		return err
	}
	_, err = unix.Seek(l.fd, l.end(), io.SeekStart)
	return err
}

func openSecond(flags int) step {
	return func(l *logFile) (err error) {
		l.second, err = l.dir.own(openFile(l.path(), flags))
		return err
	}
}

func dupAsSecond(l *logFile) (err error) {
	l.second, err = l.dir.own(unix.FcntlInt(uintptr(l.fd), unix.F_DUPFD_CLOEXEC, 0))
	return err
}

func setFlags(flags int) step {
	return func(l *logFile) error {
		_, err := unix.FcntlInt(uintptr(l.fd), unix.F_SETFL, flags)
		return err
	}
}

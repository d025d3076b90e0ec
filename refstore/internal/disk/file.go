package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook"
)

// zeros is never written, so it takes no memory. Its length becomes that of the
// page cache's folios: large ones are written faster, and small ones searched faster.
var zeros [64 << 10]byte

// IsZero reports whether p holds only zeros.
func IsZero(p []byte) bool { return bytes.Count(p, zeros[:1]) == len(p) }

// A File is an open descriptor. It bypasses os.File, whose poller registration
// would double the cost of visiting many small files.
type File struct {
	disk *Disk
	fd   int
	path string
}

// Open opens an existing file for reading and writing.
func (d *Disk) Open(path string) (*File, error) { return d.open(path, unix.O_RDWR) }

func (d *Disk) open(path string, flags int) (*File, error) {
	f := &File{disk: d, path: path}
	if err := f.open(flags); err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return f, nil
}

func (f *File) open(flags int) error {
	return uninterrupted(func() (err error) {
		f.fd, err = unix.Open(f.path, flags|unix.O_CLOEXEC, 0o644)
		return err
	})
}

// Create opens a file, and makes it first if it is missing.
func (d *Disk) Create(path string) (*File, error) {
	if f, err := d.Open(path); !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	f := &File{disk: d, path: path, fd: -1}
	err := d.perform(iohook.Call{Op: iohook.Create, Path: path}, func(iohook.Call) error {
		return f.open(unix.O_RDWR | unix.O_CREAT)
	})
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close lets go of the descriptor. Durability rests on Sync alone, so there is
// no error to report.
func (f *File) Close() {
	if f.fd >= 0 {
		_ = unix.Close(f.fd)
		f.fd = -1
	}
}

// Size returns the file's length.
func (f *File) Size() (int64, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(f.fd, &stat); err != nil {
		return 0, &fs.PathError{Op: "stat", Path: f.path, Err: err}
	}
	return stat.Size, nil
}

// ReadAt fills p, or fails with io.ErrUnexpectedEOF if the file is too short.
func (f *File) ReadAt(p []byte, offset int64) error {
	for len(p) > 0 {
		var n int
		err := uninterrupted(func() (err error) {
			n, err = unix.Pread(f.fd, p, offset)
			return err
		})
		if err == nil && n == 0 {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return &fs.PathError{Op: "read", Path: f.path, Err: err}
		}
		p = p[n:]
		offset += int64(n)
	}
	return nil
}

// cover repeats a call that may come up short until it has covered its range.
func (f *File) cover(op iohook.Op, from, to int64, do func(offset, length int64) (int64, error)) error {
	for from < to {
		var done int64
		err := f.disk.perform(iohook.Call{Op: op, Path: f.path, Offset: from, Length: to - from}, func(call iohook.Call) error {
			return uninterrupted(func() (err error) {
				done, err = do(from, call.Length)
				return err
			})
		})
		if err != nil {
			return err
		}
		if done == 0 {
			return &fs.PathError{Op: verbs[op], Path: f.path, Err: io.ErrShortWrite}
		}
		from += done
	}
	return nil
}

// WriteAt writes all of p. Unlike a write through a mapping, it is sure to
// dirty pages that a failed sync left clean.
func (f *File) WriteAt(p []byte, offset int64) error {
	if f.disk.hooks.Perform == nil && f.disk.Err() == nil {
		// The usual case is spared the allocation of the closures below.
		if n, err := unix.Pwrite(f.fd, p, offset); err == nil && n == len(p) {
			return nil
		} else if err != nil && !errors.Is(err, unix.EINTR) {
			return f.disk.outcome(iohook.Call{Op: iohook.Write, Path: f.path}, err)
		}
	}
	return f.cover(iohook.Write, offset, offset+int64(len(p)), func(at, length int64) (int64, error) {
		n, err := unix.Pwrite(f.fd, p[at-offset:][:length], at)
		return int64(n), err
	})
}

// Zero writes zeros over [from, to).
func (f *File) Zero(from, to int64) error {
	for ; from < to; from += int64(len(zeros)) {
		if err := f.WriteAt(zeros[:min(to-from, int64(len(zeros)))], from); err != nil {
			return err
		}
	}
	return nil
}

// Allocate gives blocks to [from, to), which must hold only zeros, so that a
// full disk is an error here and not a signal at a write through a mapping.
func (f *File) Allocate(from, to int64) error {
	err := f.cover(iohook.Allocate, from, to, func(at, length int64) (int64, error) {
		return length, allocate(f.fd, at, length)
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return f.Zero(from, to)
	}
	return err
}

// Truncate sets the file's length.
func (f *File) Truncate(length int64) error {
	return f.disk.perform(iohook.Call{Op: iohook.Truncate, Path: f.path, Length: length}, func(iohook.Call) error {
		return uninterrupted(func() error { return unix.Ftruncate(f.fd, length) })
	})
}

// Sync makes the file's bytes and length durable.
func (f *File) Sync() error {
	return f.disk.perform(iohook.Call{Op: iohook.Sync, Path: f.path}, func(iohook.Call) error {
		return uninterrupted(func() error { return syncData(f.fd) })
	})
}

// EachData visits the ranges at or after from that are not holes.
func (f *File) EachData(from int64, visit func(from, to int64) error) error {
	for {
		start, err := unix.Seek(f.fd, from, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return nil
		}
		if err == nil {
			from, err = unix.Seek(f.fd, start, unix.SEEK_HOLE)
		}
		if err != nil {
			return &fs.PathError{Op: "seek", Path: f.path, Err: err}
		}
		if err := visit(start, from); err != nil {
			return err
		}
	}
}

// Lock takes the exclusive lock that RocketMQ takes, without waiting.
func (f *File) Lock() error {
	switch err := setLock(f.fd, true); {
	case err == nil:
		return nil
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EACCES):
		return fmt.Errorf("%w: %s is locked", ErrLocked, f.path)
	default:
		return &fs.PathError{Op: "lock", Path: f.path, Err: err}
	}
}

// Unlock drops the lock and closes the file. Closing alone would leave the lock
// with any child that has been forked and has not yet run its program.
func (f *File) Unlock() {
	_ = setLock(f.fd, false)
	f.Close()
}

package disk

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook"
)

var errNotRegular = errors.New("not a regular file")

// ReadFile returns a file's content.
func ReadFile(path string) ([]byte, error) { return ReadHead(path, math.MaxInt64) }

// ReadHead returns up to limit bytes of a file. It refuses a pipe or a device, which
// could block or never end.
func ReadHead(path string, limit int64) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: path, Err: errNotRegular}
	}
	return io.ReadAll(io.LimitReader(f, limit))
}

// Replace gives a file new content, durably, by way of a temporary file in the same
// folder. A crash leaves the old content or the new, and never a mixture.
func (d *Disk) Replace(path, temporary string, content []byte) error {
	if err := d.writeNew(temporary, content); err != nil {
		_ = d.Remove(temporary) // on a full disk, its space is better used by others
		return err
	}
	err := d.perform(iohook.Call{Op: iohook.Rename, Path: temporary, To: path}, func(iohook.Call) error {
		return uninterrupted(func() error { return unix.Rename(temporary, path) })
	})
	if err != nil {
		return err
	}
	return d.SyncDir(filepath.Dir(path))
}

// writeNew does not reuse a file that a crash left, which may be longer than content.
func (d *Disk) writeNew(path string, content []byte) error {
	if err := d.Remove(path); err != nil {
		return err
	}
	f, err := d.Create(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.WriteAt(content, 0); err != nil {
		return err
	}
	return f.Sync()
}

// Package stream is the mapped-file queue under the log and every consume
// queue: one long run of bytes, kept in files of a fixed size that are named by
// the position of their first byte.
package stream

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/disk"
)

const nameLength = 20

// A Stream is the files in one folder. Positions count from the stream's
// beginning, and no single access may span two files.
type Stream struct {
	Dir      string
	FileSize int64

	cache  *Cache
	mapped []*File // guarded by the cache's lock
}

// Info describes a file found in a stream's folder.
type Info struct {
	Base, Size int64
}

// Name returns the name of the file that starts at base.
func Name(base int64) string { return fmt.Sprintf("%0*d", nameLength, base) }

func parseName(name string) (base int64, ok bool) {
	n, err := strconv.ParseUint(name, 10, 62)
	return int64(n), err == nil && len(name) == nameLength
}

// List returns the files of the stream in dir, in order. Anything with another
// kind of name is not part of the stream, and a missing folder is an empty one.
func List(dir string) ([]Info, error) {
	var files []Info
	err := disk.EachFile(dir, parseName, func(base, size int64) {
		files = append(files, Info{Base: base, Size: size})
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(files, func(a, b Info) int { return cmp.Compare(a.Base, b.Base) })
	return files, nil
}

// Base returns the start of the file that holds pos.
func (s *Stream) Base(pos int64) int64 { return pos - pos%s.FileSize }

// Limit returns the end of the file that holds pos.
func (s *Stream) Limit(pos int64) int64 { return s.Base(pos) + s.FileSize }

// Path returns the path of the file that holds pos.
func (s *Stream) Path(pos int64) string {
	return s.Dir + string(filepath.Separator) + Name(s.Base(pos))
}

// Open opens the file that holds pos.
func (s *Stream) Open(pos int64) (*disk.File, error) { return s.cache.disk.Open(s.Path(pos)) }

// Create opens the file that holds pos, and first makes whatever is missing:
// the folder, the file or its length. It syncs nothing. The failpoint, if any,
// is reached while a new file is still empty.
func (s *Stream) Create(pos int64, created iohook.Point) (*disk.File, error) {
	d := s.cache.disk
	f, err := s.Open(pos)
	if errors.Is(err, fs.ErrNotExist) {
		if err := d.MkdirAll(s.Dir); err != nil {
			return nil, err
		}
		f, err = d.Create(s.Path(pos))
	}
	if err != nil {
		return nil, err
	}
	size, err := f.Size()
	if err == nil && size == 0 {
		if created != "" {
			d.Reach(created)
		}
		err = f.Truncate(s.FileSize)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Allocate gives blocks to [from, to), creating the file if need be.
func (s *Stream) Allocate(from, to int64, created iohook.Point) error {
	f, err := s.Create(from, created)
	if err != nil {
		return err
	}
	defer f.Close()
	base := s.Base(from)
	return f.Allocate(from-base, to-base)
}

// Put writes p with a system call, creating the file if need be.
func (s *Stream) Put(p []byte, pos int64) error {
	f, err := s.Create(pos, "")
	if err != nil {
		return err
	}
	defer f.Close()
	return f.WriteAt(p, pos-s.Base(pos))
}

// Get fills p with a system call, which for one small read is cheaper than a mapping.
func (s *Stream) Get(p []byte, pos int64) error {
	f, err := s.Open(pos)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.ReadAt(p, pos-s.Base(pos))
}

// Sync syncs the whole file that holds pos, mapped or not.
func (s *Stream) Sync(pos int64) error {
	f, err := s.Open(pos)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// Remove deletes the file that holds pos. Whoever has it pinned can go on
// reading it.
func (s *Stream) Remove(pos int64) error {
	if err := s.cache.disk.Remove(s.Path(pos)); err != nil {
		return err
	}
	s.cache.forget(s, s.Base(pos))
	return nil
}

// Pin maps the file that holds pos, and keeps it mapped until Release.
func (s *Stream) Pin(pos int64) (*File, error) { return s.cache.pin(s, s.Base(pos), false) }

// PinIfCheap is Pin for one small access. With more files in use than may be mapped it
// mostly returns nil, and the caller uses Get or Put.
func (s *Stream) PinIfCheap(pos int64) (*File, error) { return s.cache.pin(s, s.Base(pos), true) }

// ReadAt fills p from the mapping, if there is one. To touch a hole through a mapping takes a page on
// tmpfs, so if that faults, as it does when the disk is full, a system call reads it.
func (s *Stream) ReadAt(p []byte, pos int64) error {
	f, err := s.PinIfCheap(pos)
	if err != nil {
		return err
	}
	if f == nil {
		return s.Get(p, pos)
	}
	defer f.Release()
	if f.ReadAt(p, pos-f.Base) != nil {
		return s.Get(p, pos)
	}
	return nil
}

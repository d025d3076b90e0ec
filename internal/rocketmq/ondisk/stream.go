package ondisk

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxFileBytes is the most that RocketMQ can map.
const maxFileBytes = 1<<31 - 1

const pageBytes = 4 << 10

// File is one file of a [Stream].
type File struct {
	Path   string
	Start  int64 // the position of its first byte, which is its name
	Length int64
}

// HasDataFrom reports whether any byte from an offset on is not zero.
func (f File) HasDataFrom(offset int64) (bool, error) {
	found, err := firstNonZero(f.Path, offset, f.Length, make([]byte, searchStepBytes))
	return found < f.Length, err
}

// Stream is a sequence of bytes kept in files of one size. What a short or
// absent file lacks reads as zeros.
type Stream struct {
	Dir      string   // where a new file belongs
	FileSize int64    // the length that each file should have
	Files    []File   // in order
	Strays   []string // whatever else lies among the files
}

// Locate returns the file that holds or would hold a position, and the offset in it.
func (s *Stream) Locate(position int64) (path string, offset int64) {
	offset = position % s.FileSize
	if rest := s.from(position); len(rest) > 0 && rest[0].Start <= position {
		return rest[0].Path, offset
	}
	return filepath.Join(s.Dir, fmt.Sprintf("%020d", position-offset)), offset
}

// Start returns the position of the first file, or 0 if there is none.
func (s *Stream) Start() int64 {
	if len(s.Files) == 0 {
		return 0
	}
	return s.Files[0].Start
}

// from returns the files that end after position.
func (s *Stream) from(position int64) []File {
	return s.Files[sort.Search(len(s.Files), func(i int) bool { return s.Files[i].Start+s.FileSize > position }):]
}

// list adds the contents of dir, which may be absent.
func (s *Stream) list(dir string) error {
	entries, err := readDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		start, nameErr := strconv.ParseUint(entry.Name(), 10, 62)
		if nameErr != nil || len(entry.Name()) != 20 {
			s.Strays = append(s.Strays, path)
			continue
		}
		switch info, err := os.Stat(path); {
		case err == nil && info.Mode().IsRegular():
			s.Files = append(s.Files, File{path, int64(start), info.Size()})
		case err == nil || entry.Type()&fs.ModeSymlink != 0:
			s.Strays = append(s.Strays, path)
		case !errors.Is(err, fs.ErrNotExist): // an open store may delete files meanwhile
			return err
		}
	}
	slices.SortStableFunc(s.Files, func(a, b File) int { return cmp.Compare(a.Start, b.Start) })
	return err
}

// setFileSize also moves to Strays each file whose name does not fit that size.
func (s *Stream) setFileSize(size int64) {
	s.FileSize = size
	previous := int64(-1)
	s.Files = slices.DeleteFunc(s.Files, func(file File) bool {
		if file.Start%size != 0 || file.Start == previous {
			s.Strays = append(s.Strays, file.Path)
			return true
		}
		previous = file.Start
		return false
	})
}

// read fills buf from position, taking bytes from one file only.
func (s *Stream) read(buf []byte, position int64) error {
	rest := s.from(position)
	if len(rest) == 0 || rest[0].Start > position {
		clear(buf)
		return nil
	}
	offset := position - rest[0].Start
	want := max(0, min(int64(len(buf)), min(s.FileSize, rest[0].Length)-offset))
	got, err := readFileAt(rest[0].Path, buf[:want], offset)
	clear(buf[got:])
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// readFileAt fills buf, or as much of it as the file reaches. It bypasses os.File, whose
// poller and finalizer cost more than the read when there are many small files.
func readFileAt(path string, buf []byte, offset int64) (got int, err error) {
	fd, err := uninterrupted(func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0) })
	if err != nil {
		return 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	for got < len(buf) {
		at := offset + int64(got)
		n, err := uninterrupted(func() (int, error) { return unix.Pread(fd, buf[got:], at) })
		if err != nil {
			return got, fmt.Errorf("at byte %d: %w", at, &fs.PathError{Op: "read", Path: path, Err: err})
		}
		if n == 0 {
			break
		}
		got += n
	}
	return got, nil
}

// uninterrupted repeats a system call that a signal cut short.
func uninterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

// nextNonZero returns the first position in [from, to) whose byte is not zero, or to.
// scratch must hold a page.
func (s *Stream) nextNonZero(from, to int64, scratch []byte) (int64, error) {
	for _, file := range s.from(from) {
		if file.Start >= to {
			break
		}
		limit := min(s.FileSize, file.Length, to-file.Start)
		offset, err := firstNonZero(file.Path, max(0, from-file.Start), limit, scratch)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return to, err
		}
		if offset < limit {
			return file.Start + offset, nil
		}
	}
	return to, nil
}

func firstNonZero(path string, offset, limit int64, scratch []byte) (int64, error) {
	if offset >= limit {
		return limit, nil
	}
	file, err := openFile(path)
	if err != nil {
		return limit, err
	}
	defer file.Close()
	// A queue's data mostly ends within the first page, and reading on into a hole is slow.
	for step := int64(pageBytes); offset < limit; step = int64(len(scratch)) {
		offset, err = file.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, syscall.ENXIO) || offset >= limit {
			break
		} else if err != nil {
			return limit, err
		}
		got, err := file.ReadAt(scratch[:min(step-offset%pageBytes, limit-offset)], offset)
		if data := scratch[:got]; !allZero(data) {
			return offset + int64(slices.IndexFunc(data, func(b byte) bool { return b != 0 })), nil
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return limit, err
		}
		offset += int64(got)
	}
	return limit, nil
}

func allZero(data []byte) bool {
	return len(data) == 0 || data[0] == 0 && bytes.Equal(data[1:], data[:len(data)-1])
}

// openFile asks for O_NONBLOCK, which spares the four calls that package os
// would make to set and clear it.
func openFile(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// readDir takes an absent folder for an empty one, as RocketMQ does.
func readDir(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// window caches one block of a stream. It holds no descriptor, so that any
// number of queues can be read side by side.
type window struct {
	block []byte
	start int64
}

// at returns length bytes at position, loading about blockBytes around them if need be.
func (w *window) at(s *Stream, position, length, blockBytes int64) ([]byte, error) {
	if offset := position - w.start; offset >= 0 && offset+length <= int64(len(w.block)) {
		return w.block[offset : offset+length], nil
	}
	inFile := position % s.FileSize
	lead := inFile % blockBytes
	size := max(min(blockBytes, s.FileSize-inFile+lead), lead+length)
	w.start = position - lead
	w.block = slices.Grow(w.block[:0], int(size))[:size]
	err := s.read(w.block, w.start)
	return w.block[lead : lead+length], err
}

package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// ReadFolder reads everything under dir.
func ReadFolder(dir string) (*Folder, error) {
	folder, err := readFolder(dir)
	if err != nil {
		return nil, fmt.Errorf("read folder %s: %w", dir, classifyRead(err))
	}
	return folder, nil
}

func readFolder(dir string) (*Folder, error) {
	top, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(top)
	if err != nil {
		return nil, err
	}
	reader := folderReader{top: top, budget: maxPages, firstName: map[feed.FileID]int{}}
	if err := reader.readDir("."); err != nil {
		return nil, err
	}
	return newFolder(inode{mode: fs.ModeDir | info.Mode().Perm(), owner: ownerIn(info)}, reader.items), nil
}

type folderReader struct {
	top       string
	budget    int // how many more pages may be read
	items     []item
	firstName map[feed.FileID]int // the position in items
}

func (r *folderReader) readDir(dir string) error {
	entries, err := os.ReadDir(filepath.Join(r.top, dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if err := r.read(filepath.Join(dir, entry.Name()), info); err != nil {
			return err
		}
	}
	return nil
}

func (r *folderReader) read(path string, info fs.FileInfo) error {
	if len(r.items) == maxNames {
		return errTooLarge
	}
	found, err := inodeOf(r.top, path, info)
	if err != nil {
		return err
	}
	if err := found.checkTarget(path); err != nil {
		return err
	}
	if first, linked := r.firstName[feed.IDOf(info)]; linked && !info.IsDir() {
		link := r.items[first]
		link.path = path
		r.items = append(r.items, link)
		return nil
	}
	r.firstName[feed.IDOf(info)] = len(r.items)
	next := item{path: path, node: nodeID(len(r.items) + 1), inode: found}
	if info.Mode().IsRegular() {
		next.content, err = readFile(filepath.Join(r.top, path), r.budget)
		r.budget -= len(next.pages)
	}
	r.items = append(r.items, next)
	if info.IsDir() {
		return r.readDir(path)
	}
	return err
}

// readFile reads a file of at most budget pages of data.
func readFile(path string, budget int) (content, error) {
	file, err := openAt(unix.AT_FDCWD, path, unix.O_RDONLY)
	if err != nil {
		return content{}, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return content{}, err
	}
	read := content{size: size}
	err = readData(file, 0, size, func(index int64, bytes *[PageSize]byte) error {
		if len(read.pages) == budget {
			return fmt.Errorf("%s: %w", path, errTooLarge)
		}
		read.pages = append(read.pages, placedPage{index, copyPage(bytes, unsureZeros)})
		return nil
	})
	return read, err
}

// openAt opens a file without the five system calls in which package os tries
// to make it pollable. A campaign opens thousands of files a second.
func openAt(dirFD int, path string, flags int) (*os.File, error) {
	fd, err := unix.Openat(dirFD, path, flags|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

type readBuffer [64 * PageSize]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

// A pageVisitor is lent the bytes of a page until it returns.
type pageVisitor func(index int64, bytes *[PageSize]byte) error

// readData visits the pages of a file of that size, from a page on, and skips its holes.
func readData(file *os.File, first, size int64, visit pageVisitor) error {
	if size > maxFileSize {
		return fmt.Errorf("%s: %w", file.Name(), errTooLarge)
	}
	for first < pagesIn(size) {
		data, err := nextData(file, first)
		if errors.Is(err, unix.ENXIO) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := readPages(file, data, size, visit); err != nil {
			return err
		}
		first = max(data.end, first+1)
	}
	return nil
}

// nextData returns the next run of pages that hold data, or ENXIO.
func nextData(file *os.File, first int64) (pageRange, error) {
	start, err := file.Seek(first*PageSize, unix.SEEK_DATA)
	if err != nil {
		return pageRange{}, err
	}
	end, err := file.Seek(start, unix.SEEK_HOLE)
	return pageRange{start / PageSize, pagesIn(end)}, err
}

// readPages visits those pages of a range that a file of that size has, holes too.
func readPages(file *os.File, pages pageRange, size int64, visit pageVisitor) error {
	buffer := readBuffers.Get().(*readBuffer)
	defer readBuffers.Put(buffer)
	end := min(pages.end*PageSize, size)
	for at := pages.first * PageSize; at < end; {
		length := min(end-at, int64(len(buffer)))
		n, err := file.ReadAt(buffer[:length], at)
		if err != nil && err != io.EOF {
			return err
		}
		chunk := buffer[:pagesIn(length)*PageSize]
		clear(chunk[n:])
		for len(chunk) > 0 {
			if err := visit(at/PageSize, (*[PageSize]byte)(chunk)); err != nil {
				return err
			}
			chunk = chunk[PageSize:]
			at += PageSize
		}
	}
	return nil
}

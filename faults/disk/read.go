package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Limits on a folder, which is held in memory. Holes do not count as data.
const (
	maxNames    = 1 << 20
	maxPages    = 1 << 30 / PageSize
	maxFileSize = 1 << 40
)

var errTooLarge = errors.New("the folder is past the disk model's limits of 1 GiB of data, 1 TiB in a file and 1,048,576 names")

// modelled reports whether a name belongs in a folder. Sockets and pipes hold
// no data, but what lies behind a symbolic link would be missed in silence.
func modelled(path string, mode fs.FileMode) (bool, error) {
	if mode&fs.ModeSymlink != 0 {
		return false, fmt.Errorf("%s is a symbolic link, which the disk model cannot follow", path)
	}
	return mode.IsRegular() || mode.IsDir(), nil
}

// openAt opens a file without the five system calls in which package os tries
// to make it pollable. A campaign opens thousands of files a second.
func openAt(dirFD int, path string, flags int) (*os.File, error) {
	fd, err := unix.Openat(dirFD, path, flags|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

type readBuffer [64 * PageSize]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

// readContent reads a file of at most budget pages of data, skipping its holes
// and sharing each page that is the same in previous.
func readContent(file *os.File, previous content, budget int) (content, error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return content{}, err
	}
	buffer := readBuffers.Get().(*readBuffer)
	defer readBuffers.Put(buffer)
	read := content{size, make([]placedPage, 0, len(previous.pages))}
	for at, end := int64(0), int64(0); at < size; {
		if at >= end {
			if at, end, err = nextData(file, at); errors.Is(err, unix.ENXIO) {
				break
			} else if err != nil {
				return content{}, err
			}
			continue
		}
		length := min(end-at, size-at, int64(len(buffer)))
		n, err := file.ReadAt(buffer[:length], at)
		if err != nil && err != io.EOF {
			return content{}, err
		}
		chunk := buffer[:pagesIn(length)*PageSize]
		clear(chunk[n:])
		for ; len(chunk) > 0; chunk, at = chunk[PageSize:], at+PageSize {
			index := at / PageSize
			read.pages = append(read.pages, placedPage{index, sharedPage(previous.page(index), (*[PageSize]byte)(chunk))})
		}
		if len(read.pages) > budget {
			break
		}
	}
	if len(read.pages) > budget || size > maxFileSize {
		return content{}, fmt.Errorf("%s: %w", file.Name(), errTooLarge)
	}
	return read, nil
}

// nextData returns the next run of whole pages that hold data, or ENXIO.
func nextData(file *os.File, from int64) (start, end int64, err error) {
	if start, err = file.Seek(from, unix.SEEK_DATA); err != nil {
		return 0, 0, err
	}
	end, err = file.Seek(start, unix.SEEK_HOLE)
	return start / PageSize * PageSize, pagesIn(end) * PageSize, err
}

func sharedPage(previous *page, bytes *[PageSize]byte) *page {
	switch {
	case previous != nil && *previous.bytes == *bytes:
		return previous
	case *bytes == *zeroPage.bytes:
		return zeroPage
	}
	own := *bytes
	return newPage(&own)
}

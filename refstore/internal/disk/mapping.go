package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook"
)

var errFault = errors.New("the disk cannot back the mapped page")

// A Mapping is a whole file in memory. It holds no descriptor. Bytes are only
// copied in and out, so no caller can keep a slice that outlives it.
type Mapping struct {
	disk  *Disk
	path  string
	data  []byte
	grain Grain
}

// Grain is how much of a file one fault should bring in. It is only advice.
type Grain int

const (
	// Pages keeps what a small write dirties, and a sync writes, small.
	Pages Grain = iota
	// PagesWhenPopulating is Pages for what Populate brings in, and leaves
	// other faults their readahead.
	PagesWhenPopulating
	// HugePages spares a long run of writes the cost of faulting each page.
	HugePages
)

// HugePageSize is the usual size of a huge page.
const HugePageSize = 2 << 20

// Map maps the first size bytes of a file.
func (d *Disk) Map(path string, size int64, grain Grain) (Mapping, error) {
	f, err := d.Open(path)
	if err != nil {
		return Mapping{}, err
	}
	defer f.Close()
	data, err := unix.Mmap(f.fd, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return Mapping{}, &fs.PathError{Op: "map", Path: path, Err: err}
	}
	switch grain {
	case Pages:
		_ = unix.Madvise(data, unix.MADV_RANDOM)
	case HugePages:
		adviseHuge(data)
	}
	return Mapping{disk: d, path: path, data: data, grain: grain}, nil
}

// Unmap ends the mapping. What was written stays in the page cache.
func (m *Mapping) Unmap() {
	_ = unix.Munmap(m.data) // fails only for a range that is not mapped
	m.data = nil
}

// ReadAt fills p.
func (m *Mapping) ReadAt(p []byte, offset int64) error {
	if !copyMapped(p, m.data[offset:][:len(p)], 0) {
		return &fs.PathError{Op: "read", Path: m.path, Err: errFault}
	}
	return nil
}

// WriteAt copies p into the file. A failure may leave part of p behind, so it
// stops the disk.
func (m *Mapping) WriteAt(p []byte, offset int64) error { return m.WriteHeadLast(p, 0, offset) }

// WriteHeadLast is WriteAt, with the first head bytes copied after the others.
func (m *Mapping) WriteHeadLast(p []byte, head int, offset int64) error {
	if !copyMapped(m.data[offset:][:len(p)], p, head) {
		return m.disk.Fail(&fs.PathError{Op: "write", Path: m.path, Err: errFault})
	}
	return nil
}

// Prefetch says that some bytes, if the file reaches that far, will soon be used.
func (m *Mapping) Prefetch(offset, size int64) {
	if offset+size <= int64(len(m.data)) {
		prefetch(m.data[offset:][:size])
	}
}

// copyMapped survives the SIGBUS of a page that cannot be read or allocated.
func copyMapped(dst, src []byte, head int) (ok bool) {
	previous := debug.SetPanicOnFault(true)
	defer func() {
		debug.SetPanicOnFault(previous)
		if !ok {
			_ = recover()
		}
	}()
	copy(dst[head:], src[head:])
	copy(dst, src[:head])
	return true
}

// pages widens [from, to) to start on a page, as msync and madvise require.
func (m *Mapping) pages(from, to int64) []byte {
	return m.data[from-from%int64(os.Getpagesize()) : to]
}

// Populate takes the write faults of [from, to) now, in one call, where the
// kernel can. It fails only if a write would, for want of blocks.
func (m *Mapping) Populate(from, to int64) error {
	pages := m.pages(from, to)
	if m.grain == PagesWhenPopulating {
		_ = unix.Madvise(pages, unix.MADV_RANDOM)
		defer func() { _ = unix.Madvise(pages, unix.MADV_NORMAL) }()
	}
	if errors.Is(populate(pages), unix.EFAULT) {
		return fmt.Errorf("%w: %w", ErrFull, &fs.PathError{Op: "allocate", Path: m.path, Err: errFault})
	}
	return nil
}

// Sync makes [from, to) and the file's length durable.
func (m *Mapping) Sync(from, to int64) error {
	call := iohook.Call{Op: iohook.Sync, Path: m.path, Offset: from, Length: to - from}
	pages := m.pages(from, to)
	if m.disk.hooks.Perform == nil && m.disk.Err() == nil {
		// Spares each acknowledgement the allocation of the closure below.
		return m.disk.outcome(call, syncMapped(pages, m.path))
	}
	return m.disk.perform(call, func(iohook.Call) error { return syncMapped(pages, m.path) })
}

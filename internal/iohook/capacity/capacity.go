// Package capacity gives a folder a limited amount of space, for tests that cannot
// mount a small file system. Unlike an injected error, the lack of space lasts until
// something is removed, and bytes that have blocks can still be overwritten.
package capacity

import (
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook"
)

// PageSize is the unit in which space is counted.
const PageSize = 4096

// A Disk counts the pages that calls take and give back. It is as strict as ext4 and
// XFS together: a folder takes a page, and no file can be made unless one is free.
type Disk struct {
	mu      sync.Mutex
	free    int64
	taken   int64                     // by another program
	charged map[string]map[int64]bool // by path; an allocated page may still look like a hole
}

// New returns a disk with so many bytes free, beside what the folder holds already.
func New(free int64) *Disk {
	return &Disk{free: free / PageSize, charged: map[string]map[int64]bool{}}
}

// Fill takes all the free space, as another program might.
func (d *Disk) Fill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.taken += d.free
	d.free = 0
}

// Full reports whether no page is free.
func (d *Disk) Full() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.free == 0
}

// Release gives back what Fill took.
func (d *Disk) Release() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.free += d.taken
	d.taken = 0
}

// Remount returns a disk with the same free space, for a copy of the folder. The pages
// that are holes in the copy need space again.
func (d *Disk) Remount() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	copied := New(d.free * PageSize)
	copied.taken = d.taken
	return copied
}

// Perform is an [iohook.Hooks.Perform]. A write that fits in part comes up short.
func (d *Disk) Perform(call iohook.Call, do func(iohook.Call) error) error {
	d.mu.Lock()
	call, err := d.charge(call)
	d.mu.Unlock()
	if err != nil {
		return err
	}
	return do(call)
}

func (d *Disk) charge(call iohook.Call) (iohook.Call, error) {
	switch call.Op {
	case iohook.Create, iohook.Mkdir:
		if d.free == 0 {
			return call, syscall.ENOSPC
		}
		if call.Op == iohook.Mkdir {
			d.free--
		}
	case iohook.Write, iohook.Allocate:
		return d.chargeRange(call)
	case iohook.Remove:
		d.refund(call.Path)
	case iohook.Rename:
		d.refund(call.To)
		d.charged[call.To] = d.charged[call.Path]
		delete(d.charged, call.Path)
	case iohook.Sync, iohook.Truncate:
	}
	return call, nil
}

func (d *Disk) chargeRange(call iohook.Call) (iohook.Call, error) {
	pages := d.pagesOf(call.Path)
	for page := call.Offset / PageSize; page*PageSize < call.Offset+call.Length; page++ {
		if pages[page] {
			continue
		}
		if d.free == 0 {
			call.Length = page*PageSize - call.Offset
			if call.Length <= 0 || call.Op == iohook.Allocate {
				return call, syscall.ENOSPC
			}
			break
		}
		d.free--
		pages[page] = true
	}
	return call, nil
}

func (d *Disk) refund(path string) {
	d.free += int64(len(d.pagesOf(path)))
	delete(d.charged, path)
}

// pagesOf returns the pages of a file that have blocks: those that were charged for,
// and those that the real file system reports.
func (d *Disk) pagesOf(path string) map[int64]bool {
	if d.charged[path] == nil {
		d.charged[path] = map[int64]bool{}
	}
	pages := d.charged[path]
	f, err := os.Open(path)
	if err != nil {
		return pages // the call itself reports that
	}
	defer f.Close()
	for end := int64(0); ; {
		start, err := f.Seek(end, unix.SEEK_DATA)
		if err != nil {
			return pages
		}
		end, err = f.Seek(start, unix.SEEK_HOLE)
		if err != nil {
			return pages
		}
		for page := start / PageSize; page*PageSize < end; page++ {
			pages[page] = true
		}
	}
}

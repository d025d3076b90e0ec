package stream

import (
	"container/list"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/commitlab/refstore/internal/disk"
)

// ErrClosed reports a use of the cache after Close.
var ErrClosed = errors.New("store is closed")

// missesPerMapping is how many small accesses to unmapped files it takes to replace one
// mapping in a full cache. Replacing one costs several times what a read or write call does.
// A file that has become busy still gets its turn soon.
const missesPerMapping = 32

// A Cache bounds how many files of its streams are mapped. It holds no
// descriptors. Files in use stay mapped beyond the bound until released.
type Cache struct {
	disk  *disk.Disk
	limit int
	grain disk.Grain

	mu     sync.Mutex
	files  list.List // of *File, in the order of the eviction sweep
	misses int       // of small accesses while the cache was full
	closed bool
}

// A File is a mapped file of a stream.
type File struct {
	disk.Mapping
	Base int64

	holders atomic.Int32 // the cache, and everyone who has it pinned

	// Guarded by the cache's lock.
	stream *Stream
	place  *list.Element
	used   bool // since the sweep last passed
}

// NewCache returns a cache of at most limit files.
func NewCache(d *disk.Disk, limit int, grain disk.Grain) *Cache {
	return &Cache{disk: d, limit: limit, grain: grain}
}

// Stream returns the stream in dir, which need not exist yet.
func (c *Cache) Stream(dir string, fileSize int64) *Stream {
	return &Stream{Dir: dir, FileSize: fileSize, cache: c}
}

// Release undoes one Pin. The last holder unmaps the file.
func (f *File) Release() {
	if f.holders.Add(-1) == 0 {
		f.Unmap()
	}
}

func (s *Stream) find(base int64) *File {
	for _, f := range slices.Backward(s.mapped) {
		if f.Base == base {
			return f
		}
	}
	return nil
}

// pin returns no file if the caller can do without, and mapping one is not worth its cost.
func (c *Cache) pin(s *Stream, base int64, optional bool) (*File, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := s.find(base)
	if f == nil {
		if c.closed {
			return nil, ErrClosed
		}
		if optional && c.files.Len() >= c.limit {
			c.misses++
			if c.misses%missesPerMapping != 0 {
				return nil, nil
			}
		}
		mapping, err := c.disk.Map(s.Path(base), s.FileSize, c.grain)
		if err != nil {
			return nil, err
		}
		if c.files.Len() >= c.limit {
			c.drop(c.victim())
		}
		f = &File{Mapping: mapping, Base: base, stream: s}
		f.holders.Store(1)
		f.place = c.files.PushBack(f)
		s.mapped = append(s.mapped, f)
	}
	f.used = true
	f.holders.Add(1)
	return f, nil
}

// victim picks a file by the clock algorithm, which makes a hit cost one store.
func (c *Cache) victim() *File {
	for {
		f := c.files.Front().Value.(*File)
		if !f.used {
			return f
		}
		f.used = false
		c.files.MoveToBack(f.place)
	}
}

func (c *Cache) drop(f *File) {
	c.unlist(f)
	f.Release()
}

func (c *Cache) unlist(f *File) {
	c.files.Remove(f.place)
	f.stream.mapped = slices.DeleteFunc(f.stream.mapped, func(other *File) bool { return other == f })
}

// forget drops a file that has been removed. The kernel frees its pages and blocks only
// as it is unmapped, which is slow, so that happens outside the lock that readers and writers need.
func (c *Cache) forget(s *Stream, base int64) {
	c.mu.Lock()
	f := s.find(base)
	if f != nil {
		c.unlist(f)
	}
	c.mu.Unlock()
	if f != nil {
		f.Release()
	}
}

// Close unmaps every file, each as soon as it is released.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for c.files.Len() > 0 {
		c.drop(c.files.Front().Value.(*File))
	}
}

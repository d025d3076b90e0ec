package raw

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/commitlab/store"
)

const (
	mappedFileBytes = 16 << 20

	// Each append prefetches the memory of a later one, so that the later copy does not
	// wait for cache misses.
	prefetchLead, prefetchMost = 1024, 4096
)

// mappedLog survives a kill: it copies into shared mappings whose page faults
// have been taken in the background.
type mappedLog struct {
	writeOnly
	mu    sync.Mutex
	files *pipeline
	free  []byte // the rest of the current file
	offsets
	err error
}

func openMapped(config store.Config) *mappedLog {
	return &mappedLog{files: startPipeline(config.Dir, prepareMapped), offsets: offsets{ends: make([]int64, config.Queues())}}
}

func prepareMapped(path string, reused bool) (s segment) {
	s.file, s.err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if s.err == nil && !reused {
		s.err = allocate(s.file, mappedFileBytes)
	}
	if s.err != nil {
		return s
	}
	s.mapped, s.err = unix.Mmap(int(s.file.Fd()), 0, mappedFileBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if s.err == nil {
		prefault(s.mapped)
	}
	return s
}

func (l *mappedLog) Append(queue int, messages []store.Message) (first int64, err error) {
	head := header(&messages[0]) // outside the lock, for the usual single message
	l.mu.Lock()
	defer l.mu.Unlock()
	first = l.take(queue, len(messages))
	for i := range messages {
		m := &messages[i]
		if i > 0 {
			head = header(m)
		}
		if size := headerBytes + int(uint32(head)); size <= len(l.free) {
			appendRecord(l.free[:0], head, m)
			l.free = l.free[size:]
			if len(l.free) > prefetchLead+prefetchMost {
				prefetch(l.free[prefetchLead:][:min(size, prefetchMost)])
			}
		} else {
			l.writeAcrossFiles(appendRecord(nil, head, m))
		}
	}
	return first, l.err
}

func (l *mappedLog) Bounds(queue int) (low, end int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return 0, l.ends[queue], nil
}

func (l *mappedLog) Expire(before []int64) error { return l.files.expire(before) }

func (l *mappedLog) writeAcrossFiles(record []byte) {
	for l.err == nil {
		n := copy(l.free, record)
		l.free = l.free[n:]
		record = record[n:]
		if len(record) == 0 {
			return
		}
		l.err = l.files.roll(l.total)
		if l.err == nil {
			l.free = l.files.current.mapped
		}
	}
}

func (l *mappedLog) Sync() error {
	entries, err := os.ReadDir(l.files.dir)
	for _, entry := range entries {
		// A spare file may have been given its next name meanwhile.
		if failure := syncPath(filepath.Join(l.files.dir, entry.Name())); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(l.err, err, syncPath(l.files.dir))
}

func (l *mappedLog) Close() error { return l.files.close() }

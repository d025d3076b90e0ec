package raw

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"example.com/commitlab/store"
)

const (
	syncedFileBytes = 2 << 20
	blockBytes      = 4096 // direct writes are aligned to this
)

// syncedLog survives power loss. Its files are filled with zeros first, so that
// a sync has no metadata to commit, and waiting writers share each sync.
type syncedLog struct {
	writeOnly

	joining struct {
		sync.Mutex
		records []byte
		group   *group // the one that will sync records; nil if there are none
		offsets
	}

	// Only the first writer of a group takes this lock.
	writing struct {
		sync.Mutex
		files    *pipeline
		image    []byte // of the current file, aligned for direct writes
		position int
		spare    []byte
		writers  int // how many were about when the last sync ended
		lastSync time.Duration
		err      error
	}
	zeros []byte
}

type group struct {
	writers int
	synced  chan struct{}
	err     error
}

func openSynced(config store.Config) (store.Store, error) {
	aligned, err := unix.Mmap(-1, 0, 2*syncedFileBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	useHugePages(aligned) // so that the device is given one piece of memory for a group, and not one for each page
	l := &syncedLog{zeros: aligned[syncedFileBytes:]}
	l.joining.ends = make([]int64, config.Queues())
	l.writing.image, l.writing.position = aligned, syncedFileBytes
	l.writing.files = startPipeline(config.Dir, l.prepare)
	return l, nil
}

func (l *syncedLog) prepare(path string, reused bool) (s segment) {
	s.file, s.err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if s.err != nil {
		return s
	}
	bypassCache(s.file)
	if !reused {
		_, s.err = s.file.Write(l.zeros)
	}
	if s.err == nil {
		s.err = errors.Join(s.file.Sync(), syncPath(filepath.Dir(path)))
	}
	return s
}

func (l *syncedLog) Append(queue int, messages []store.Message) (first int64, err error) {
	return l.StartAppend(queue, messages)()
}

func (l *syncedLog) StartAppend(queue int, messages []store.Message) (wait func() (int64, error)) {
	j := &l.joining
	head := header(&messages[0]) // outside the lock, for the usual single message
	j.Lock()
	for i := range messages {
		if i > 0 {
			head = header(&messages[i])
		}
		j.records = appendRecord(j.records, head, &messages[i])
	}
	first := j.take(queue, len(messages))
	leads := j.group == nil
	if leads {
		j.group = &group{synced: make(chan struct{})}
	}
	g := j.group
	g.writers++
	j.Unlock()
	return func() (int64, error) {
		if leads {
			l.commit(g)
		}
		<-g.synced
		return first, g.err
	}
}

func (l *syncedLog) Bounds(queue int) (low, end int64, err error) {
	l.joining.Lock()
	defer l.joining.Unlock()
	return 0, l.joining.ends[queue], nil
}

func (l *syncedLog) Expire(before []int64) error { return l.writing.files.expire(before) }

func (l *syncedLog) commit(g *group) {
	j, w := &l.joining, &l.writing
	w.Lock()
	defer w.Unlock()
	// Without a moment for the last group's writers to return, they would form
	// two groups that take turns, at half the speed.
	for start := time.Now(); l.waiting() < w.writers && time.Since(start) < w.lastSync/2; {
		runtime.Gosched()
	}
	j.Lock()
	records, messages := j.records, j.total
	j.records, j.group = w.spare[:0], nil
	j.Unlock()

	start := time.Now()
	for rest := records; len(rest) > 0 && w.err == nil; {
		rest, w.err = l.writeSome(rest, messages)
	}
	w.spare = records
	w.writers = g.writers + l.waiting()
	w.lastSync = time.Since(start)
	g.err = w.err
	close(g.synced)
}

func (l *syncedLog) waiting() int {
	l.joining.Lock()
	defer l.joining.Unlock()
	if l.joining.group == nil {
		return 0
	}
	return l.joining.group.writers
}

// writeSome makes durable as much as fits in one file, and returns the rest.
func (l *syncedLog) writeSome(records []byte, messages int64) (rest []byte, err error) {
	w := &l.writing
	if w.position == syncedFileBytes {
		if err := w.files.roll(messages); err != nil {
			return nil, err
		}
		w.position = 0
	}
	from := w.position / blockBytes * blockBytes
	n := copy(w.image[w.position:syncedFileBytes], records)
	w.position += n
	to := (w.position + blockBytes - 1) / blockBytes * blockBytes
	clear(w.image[w.position:to])
	if _, err := w.files.current.file.WriteAt(w.image[from:to], int64(from)); err != nil {
		return nil, err
	}
	return records[n:], syncData(w.files.current.file)
}

// Sync has nothing to do: what was acknowledged has been synced.
func (l *syncedLog) Sync() error { return nil }

func (l *syncedLog) Close() error {
	return errors.Join(l.writing.files.close(), unix.Munmap(l.writing.image))
}

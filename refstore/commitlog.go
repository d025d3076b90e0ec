package refstore

import (
	"sync/atomic"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/disk"
	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/stream"
)

const (
	mappedLogFiles = 256
	// prefetchLead is how far ahead the writer asks for memory. The preparer's pages have
	// left the cache, and an append's atomic operations wait for all its stores to land.
	prefetchLead = 1024
)

// A commitLog is the stream of records. Its positions keep this order:
//
//	start <= synced <= end <= ready
type commitLog struct {
	*stream.Stream
	disk  *disk.Disk
	cache *stream.Cache

	start  atomic.Int64 // below it, all has expired
	synced atomic.Int64 // below it, all is durable
	end    atomic.Int64 // below it, records are whole

	sumsFrom int64 // from it on, every record has a whole-record checksum

	openedAt int64 // the log's end at Open

	// Guarded by the store's maintenance lock.
	oldestFile int64 // no file starts below
	lastAge    fileAge

	tail *stream.File // the file being written; guarded by the store's writer lock

	staged   bool // whether records go through the stage, and not the mapping
	stage    stage
	preparer preparer
	group    group

	named atomic.Int64 // files that start below have durable names
}

// newCommitLog returns a log whose file size and positions recovery has yet to set.
func newCommitLog(d *disk.Disk, dir string, options Options) *commitLog {
	l := &commitLog{disk: d, staged: options.Flush == SyncFlush}
	grain := disk.PagesWhenPopulating
	step := disk.RoundUp(min(options.PrepareAhead, pagedStep), disk.PageSize)
	if !l.staged && options.PrepareAhead >= disk.HugePageSize {
		grain, step = disk.HugePages, disk.HugePageSize
	}
	l.cache = stream.NewCache(d, mappedLogFiles, grain)
	l.Stream = l.cache.Stream(dir, 0)
	l.stage.files, l.stage.disk = l.Stream, d
	l.group.finished.L = &l.group
	l.preparer.step, l.preparer.most = step, options.PrepareAhead
	return l
}

// resume readies a recovered log, all of it durable, for appends.
func (l *commitLog) resume(start, end, sumsFrom int64) {
	l.start.Store(start)
	l.synced.Store(end)
	l.end.Store(end)
	l.sumsFrom, l.oldestFile = sumsFrom, start
	l.named.Store(disk.RoundUp(end, l.FileSize))
	l.openedAt = end
	l.preparer.ready.Store(end)
}

// reserve returns where the next size bytes of records go, all in one file, and
// closes off the current file if they do not fit in it. Whatever can run out of
// space happens before the first byte is written.
func (l *commitLog) reserve(size int64) (int64, error) {
	end := l.end.Load()
	need := end + size + format.BlankSize
	if l.tail != nil && need <= l.tail.Base+l.FileSize && need <= l.preparer.ready.Load() {
		return end, nil
	}
	pos := end
	if need > l.Limit(end) {
		pos = l.Limit(end)
	}
	if err := l.prepareTo(pos + size + format.BlankSize); err != nil {
		return 0, err
	}
	if pos != end {
		if err := l.moveTail(end); err != nil {
			return 0, err
		}
		var blank [format.BlankSize]byte
		if err := l.put(format.AppendBlank(blank[:0], pos-end), end); err != nil {
			return 0, err
		}
		l.end.Store(pos)
		l.disk.Reach(iohook.RollAfterBlank)
	}
	return pos, l.moveTail(pos)
}

func (l *commitLog) moveTail(pos int64) error {
	if l.tail != nil && pos < l.tail.Base+l.FileSize {
		return nil
	}
	next, err := l.Pin(pos)
	if err != nil {
		return err
	}
	if l.tail != nil {
		l.tail.Release()
	}
	l.tail = next
	return nil
}

// write copies a record to a reserved position. When a test watches, half of it
// goes first, so that a crash at the failpoint finds a torn record.
func (l *commitLog) write(record []byte, pos int64) error {
	if l.disk.Watched() {
		if err := l.stage.writeOut(); err != nil {
			return err
		}
		if err := l.tail.WriteAt(record[:len(record)/2], pos-l.tail.Base); err != nil {
			return err
		}
		l.disk.Reach(iohook.AppendMidRecord)
	}
	return l.put(record, pos)
}

// put copies a record or a blank. In the mapping its size goes in last, because
// RocketMQ would accept a record that a kill cut short within its properties.
func (l *commitLog) put(p []byte, pos int64) error {
	const sizeField = 4
	if l.staged {
		return l.stage.add(p, pos)
	}
	at := pos - l.tail.Base
	err := l.tail.WriteHeadLast(p, sizeField, at)
	l.tail.Prefetch(at+int64(len(p))+prefetchLead, min(int64(len(p)), disk.PageSize))
	return err
}

// close unmaps the log. Appends must have ended.
func (l *commitLog) close() {
	l.preparer.Lock()
	defer l.preparer.Unlock()
	if l.tail != nil {
		l.tail.Release()
		l.tail = nil
	}
	l.stage.close()
	l.cache.Close()
}

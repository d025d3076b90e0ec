package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"example.com/commitlab/store"
)

// recordsPerRead bounds the memory that one read takes.
const recordsPerRead = 64

// queue is one sequence of messages, in a folder of its own.
type queue struct {
	dir          string
	segmentBytes int64
	syncAppends  bool

	// flushing is held to sync or remove files. It is taken before mu.
	flushing sync.Mutex
	synced   int64      // the records below this offset are on the disk
	saved    checkpoint // as on the disk

	// mu is held through the writing of a whole batch.
	mu       sync.Mutex
	segments []*segment // never empty once the queue is open
	visible  int64      // the end of what has been acknowledged
	failure  error      // the first failure to change a file
}

// active returns the segment that takes appends. The caller holds mu.
func (q *queue) active() *segment { return q.segments[len(q.segments)-1] }

// find returns the place of the segment that holds offset, or would. The caller holds mu.
func (q *queue) find(offset int64) int {
	i := len(q.segments) - 1
	for i > 0 && q.segments[i].base > offset {
		i--
	}
	return i
}

// since returns the segments from the one that holds offset on. The caller holds mu.
func (q *queue) since(offset int64) []*segment {
	return slices.Clone(q.segments[q.find(offset):])
}

// fail takes the queue out of service, unless err is nil, and returns err.
func (q *queue) fail(err error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.failure == nil {
		q.failure = err
	}
	return err
}

func (q *queue) append(messages []store.Message) (int64, error) {
	first, err := q.write(messages)
	if err != nil {
		return 0, err
	}
	end := first + int64(len(messages))
	if q.syncAppends {
		if err := q.commit(end); err != nil {
			return 0, err
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.visible = max(q.visible, end)
	return first, nil
}

func (q *queue) write(messages []store.Message) (int64, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.failure != nil {
		return 0, q.failure
	}
	first := q.active().end()
	records := make([]record, len(messages))
	for i, m := range messages {
		records[i] = newRecord(first+int64(i), m, i == len(messages)-1)
	}
	if err := q.spread(records); err != nil {
		q.failure = err
		return 0, err
	}
	return first, nil
}

// spread writes records over as many segments as they need. The caller holds mu.
func (q *queue) spread(records []record) error {
	for len(records) > 0 {
		n := q.fitting(records)
		if n == 0 {
			if err := q.roll(q.active().end()); err != nil {
				return err
			}
			continue
		}
		if err := q.active().write(records[:n]); err != nil {
			return err
		}
		records = records[n:]
	}
	return nil
}

// fitting counts the records that the active segment has room for. An empty
// segment takes one record of any size.
func (q *queue) fitting(records []record) int {
	size := q.active().size()
	for i, r := range records {
		if size > 0 && size+int64(len(r)) > q.segmentBytes {
			return i
		}
		size += int64(len(r))
	}
	return len(records)
}

// roll starts a segment. The caller holds mu.
func (q *queue) roll(base int64) error {
	s, err := openSegment(q.dir, base, os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	q.segments = append(q.segments, s)
	return syncDir(q.dir)
}

func (q *queue) bounds() (low, end int64, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.segments[0].base, q.visible, q.failure
}

// read holds no lock while it reads the file. If an expiry closes the file
// meanwhile, the read fails, as it may.
func (q *queue) read(from int64, visit func(int64, store.Message)) error {
	log, start, stop, err := q.locate(from)
	if err != nil || start == stop {
		return err
	}
	data, err := readRange(log, start, stop)
	if err != nil {
		return err
	}
	for offset := from; len(data) > 0; offset++ {
		r, ok := frame(data, offset)
		if !ok || !r.intact() {
			return fmt.Errorf("damaged record at offset %d in %s", offset, log.Name())
		}
		m, err := r.message()
		if err != nil {
			return fmt.Errorf("offset %d in %s: %w", offset, log.Name(), err)
		}
		visit(offset, m)
		data = data[len(r):]
	}
	return nil
}

// locate returns where the next few records lie.
func (q *queue) locate(from int64) (log *os.File, start, stop int64, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.failure != nil || from >= q.visible {
		return nil, 0, 0, q.failure
	}
	s := q.segments[q.find(from)]
	if from < s.base || from >= s.end() {
		return nil, 0, 0, fmt.Errorf("no segment holds offset %d", from)
	}
	return s.log, s.position(from), s.position(min(from+recordsPerRead, s.end(), q.visible)), nil
}

func (q *queue) close() error {
	q.flushing.Lock()
	defer q.flushing.Unlock()
	return errors.Join(q.settle(q.saved.low), q.release())
}

// release closes the queue's files, and syncs nothing.
func (q *queue) release() error {
	var failures []error
	for _, s := range q.segments {
		failures = append(failures, s.close())
	}
	return errors.Join(failures...)
}

package refstore

import (
	"fmt"
	"sync"

	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/meta"
)

// This file decides whether an append may go ahead. It is refused here, before it
// has an offset, if accepting it could leave a full store with no way to expire.

var errPaused = fmt.Errorf("%w: there is no room for the store's own files", ErrDiskFull)

// admission lets one queue be made at a time. Expiry saves the queue table before it
// frees anything, so each queue's row has its room in refstore.meta from the start.
type admission struct {
	sync.Mutex
	rowBytes int64 // the most that the rows of all queues can take
	reserved int64 // refstore.meta has room for rows of this length
}

// admit returns the queue that the records are for, once nothing stands in their way.
// The queue is nil if the caller has not found it.
func (s *Store) admit(q *queue, name queueName, records []draft) (*queue, error) {
	if s.paused.Load() {
		if err := s.maintain(s.resume); err != nil {
			return nil, err
		}
	}
	if s.dispatcher.overrun.Load() {
		s.dispatch()
	}
	if q == nil {
		return s.createQueue(name, records)
	}
	return q, s.dispatcher.writeHeldOf(q)
}

// createQueue makes the queue that the records are for. A queue is never freed, so
// it first checks all that is likely to refuse the append.
func (s *Store) createQueue(name queueName, records []draft) (*queue, error) {
	if err := checkQueueName(name.topic, name.id); err != nil {
		return nil, err
	}
	a := &s.admission
	a.Lock()
	defer a.Unlock()
	if q := s.queues.find(name.topic, name.id); q != nil {
		return q, nil
	}
	if err := s.checkLogRoom(records); err != nil {
		return nil, err
	}
	if err := s.dispatcher.writeAllHeld(); err != nil {
		return nil, err
	}
	rowBytes := a.rowBytes + meta.MaxRowSize(name.topic)
	if err := s.reserveTable(rowBytes); err != nil {
		return nil, err
	}
	a.rowBytes = rowBytes
	return s.queues.obtain(name.topic, name.id)
}

func (s *Store) checkLogRoom(records []draft) error {
	s.writer.Lock()
	defer s.writer.Unlock()
	if err := s.refusal(); err != nil {
		return err
	}
	size, err := sizeAt(records, 0, s.log.FileSize)
	if err != nil {
		return err
	}
	return s.log.prepareTo(s.log.end.Load() + size + format.BlankSize)
}

// refusal returns the reason why no append is taken now, or nil. The caller holds the writer lock.
func (s *Store) refusal() error {
	if s.closed.Load() {
		return ErrClosed
	}
	if err := s.disk.Err(); err != nil {
		return err
	}
	if s.paused.Load() {
		return errPaused
	}
	return nil
}

// reserveTable makes room for tables whose rows have a length. The caller holds the admission lock.
func (s *Store) reserveTable(length int64) error {
	a := &s.admission
	if length <= a.reserved {
		return nil
	}
	s.marks.Lock()
	defer s.marks.Unlock()
	if err := s.createMarksFile(); err != nil {
		return err
	}
	reserved, err := s.marks.file.Reserve(meta.MaxEmptyTableSize + length)
	if err != nil {
		return err
	}
	a.reserved = reserved - meta.MaxEmptyTableSize
	return nil
}

// pause refuses appends until resume. It waits for the one that is being written.
func (s *Store) pause() {
	s.writer.Lock()
	defer s.writer.Unlock()
	s.paused.Store(true)
}

// resume makes what a full disk had no room for, and appends need: the abort file,
// which tells RocketMQ to recover, and the marks. The caller holds the maintenance lock.
func (s *Store) resume() error {
	if !s.paused.Load() {
		return nil
	}
	if err := s.folder.createAbort(); err != nil {
		return err
	}
	if s.marksWithdrawn() {
		if err := s.checkpoint(s.snapshot()); err != nil {
			return err
		}
	}
	s.paused.Store(false)
	return nil
}

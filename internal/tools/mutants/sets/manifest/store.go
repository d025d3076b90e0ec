package main

import (
	"errors"
	"fmt"
	"sync"

	"example.com/commitlab/store"
)

type logStore struct {
	dir          string
	syncAppends  bool
	segmentBytes int64

	// reading is shared by those who read a segment, and keeps it from being
	// closed. It is taken with mu held.
	reading sync.RWMutex

	mu       sync.Mutex
	queues   []index
	segments []*segment
	unsealed []entry // The records of the active segment, for its hint.
	failed   error

	written, durable int64 // Counts of records since Open.
	syncing          bool
	synced           *sync.Cond // Signalled when syncing ends.
}

func (s *logStore) queue(number int) (*index, error) {
	if number < 0 || number >= len(s.queues) {
		return nil, fmt.Errorf("there is no queue %d", number)
	}
	return &s.queues[number], nil
}

func (s *logStore) lows() []int64 {
	lows := make([]int64, len(s.queues))
	for i := range s.queues {
		lows[i] = s.queues[i].low
	}
	return lows
}

// Append writes the batch as one record, so that it survives whole or not at all.
func (s *logStore) Append(queue int, messages []store.Message) (int64, error) {
	q, err := s.queue(queue)
	if err != nil {
		return 0, err
	}
	record := encodeBatch(messages)
	if len(messages) == 0 || len(record) > maxRecordBytes {
		return 0, errors.New("a batch must have at least one message and at most 1 GiB")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	first, err := s.writeBatch(queue, messages, record)
	if err != nil {
		return 0, err
	}
	if s.syncAppends {
		if err := s.commit(); err != nil {
			return 0, err
		}
	}
	q.visible = max(q.visible, first+int64(len(messages)))
	return first, nil
}

func (s *logStore) writeBatch(queue int, messages []store.Message, record []byte) (int64, error) {
	if err := s.makeRoom(len(record)); err != nil {
		return 0, err
	}
	first := s.queues[queue].next()
	return first, s.write(record, entry{queue: queue, count: len(messages), first: first})
}

// Read visits the rest of the batch that holds from.
func (s *logStore) Read(queue int, from int64, visit func(int64, store.Message)) error {
	p, ok, err := s.pin(queue, from)
	if !ok {
		return err
	}
	record := make([]byte, p.length)
	_, err = p.segment.file.ReadAt(record, p.position)
	s.reading.RUnlock()
	if err != nil {
		return err
	}
	e, ok := parseRecord(record, p.segment.id, p.position)
	if !ok || e.queue != queue || e.first != p.first {
		return fmt.Errorf("segment %d, byte %d: %w", p.segment.id, p.position, errDamaged)
	}
	payload := record[headerBytes:]
	for offset := p.first; offset < p.end; offset++ {
		var message store.Message
		message, payload, err = decodeMessage(payload)
		if err != nil {
			return err
		}
		if offset >= from {
			visit(offset, message)
		}
	}
	return nil
}

// pin finds the span that holds offset. If there is one, the caller holds reading.
func (s *logStore) pin(queue int, offset int64) (span, bool, error) {
	q, err := s.queue(queue)
	if err != nil {
		return span{}, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if offset < q.low {
		return span{}, false, fmt.Errorf("offset %d of queue %d has expired", offset, queue)
	}
	if offset >= q.visible {
		return span{}, false, nil
	}
	s.reading.RLock()
	return q.spans[q.find(offset)], true, nil
}

// Bounds leaves out the messages that are still waiting for their commit.
func (s *logStore) Bounds(queue int) (low, end int64, err error) {
	q, err := s.queue(queue)
	if err != nil {
		return 0, 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return q.low, q.visible, nil
}

// Sync may overlap with appends, and covers those acknowledged before the call.
func (s *logStore) Sync() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failed != nil {
		return s.failed
	}
	return s.commit()
}

// Truncate durably cuts a queue so that end is its next offset.
func (s *logStore) Truncate(queue int, end int64) error {
	q, err := s.queue(queue)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if end < q.low || end > q.visible {
		return fmt.Errorf("cannot cut queue %d at %d: it runs from %d to %d", queue, end, q.low, q.visible)
	}
	if err := s.makeRoom(headerBytes); err != nil {
		return err
	}
	if err := s.write(encodeBatch(nil), entry{queue: queue, first: end}); err != nil {
		return err
	}
	return s.commit()
}

// Expire drops only the oldest segments, so that a cut never goes before the
// records that it cancels.
func (s *logStore) Expire(before []int64) error {
	if len(before) != len(s.queues) {
		return fmt.Errorf("got %d offsets for %d queues", len(before), len(s.queues))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failed != nil {
		return s.failed
	}
	oldest := s.oldestNeeded(before)
	var dropped, kept []*segment
	for _, g := range s.segments {
		if g.id < oldest {
			dropped = append(dropped, g)
		} else {
			kept = append(kept, g)
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	lows := make([]int64, len(s.queues))
	for i := range s.queues {
		lows[i] = s.queues[i].lowFrom(oldest)
	}
	if err := newManifest(kept, lows).save(s.dir); err != nil {
		return s.fail(err)
	}
	s.segments = kept
	for i, low := range lows {
		s.queues[i].advance(low)
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	return errors.Join(closeSegments(dropped), removeSegments(s.dir, dropped))
}

// oldestNeeded returns the id of the first segment that expiry must keep.
func (s *logStore) oldestNeeded(before []int64) int64 {
	oldest := s.active().id
	for i := range s.queues {
		q := &s.queues[i]
		if at := q.find(before[i]); at < len(q.spans) {
			oldest = min(oldest, q.spans[at].segment.id)
		}
	}
	return oldest
}

// Close syncs the log, and releases its files even if that fails.
func (s *logStore) Close() error {
	err := s.Sync()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed = errors.New("the store is closed")
	return errors.Join(err, closeSegments(s.segments))
}

package main

import (
	"errors"
	"log"
	"slices"
)

// The methods in this file are called with mu held. Those that wait let go of it
// meanwhile.

func (s *logStore) active() *segment {
	return s.segments[len(s.segments)-1]
}

// fail stops all further changes, and returns err.
func (s *logStore) fail(err error) error {
	if s.failed == nil {
		s.failed = err
	}
	return err
}

// makeRoom returns once the active segment can take a record of this length. An
// empty segment takes a record of any length.
func (s *logStore) makeRoom(length int) error {
	for s.failed == nil {
		size := s.active().size
		if size == 0 || size+int64(length) <= s.segmentBytes {
			return nil
		}
		// Of two fsyncs on one descriptor, only one would learn of an error.
		if s.syncing {
			s.synced.Wait()
			continue
		}
		if err := s.roll(); err != nil {
			return s.fail(err)
		}
	}
	return s.failed
}

// roll seals the active segment and starts the next.
func (s *logStore) roll() error {
	old := s.active()
	if s.durable < s.written {
		if err := old.file.Sync(); err != nil {
			return s.fail(err)
		}
		s.durable = s.written
	}
	if err := writeHint(s.dir, old.id, s.unsealed); err != nil {
		log.Printf("segment %d will be scanned at each open: %v", old.id, err)
	}
	fresh, err := createSegment(s.dir, old.id+1)
	if err != nil {
		return err
	}
	segments := append(slices.Clone(s.segments), fresh)
	if err := newManifest(segments, s.lows()).save(s.dir); err != nil {
		return errors.Join(err, fresh.file.Close())
	}
	s.segments = segments
	s.unsealed = nil
	return nil
}

// write adds a record for which room has been made.
func (s *logStore) write(record []byte, e entry) error {
	g := s.active()
	e.position = g.size
	e.length = int64(len(record))
	fillHeader(record, g.id, e)
	if _, err := g.file.WriteAt(record, e.position); err != nil {
		return s.fail(err)
	}
	g.size += e.length
	s.written++
	s.unsealed = append(s.unsealed, e)
	s.queues[e.queue].apply(g, e)
	return nil
}

// commit returns once all records written so far are durable. One caller at a
// time syncs, on behalf of all who wrote before it began.
func (s *logStore) commit() error {
	target := s.written
	for s.durable < target {
		switch {
		case s.syncing:
			s.synced.Wait()
		case s.failed != nil:
			return s.failed
		default:
			if err := s.lead(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *logStore) lead() error {
	file, covered := s.active().file, s.written
	s.syncing = true
	s.mu.Unlock()
	err := file.Sync()
	s.mu.Lock()
	s.syncing = false
	s.synced.Broadcast()
	if err != nil {
		return s.fail(err)
	}
	s.durable = max(s.durable, covered)
	return nil
}

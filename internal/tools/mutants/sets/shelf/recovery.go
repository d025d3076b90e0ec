package main

import (
	"fmt"
	"os"
)

// restore opens the queue's files, and makes durable all that it keeps.
func (q *queue) restore() error {
	// The last process may have died between renaming a checkpoint and syncing the name.
	if err := syncDir(q.dir); err != nil {
		return err
	}
	saved, err := readCheckpoint(q.dir)
	if err != nil {
		return err
	}
	q.saved, q.synced, q.visible = saved, saved.point, saved.point
	if err := q.load(); err != nil {
		return err
	}
	if len(q.segments) == 0 {
		if err := q.roll(saved.low); err != nil {
			return err
		}
	}
	for _, s := range q.since(saved.point) {
		if err := s.rewrite(max(s.base, saved.point)); err != nil {
			return err
		}
	}
	if err := q.cut(q.visible); err != nil {
		return err
	}
	return q.settle(saved.low)
}

// load opens the segments that follow each other from the lowest offset, and
// removes the others. It leaves visible at the end of the last whole batch.
func (q *queue) load() error {
	bases, err := listSegments(q.dir)
	if err != nil {
		return err
	}
	next := q.saved.low
	var strays []int64
	for i, base := range bases {
		if base != next {
			// It has expired, or a crash took records that came before it.
			strays = append(strays, base)
			continue
		}
		// A crash may have left the log without its index.
		s, err := openSegment(q.dir, base, os.O_CREATE)
		if err != nil {
			return err
		}
		q.segments = append(q.segments, s)
		trusted, sealed := max(base, q.saved.point), i+1 < len(bases)
		if sealed {
			trusted = min(trusted, bases[i+1])
		}
		if err := q.replay(s, trusted); err != nil {
			return err
		}
		next = s.end()
	}
	if next < q.saved.point {
		return fmt.Errorf("offsets %d to %d are missing from %s", next, q.saved.point, q.dir)
	}
	for _, base := range strays {
		if err := removeSegment(q.dir, base); err != nil {
			return err
		}
	}
	return nil
}

// replay takes the offsets below trusted from the segment's index, and the rest
// from its log, as far as the records are sound.
func (q *queue) replay(s *segment, trusted int64) error {
	info, err := s.log.Stat()
	if err != nil {
		return err
	}
	if err := s.loadIndex(trusted, info.Size()); err != nil {
		return err
	}
	if trusted < q.saved.point {
		return nil // The whole segment lies below the recovery point.
	}
	tail, err := readRange(s.log, s.size(), info.Size())
	if err != nil {
		return err
	}
	for {
		r, ok := frame(tail, s.end())
		if !ok || !r.intact() {
			return nil
		}
		s.ends = append(s.ends, s.size()+int64(len(r)))
		if r.endsBatch() {
			q.visible = max(q.visible, s.end())
		}
		tail = tail[len(r):]
	}
}

// rewrite writes again the records from this offset on, and their index entries.
// A sync that failed in an earlier process may have left their pages readable but
// not on the disk. It starts a byte early, to reach the page in which a cut ended.
func (s *segment) rewrite(from int64) error {
	start := max(0, s.position(from)-1)
	data, err := readRange(s.log, start, s.size())
	if err != nil {
		return err
	}
	if _, err := s.log.WriteAt(data, start); err != nil {
		return err
	}
	return s.writeIndex(from, s.ends[from-s.base:])
}

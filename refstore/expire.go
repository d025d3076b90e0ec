package refstore

import (
	"errors"
	"time"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/meta"
	"example.com/commitlab/refstore/internal/stream"
)

// Expire deletes the log files that lie wholly below a position, except the last
// that holds a record, and with them the messages in them. Queues keep their
// next offset even when nothing is left of them. It works on a full disk.
func (s *Store) Expire(before Position) error {
	s.maintenance.Lock()
	defer s.maintenance.Unlock()
	if s.closed.Load() {
		return ErrClosed
	}
	if err := s.dispatch(); err != nil && !errors.Is(err, ErrDiskFull) {
		return err
	}
	shot := s.snapshot()
	oldStart := shot.logStart
	shot.logStart = s.log.Base(min(int64(before), shot.reached-1))
	if shot.logStart > oldStart {
		if err := s.moveStart(shot); err != nil {
			return err
		}
		s.disk.Reach(iohook.ExpireMarked)
	}
	return s.removeExpired()
}

// ExpireOlderThan is [Store.Expire] for the log files that are followed by a
// record stored before t, and so hold only older ones.
func (s *Store) ExpireOlderThan(t time.Time) error {
	var page Page
	before := s.log.start.Load()
	for next := before + s.log.FileSize; next < s.visible(); next += s.log.FileSize {
		record, err := s.log.firstRecord(&page, next)
		if err != nil {
			if next < s.log.start.Load() {
				continue // another call has just expired it
			}
			return err
		}
		if record.StoreTime >= t.UnixMilli() {
			break
		}
		before = next
	}
	return s.Expire(Position(before))
}

// moveStart saves the snapshot with its new log start, and then shows readers
// the new mins. From there on a crash only leaves files for Open to remove.
func (s *Store) moveStart(shot snapshot) error {
	var scratch []byte
	dropped := make([]uint64, len(shot.queues))
	for i, q := range shot.queues {
		x, err := q.without(&scratch, shot.extents[i], shot.logStart)
		if err != nil {
			return err
		}
		dropped[i] = shot.extents[i].Digest - x.Digest
		shot.extents[i] = x
	}
	if err := s.checkpoint(shot); err != nil {
		return err
	}
	for i, q := range shot.queues {
		q.live.Lock()
		q.live.FirstSlot, q.live.Min = shot.extents[i].FirstSlot, shot.extents[i].Min
		q.live.Digest -= dropped[i]
		q.live.Unlock()
		q.keptFile = q.firstFile(shot.extents[i])
	}
	s.log.start.Store(shot.logStart)
	return nil
}

// without returns what is left of x once the log starts at logStart.
func (q *queue) without(scratch *[]byte, x meta.Extent, logStart int64) (meta.Extent, error) {
	if err := q.audit(scratch); err != nil {
		return x, err
	}
	err := q.each(scratch, x.FirstSlot, x.EndSlot, func(slot int64, e format.Entry) bool {
		if e.Position >= logStart {
			return false
		}
		x.FirstSlot = slot + 1
		x.Min = e.Next()
		x.Digest -= e.Digest()
		return true
	})
	return x, err
}

// removeExpired deletes the log's files before the queues', and each oldest
// first, so that RocketMQ could open what a kill leaves.
func (s *Store) removeExpired() error {
	if err := s.removeBelow(s.log.Stream, &s.log.oldestFile, s.log.start.Load(), iohook.ExpireLogFileRemoved); err != nil {
		return err
	}
	for _, q := range s.queues.list() {
		if err := s.removeBelow(q.files, &q.oldestFile, q.keptFile, iohook.ExpireQueueFileRemoved); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) removeBelow(files *stream.Stream, oldest *int64, keep int64, removed iohook.Point) error {
	if *oldest >= keep {
		return nil
	}
	for base := *oldest; base < keep; base += files.FileSize {
		if err := files.Remove(base); err != nil {
			return err
		}
		s.disk.Reach(removed)
	}
	*oldest = keep
	return s.disk.SyncDir(files.Dir)
}

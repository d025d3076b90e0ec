package refstore

import (
	"errors"
	"io/fs"
	"math"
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
	return s.maintain(func() error { return s.expire(int64(before)) })
}

// ExpireOlderThan is [Store.Expire] for the oldest log files, as far as they hold
// only records stored before t and are followed by one.
func (s *Store) ExpireOlderThan(t time.Time) error {
	return s.maintain(func() error { return s.expireOlderThan(t, math.MaxInt64) })
}

// ExpireConsumed is [Store.Expire] for the oldest log files, as far as they hold no
// unread message. A message has been read once every group with an offset in its
// topic has committed an offset past it. In a topic that no group has an offset in,
// every message is unread.
func (s *Store) ExpireConsumed() error { return s.belowUnread(s.expire) }

// ExpireConsumedOlderThan deletes only the log files that [Store.ExpireConsumed]
// and [Store.ExpireOlderThan] would both delete.
func (s *Store) ExpireConsumedOlderThan(t time.Time) error {
	return s.belowUnread(func(unread int64) error { return s.expireOlderThan(t, unread) })
}

func (s *Store) expireOlderThan(t time.Time, limit int64) error {
	before, err := s.olderFilesEnd(t.UnixMilli(), limit)
	if err != nil {
		return err
	}
	return s.expire(before)
}

// expire saves the log's new start before it deletes a file, so that recovery can
// tell an expired file from a lost one. The caller holds the maintenance lock.
func (s *Store) expire(before int64) error {
	if err := unlessFull(s.catchUp()); err != nil {
		return err
	}
	err := s.expireWithMarks(before)
	if errors.Is(err, meta.ErrNoRoom) {
		err = s.expireWithoutMarks(before, err)
	}
	if err != nil {
		return err
	}
	return unlessFull(s.useFreedRoom())
}

func (s *Store) expireWithMarks(before int64) error {
	shot := s.snapshot()
	if start := s.startFor(before, shot); start > shot.logStart {
		expired, err := shot.moveStart(start)
		if err != nil {
			return err
		}
		if err := s.checkpoint(shot); err != nil {
			return err
		}
		// From here on a crash only leaves files for Open to remove.
		s.showStart(shot, expired)
		s.disk.Reach(iohook.ExpireMarked)
	}
	return s.removeExpired()
}

// expireWithoutMarks is the way out when refstore.meta has no room for the table, as
// in a folder that RocketMQ or an earlier release filled. It expires as RocketMQ does:
// the marks are withdrawn, and the files alone remember how far each queue went. A queue
// whose last entry is only in memory must therefore keep that record. A crash before there
// are marks again leads to an adoption, and appends pause so that it meets no torn tail.
func (s *Store) expireWithoutMarks(before int64, noRoom error) error {
	s.pause()
	if err := errors.Join(s.flush(), s.removeExpired()); err != nil {
		return err
	}
	s.dispatch()
	shot := s.snapshot()
	start := s.startFor(min(before, shot.heldTails), shot)
	if start <= shot.logStart {
		return noRoom
	}
	expired, err := shot.moveStart(start)
	if err != nil {
		return err
	}
	if err := s.syncQueues(shot); err != nil {
		return err
	}
	if err := s.withdrawMarks(); err != nil {
		return err
	}
	s.showStart(shot, expired)
	if err := s.removeExpired(); err != nil {
		return err
	}
	return s.expireWithMarks(before) // for the files that had to be kept
}

// useFreedRoom writes what a full disk has put off, before appends can take the room.
func (s *Store) useFreedRoom() error {
	if err := s.resume(); err != nil {
		return err
	}
	if err := s.consumers.saveIfBehind(); err != nil {
		return err
	}
	if err := s.catchUp(); err != nil {
		return err
	}
	if s.rebuildIsDue() {
		return s.checkpoint(s.snapshot())
	}
	return nil
}

// startFor returns where the log starts once the files below a position are gone.
// The last record stays, because its file tells RocketMQ where the log goes on.
func (s *Store) startFor(before int64, shot *snapshot) int64 {
	return s.log.Base(min(before, shot.reached-1))
}

// moveStart takes out of the snapshot what lies below a new start of the log. It
// returns, for each queue, the digest of the entries that it took.
func (shot *snapshot) moveStart(logStart int64) (expired []uint64, err error) {
	var scratch []byte
	shot.logStart = logStart
	expired = make([]uint64, len(shot.queues))
	for i, q := range shot.queues {
		x, err := q.without(&scratch, shot.extents[i], logStart)
		if err != nil {
			return nil, err
		}
		expired[i] = shot.extents[i].Digest - x.Digest
		shot.extents[i] = x
	}
	return expired, nil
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

// showStart shows readers the new mins. The queues may have grown since the snapshot,
// so their digests are reduced, and not replaced.
func (s *Store) showStart(shot *snapshot, expired []uint64) {
	s.dispatcher.Lock()
	defer s.dispatcher.Unlock()
	for i, q := range shot.queues {
		q.live.Lock()
		q.live.FirstSlot, q.live.Min = shot.extents[i].FirstSlot, shot.extents[i].Min
		q.live.Digest -= expired[i]
		q.live.Unlock()
		q.keptFile = q.firstFile(shot.extents[i])
		q.dropHeldBelow(q.keptFile / q.width)
	}
	s.log.start.Store(shot.logStart)
}

// removeExpired deletes the log's files before the queues', and each oldest
// first, so that RocketMQ could open what a kill leaves.
func (s *Store) removeExpired() error {
	// A power cut can undo removals in any order. With no marks to say where the log
	// starts, the gap would look like damage, so each removal is then synced.
	syncEach := s.marksWithdrawn()
	if err := s.removeBelow(s.log.Stream, &s.log.oldestFile, s.log.start.Load(), syncEach, iohook.ExpireLogFileRemoved); err != nil {
		return err
	}
	for _, q := range s.queues.list() {
		if err := s.removeBelow(q.files, &q.oldestFile, q.keptFile, syncEach, iohook.ExpireQueueFileRemoved); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) removeBelow(files *stream.Stream, oldest *int64, keep int64, syncEach bool, removed iohook.Point) error {
	for base := *oldest; base < keep; base += files.FileSize {
		if err := files.Remove(base); err != nil {
			return err
		}
		s.disk.Reach(removed)
		if last := base+files.FileSize == keep; last || syncEach {
			// A queue whose entries have all been held has no folder yet.
			if err := s.disk.SyncDir(files.Dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	*oldest = max(*oldest, keep)
	return nil
}

package refstore

import (
	"path/filepath"
	"slices"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/meta"
)

// replayPerSync is roughly how much log recovery replays in the time of one sync.
const replayPerSync = 256 << 10

// Sync makes every acknowledged message durable, and records that it is, so that
// later damage to it cannot be mistaken for a torn tail.
func (s *Store) Sync() error {
	if s.closed.Load() {
		return ErrClosed
	}
	if err := s.flushAndMark(); err != nil {
		return err
	}
	// The log can rebuild the queues, so they are synced only when that is
	// cheaper than the replay it would save.
	const fixedSyncs = 4
	if s.log.end.Load()-s.currentMarks().IndexSynced < replayPerSync*int64(len(s.queues.list())+fixedSyncs) {
		return nil
	}
	if err := s.dispatch(); err != nil {
		return err
	}
	return s.Checkpoint()
}

// Checkpoint syncs the queue entries written so far, so that recovery need not
// replay their records. The store also does this in the background.
func (s *Store) Checkpoint() error {
	s.maintenance.Lock()
	defer s.maintenance.Unlock()
	if s.closed.Load() {
		return ErrClosed
	}
	return s.checkpoint(s.snapshot())
}

func (s *Store) flush() error {
	if err := s.disk.Err(); err != nil {
		return err
	}
	return s.log.flush(s.log.end.Load())
}

func (s *Store) flushAndMark() error {
	if err := s.flush(); err != nil {
		return err
	}
	return s.updateMarks(func(m *meta.Marks) { m.LogSynced = s.log.synced.Load() })
}

func (s *Store) currentMarks() meta.Marks {
	s.marks.Lock()
	defer s.marks.Unlock()
	return s.marks.file.Marks()
}

func (s *Store) updateMarks(change func(*meta.Marks)) error {
	s.marks.Lock()
	defer s.marks.Unlock()
	marks := s.marks.file.Marks()
	change(&marks)
	return s.marks.file.Save(marks)
}

// A snapshot is every queue as it stood at one position of the log.
type snapshot struct {
	logStart, reached int64
	queues            []*queue
	extents           []meta.Extent
	rebuilt           bool // the saved table is out of date, even if the positions are not
}

func (s *Store) snapshot() snapshot {
	s.dispatcher.Lock()
	defer s.dispatcher.Unlock()
	shot := snapshot{logStart: s.log.start.Load(), reached: s.dispatcher.reached.Load(), queues: s.queues.list()}
	shot.extents = make([]meta.Extent, len(shot.queues))
	for i, q := range shot.queues {
		shot.extents[i] = q.extent()
	}
	return shot
}

// checkpoint makes a snapshot durable: first the log, then the queues, and last
// the marks that vouch for both. The caller holds the maintenance lock.
func (s *Store) checkpoint(shot snapshot) error {
	if err := s.disk.Err(); err != nil {
		return err
	}
	if err := s.log.flush(shot.reached); err != nil {
		return err
	}
	if err := s.syncQueues(shot); err != nil {
		return err
	}
	s.disk.Reach(iohook.CheckpointAfterSync)
	return s.saveSnapshot(shot)
}

func (s *Store) syncQueues(shot snapshot) error {
	var dirty []int
	var parents []string // of queues whose own folders may be new
	for i, q := range shot.queues {
		if shot.extents[i].EndSlot == q.syncedSlot && !q.inherited {
			continue
		}
		dirty = append(dirty, i)
		if q.syncedSlot == 0 || q.inherited {
			topicDir := filepath.Dir(q.files.Dir)
			parents = append(parents, topicDir, filepath.Dir(topicDir), s.folder.dir)
		}
	}
	if err := s.syncMany(len(dirty), func(n int) error {
		s.disk.Reach(iohook.CheckpointBeforeSync)
		return shot.queues[dirty[n]].sync(shot.extents[dirty[n]].EndSlot)
	}); err != nil {
		return err
	}
	slices.Sort(parents)
	parents = slices.Compact(parents)
	if err := s.syncMany(len(parents), func(n int) error { return s.disk.SyncDir(parents[n]) }); err != nil {
		return err
	}
	for _, i := range dirty {
		shot.queues[i].syncedSlot = shot.extents[i].EndSlot
		shot.queues[i].inherited = false
	}
	return nil
}

// syncMany runs many syncs at once, so that they share the file system's journal
// commits. A small number gain nothing from that, and run in order.
func (s *Store) syncMany(count int, syncOne func(n int) error) error {
	const maxWorkers, syncsPerWorker = 16, 32
	return s.runWorkers(count, min(1+count/syncsPerWorker, maxWorkers), func(_ *worker, n int) error { return syncOne(n) })
}

// sync syncs the files from the synced slot up to endSlot, and their names.
func (q *queue) sync(endSlot int64) error {
	from, newNames := q.syncedSlot*q.width, q.inherited
	for base := q.files.Base(from); base < endSlot*q.width; base += q.files.FileSize {
		if err := q.files.Sync(base); err != nil {
			return err
		}
		newNames = newNames || base >= from
	}
	if !newNames {
		return nil
	}
	return q.disk.SyncDir(q.files.Dir)
}

func (s *Store) saveSnapshot(shot snapshot) error {
	s.marks.Lock()
	defer s.marks.Unlock()
	old := s.marks.file.Marks()
	marks := meta.Marks{
		LogFileSize:   s.log.FileSize,
		QueueFileSize: s.queues.fileSizes[SimpleQueue], BatchQueueFileSize: s.queues.fileSizes[BatchQueue],
		LogStart: shot.logStart, IndexSynced: shot.reached, LogSynced: s.log.synced.Load(), SumsFrom: s.log.sumsFrom,
	}
	if !shot.rebuilt && marks.LogStart == old.LogStart && marks.IndexSynced == old.IndexSynced {
		return s.marks.file.Save(marks)
	}
	rows := make([]meta.Queue, 0, len(shot.queues))
	for i, q := range shot.queues {
		if x := shot.extents[i]; x.EndSlot > 0 {
			rows = append(rows, meta.Queue{Topic: q.topic.name, ID: q.id, Batch: q.topic.queueType == BatchQueue, Extent: x})
		}
	}
	return s.marks.file.SaveTable(marks, rows)
}

package refstore

import (
	"math"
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
	s.dispatch()
	return unlessFull(s.Checkpoint())
}

// Checkpoint syncs the queue entries written so far, so that recovery need not
// replay their records. The store also does this in the background.
func (s *Store) Checkpoint() error {
	return s.maintain(func() error {
		if err := s.dispatcher.writeAllHeld(); err != nil {
			return err
		}
		shot := s.snapshot()
		if shot.whyHeld != nil {
			return shot.whyHeld // the index mark stays where it is, and so needs no rebuild
		}
		return s.checkpoint(shot)
	})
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

// A snapshot is every queue as it stood at one position of the log.
type snapshot struct {
	logStart, reached int64
	queues            []*queue
	extents           []meta.Extent

	// These describe the entries that were held in memory.
	holds     []bool // by queue
	heldTails int64  // the lowest position of a queue's last entry, among those that are held
	whyHeld   error  // nil if there were none
}

func (s *Store) snapshot() *snapshot {
	s.dispatcher.Lock()
	defer s.dispatcher.Unlock()
	shot := &snapshot{logStart: s.log.start.Load(), reached: s.dispatcher.reached.Load(), queues: s.queues.list()}
	shot.extents = make([]meta.Extent, len(shot.queues))
	shot.holds = make([]bool, len(shot.queues))
	shot.heldTails, shot.whyHeld = math.MaxInt64, s.dispatcher.whyHeld()
	for i, q := range shot.queues {
		shot.extents[i] = q.extent()
		if held := q.held.Load(); held != nil {
			shot.holds[i] = true
			last := q.layout.Decode(held.encoded[int64(len(held.encoded))-q.width:], shot.extents[i].EndSlot-1)
			shot.heldTails = min(shot.heldTails, last.Position)
		}
	}
	return shot
}

// checkpoint makes a snapshot durable: first the log, then the queues, and last
// the marks that vouch for both. The caller holds the maintenance lock.
func (s *Store) checkpoint(shot *snapshot) error {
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

func (s *Store) syncQueues(shot *snapshot) error {
	var dirty []int
	var parents []string // of queues whose own folders may be new
	for i, q := range shot.queues {
		if shot.holds[i] || shot.extents[i].EndSlot == q.syncedSlot && !q.inherited {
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
	from := max(q.syncedSlot*q.width, q.keptFile) // entries can expire while they are held, and so unsynced
	newNames := q.inherited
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

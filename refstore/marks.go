package refstore

import (
	"fmt"
	"sync"

	"example.com/commitlab/refstore/internal/meta"
)

// marks is the store's hold on refstore.meta.
type marks struct {
	sync.Mutex
	file *meta.File // nil until a folder that had none gets its first table

	// withdrawn says that the lock file does not vouch for the marks, so that the next
	// Open adopts the folder. That lasts until a table is saved.
	withdrawn bool
}

func (s *Store) currentMarks() meta.Marks {
	s.marks.Lock()
	defer s.marks.Unlock()
	if s.marks.withdrawn {
		return meta.Marks{}
	}
	return s.marks.file.Marks()
}

func (s *Store) updateMarks(change func(*meta.Marks)) error {
	s.marks.Lock()
	defer s.marks.Unlock()
	if s.marks.withdrawn {
		return nil
	}
	updated := s.marks.file.Marks()
	change(&updated)
	return s.marks.file.Save(updated)
}

func (s *Store) marksWithdrawn() bool {
	s.marks.Lock()
	defer s.marks.Unlock()
	return s.marks.withdrawn
}

// rebuildIsDue reports whether the next Open would write every entry again.
func (s *Store) rebuildIsDue() bool {
	s.marks.Lock()
	defer s.marks.Unlock()
	return s.marks.withdrawn || s.marks.file.Rebuilding()
}

// withdrawMarks durably makes the next Open adopt the folder. It writes the lock file
// even if that says so already, since whoever wrote it may have died before the sync.
func (s *Store) withdrawMarks() error {
	s.marks.Lock()
	defer s.marks.Unlock()
	s.marks.withdrawn = true
	owner, err := s.folder.owner()
	if err != nil || owner == ownerOther {
		return err
	}
	return s.folder.setOwner(ownerWithdrawn)
}

// saveSnapshot saves the marks, and the table unless the saved one still holds. Only
// recovery and expiry save a snapshot that has held entries. Its table cannot vouch for
// the queue files, so it tells the next recovery to rebuild them from the log.
func (s *Store) saveSnapshot(shot *snapshot) error {
	s.marks.Lock()
	defer s.marks.Unlock()
	if err := s.createMarksFile(); err != nil {
		return err
	}
	file := s.marks.file
	old := file.Marks()
	updated := meta.Marks{
		LogFileSize:   s.log.FileSize,
		QueueFileSize: s.queues.fileSizes[SimpleQueue], BatchQueueFileSize: s.queues.fileSizes[BatchQueue],
		LogStart: shot.logStart, IndexSynced: shot.reached, LogSynced: s.log.synced.Load(), SumsFrom: s.log.sumsFrom,
	}
	moved := updated.LogStart != old.LogStart || updated.IndexSynced != old.IndexSynced
	if !moved && !s.marks.withdrawn && !file.Rebuilding() {
		return file.Save(updated)
	}
	if err := file.SaveTable(updated, shot.rows(), shot.whyHeld != nil); err != nil {
		return err
	}
	return s.vouchForMarks()
}

func (shot *snapshot) rows() []meta.Queue {
	rows := make([]meta.Queue, 0, len(shot.queues))
	for i, q := range shot.queues {
		if x := shot.extents[i]; x.EndSlot > 0 {
			rows = append(rows, meta.Queue{Topic: q.topic.name, ID: q.id, Batch: q.topic.queueType == BatchQueue, Extent: x})
		}
	}
	return rows
}

func (s *Store) createMarksFile() error {
	if s.marks.file != nil {
		return nil
	}
	file, err := s.disk.Create(s.folder.path(metaFile))
	if err != nil {
		return asNoRoom(err)
	}
	s.marks.file, err = meta.New(s.disk, file)
	return err
}

// vouchForMarks ends a withdrawal. The file may be new, so its name is synced first.
func (s *Store) vouchForMarks() error {
	if !s.marks.withdrawn {
		return nil
	}
	if err := s.disk.SyncDir(s.folder.dir); err != nil {
		return err
	}
	if err := s.folder.setOwner(ownerRefstore); err != nil {
		return asNoRoom(err) // an empty lock file has no block yet
	}
	s.marks.withdrawn = false
	return nil
}

// asNoRoom marks a lack of space as one that only an expiry without marks can end.
func asNoRoom(err error) error {
	if isFull(err) {
		return fmt.Errorf("%w: %w", meta.ErrNoRoom, err)
	}
	return err
}

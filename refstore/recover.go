package refstore

// Recovery
//
// Open turns whatever a crash left into a store that can be appended to. The log
// is the truth, and a queue is only an index into it, so recovery has two
// questions to answer: where does the log end, and which queue entries must be
// written again?
//
// Neither can be read off the files. A power cut keeps any subset of the pages
// that were not synced, so a valid record can lie behind a torn one, an entry can
// point at a record that was lost, and a bad record looks the same whether a
// crash tore it or the disk spoiled it later. refstore.meta therefore holds two
// marks, each of which moves only after the syncs that it vouches for:
//
//	log start         index-synced          log-synced            log end
//	    |------------------|---------------------|--------------------|- - - - -
//	     records and their  records are durable,  records may be torn;  erased
//	     entries are        entries may not be    the first bad one
//	     durable                                  ends the log
//
// Below log-synced, a bad record is damage, and Open refuses the folder: to cut
// the log there would drop acknowledged messages in silence. Above it, a bad
// record is the torn tail, which nobody was promised. Entries for records above
// index-synced are never believed, however valid they look. They are derived from
// the records again, which is called the replay. The work thus grows with what
// was unsynced, and not with the size of the store.
//
// Recovery first only reads, so a folder that it refuses is unchanged. One of two
// front ends surveys the folder, and both yield the same kind of plan:
//
//	marks that can be believed --> planFromMarks --+
//	                                               +--> plan --> repair
//	a new folder, or RocketMQ's --> planAdoption --+
//
// planFromMarks follows the picture above. planAdoption has no marks, so it checks
// the whole log, and tells a torn tail from damage by what lies behind it.
//
// The repair then carries out the plan, without knowing where it came from. Three
// rules shape it.
//
//  1. What lies past the end is erased, in the log and in the queues. Otherwise a
//     new record could fill the torn one's place exactly, and the next recovery
//     would run on into the stale records behind it.
//  2. What is kept is written again, and then synced. After a kill it may be only
//     in the page cache, and after a failed sync Linux holds such pages as clean,
//     so that a sync alone would skip them.
//  3. The marks move last. Until then a crash leads to the same plan, so the
//     repair can be cut at any point and begun again.
//
// A full disk does not stop the repair, since expiry needs an open store. Nearly all
// that it writes replaces bytes that are there. Entries that find no room are held in
// memory (held.go), and if the store's own files find none, appends wait (admission.go).

import (
	"errors"
	"fmt"
	"io/fs"

	"example.com/commitlab/refstore/internal/meta"
)

// recover reports whether the folder had been closed cleanly.
func (s *Store) recover() (clean bool, err error) {
	p, err := s.planRecovery()
	if err != nil {
		return false, err
	}
	return p.clean, s.carryOut(p)
}

// planRecovery chooses the front end. The marks are believed only while the lock
// file says that refstore was the last to have the folder.
func (s *Store) planRecovery() (*plan, error) {
	v, err := newSurvey(s)
	if err != nil {
		return nil, err
	}
	defer v.scanner.close()

	path := s.folder.path(metaFile)
	file, err := s.disk.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return planAdoption(v)
	} else if err != nil {
		return nil, err
	}
	s.marks.file, err = meta.New(s.disk, file)
	if err != nil {
		return nil, err
	}
	rows, err := s.marks.file.Load()
	switch {
	case err != nil && !errors.Is(err, meta.ErrInvalid):
		return nil, fmt.Errorf("%s: %w", path, err)
	case v.owner != ownerRefstore:
		return planAdoption(v)
	case err != nil:
		return nil, &DamageError{File: path, Cause: fmt.Errorf("%w; remove the file to recover from the log alone", err)}
	}
	return planFromMarks(v, s.marks.file, rows)
}

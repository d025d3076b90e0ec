package refstore

import "example.com/commitlab/refstore/internal/format"

// A fileAge is the newest store time in one log file.
type fileAge struct {
	known        bool
	base, newest int64
}

// olderFilesEnd returns the end of the log files, from the first on and below limit,
// whose records were all stored before a time. The caller holds the maintenance lock.
func (s *Store) olderFilesEnd(storeTime, limit int64) (int64, error) {
	base := s.log.start.Load()
	for s.log.Limit(base) < s.visible() && s.log.Limit(base) <= limit {
		if s.closed.Load() {
			return 0, ErrClosed
		}
		older, err := s.log.allOlder(base, storeTime)
		if err != nil {
			return 0, err
		}
		if !older {
			break
		}
		base = s.log.Limit(base)
	}
	return base, nil
}

// allOlder reports whether every record of a full file was stored before a time.
// Within one run of the store, times never fall, so the first record of the next file
// answers that. An earlier run may have had its clock set back at any record, so its
// files have to be read through.
func (l *commitLog) allOlder(base, storeTime int64) (bool, error) {
	sc := &scanner{log: l.Stream, sumsFrom: l.sumsFrom}
	defer sc.close()
	var next format.Record
	_, blank, invalid, err := sc.next(l.Limit(base), &next, true)
	switch {
	case err != nil:
		return false, err
	case blank || invalid != nil:
		// A damaged record says nothing, and the file's own records decide.
	case next.StoreTime >= storeTime:
		return false, nil
	case base >= l.openedAt:
		return true, nil
	}
	newest, err := l.newestIn(sc, base)
	return newest < storeTime, err
}

// newestIn remembers its last answer, since the file that stops one expiry is the
// first that the next asks about.
func (l *commitLog) newestIn(sc *scanner, base int64) (int64, error) {
	if l.lastAge.known && l.lastAge.base == base {
		return l.lastAge.newest, nil
	}
	age := fileAge{known: true, base: base}
	err := sc.search(base, func(record *format.Record) bool {
		age.newest = max(age.newest, record.StoreTime)
		return true
	})
	if err != nil {
		return 0, err
	}
	l.lastAge = age
	return age.newest, nil
}

package main

import (
	"fmt"
	"log"
	"slices"
)

// flushIfFull reports no error to the append that called it, whose messages are
// safe in the journal whatever becomes of the flush.
func (l *ledger) flushIfFull() {
	if !l.full.Load() {
		return
	}
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	if !l.full.Load() || l.failed() != nil {
		return
	}
	if err := l.flush(); err != nil {
		log.Printf("flush: %v", err)
	}
}

// flush moves the tails to tables. Appends go on in a new journal meanwhile.
func (l *ledger) flush() error {
	number := l.newNumber()
	tails, err := l.rotate(number)
	if err != nil {
		return err
	}
	return l.shelve(tails, number)
}

// rotate starts a new journal, and returns the tails as the old one left them.
func (l *ledger) rotate(number uint64) ([][][]byte, error) {
	l.writer.Lock()
	defer l.writer.Unlock()
	if err := l.failed(); err != nil {
		return nil, err
	}
	if err := l.journal.seal(); err != nil {
		return nil, l.fail(err)
	}
	spare := l.spare
	l.spare = 0
	fresh, err := startJournal(l.dir, number, spare)
	if err != nil {
		return nil, l.fail(fmt.Errorf("starting a journal: %w", err))
	}
	_ = l.journal.file.Close() // The file is synced, so a failure here loses nothing.
	l.journal = fresh
	l.full.Store(false)
	return l.snapshot(), nil
}

func (l *ledger) snapshot() [][][]byte {
	l.view.RLock()
	defer l.view.RUnlock()
	return slices.Clone(l.tails)
}

// shelve writes tails to tables, and retires the journals below journal.
func (l *ledger) shelve(tails [][][]byte, journal uint64) error {
	next := l.current.clone()
	next.Journal = journal
	for q, tail := range tails {
		if len(tail) == 0 {
			continue
		}
		s := &next.Shelves[q]
		t, err := l.writeTable(s.End, tail)
		if err != nil {
			return err
		}
		s.Tables = append(s.Tables, t)
		s.End = t.End
	}
	return l.install(next)
}

// Expire implements the store package's Expirer. It drops only messages that
// have reached a table, and rewrites a table once half of it has expired.
func (l *ledger) Expire(before []int64) error {
	if len(before) != len(l.tails) {
		return fmt.Errorf("expiry needs %d offsets, not %d", len(l.tails), len(before))
	}
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	if err := l.failed(); err != nil {
		return err
	}
	next := l.current.clone()
	changed := false
	for q := range next.Shelves {
		s := &next.Shelves[q]
		low := min(before[q], s.End)
		if low <= s.Low {
			continue
		}
		changed = true
		s.Low = low
		s.Tables = slices.DeleteFunc(s.Tables, func(t table) bool { return t.End <= low })
		if len(s.Tables) == 0 {
			continue
		}
		if oldest := s.Tables[0]; low-oldest.First >= oldest.End-low {
			rest, err := l.rewriteTable(oldest, low, oldest.End)
			if err != nil {
				return err
			}
			s.Tables[0] = rest
		}
	}
	if !changed {
		return nil
	}
	return l.install(next)
}

// Truncate durably cuts a queue's tail, so that end is its next offset. No other
// call may overlap with it.
func (l *ledger) Truncate(queue int, end int64) error {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	low, oldEnd, err := l.Bounds(queue)
	if err != nil {
		return err
	}
	if end < low || end > oldEnd {
		return fmt.Errorf("queue %d can end from %d to %d, not at %d", queue, low, oldEnd, end)
	}
	// The flush makes what remains durable, and leaves no journal from which a
	// recovery could bring back what is cut.
	if err := l.flush(); err != nil {
		return err
	}
	if end == oldEnd {
		return nil
	}
	next := l.current.clone()
	s := &next.Shelves[queue]
	s.End = end
	s.Tables = slices.DeleteFunc(s.Tables, func(t table) bool { return max(t.First, low) >= end })
	if last := len(s.Tables) - 1; last >= 0 && s.Tables[last].End > end {
		newest := s.Tables[last]
		s.Tables[last], err = l.rewriteTable(newest, newest.First, end)
		if err != nil {
			return err
		}
	}
	return l.install(next)
}

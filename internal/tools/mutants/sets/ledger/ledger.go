package main

import (
	"errors"
	"fmt"
	"os"
	"sort"
	"sync"
	"sync/atomic"

	"example.com/commitlab/store"
)

const maxBatchBytes = 1 << 30

// ledger is an open store. Its locks are taken in the order of their fields.
type ledger struct {
	dir          folder
	syncGroups   bool
	journalBytes int64
	firstJournal uint64 // Older journals have an unknown history, and are not recycled.

	failure atomic.Pointer[error]
	full    atomic.Bool // The journal has reached journalBytes.

	// upkeep is held to flush, expire or truncate. Changing current takes view too.
	upkeep   sync.Mutex
	nextFile uint64
	spare    uint64

	// writer is held from choosing a group's offsets until it is in the tails.
	writer  sync.Mutex
	journal *journal

	view    sync.RWMutex
	current checkpoint
	tails   [][][]byte // for each queue, the entries that follow its shelf

	lobby   sync.Mutex
	waiting []*request
}

// request is an append on its way to the journal. Whoever holds writer fills in
// the outcome.
type request struct {
	batch batch
	done  bool
	err   error
}

// fail returns err, and unless that is nil, makes the store refuse all changes.
func (l *ledger) fail(err error) error {
	if err != nil {
		l.failure.CompareAndSwap(nil, &err)
	}
	return err
}

func (l *ledger) failed() error {
	if err := l.failure.Load(); err != nil {
		return fmt.Errorf("the store must be opened again: %w", *err)
	}
	return nil
}

func (l *ledger) checkQueue(queue int) error {
	if queue < 0 || queue >= len(l.tails) {
		return fmt.Errorf("there is no queue %d", queue)
	}
	return nil
}

// end returns a queue's next offset. The caller holds view.
func (l *ledger) end(queue int) int64 {
	return l.current.Shelves[queue].End + int64(len(l.tails[queue]))
}

// Append implements [store.Store].
func (l *ledger) Append(queue int, messages []store.Message) (int64, error) {
	if err := l.checkQueue(queue); err != nil {
		return 0, err
	}
	r := &request{batch: batch{queue: queue}}
	size := 0
	for _, m := range messages {
		entry := m.Encode(nil)
		size += 4 + len(entry)
		if size > maxBatchBytes {
			return 0, fmt.Errorf("a batch may hold at most %d bytes", maxBatchBytes)
		}
		r.batch.entries = append(r.batch.entries, entry)
	}
	l.lobby.Lock()
	l.waiting = append(l.waiting, r)
	l.lobby.Unlock()

	l.writer.Lock()
	if !r.done {
		l.lobby.Lock()
		group := l.waiting
		l.waiting = nil
		l.lobby.Unlock()
		err := l.commit(group)
		for _, member := range group {
			member.done, member.err = true, err
		}
	}
	l.writer.Unlock()
	if r.err != nil {
		return 0, r.err
	}
	l.flushIfFull()
	return r.batch.first, nil
}

// commit gives a group its offsets, journals it, and then shows it to readers.
func (l *ledger) commit(group []*request) error {
	if err := l.failed(); err != nil {
		return err
	}
	taken := map[int]int64{}
	var records []byte
	l.view.RLock()
	for _, r := range group {
		b := &r.batch
		b.first = l.end(b.queue) + taken[b.queue]
		taken[b.queue] += int64(len(b.entries))
		records = l.journal.frameBatch(records, *b)
	}
	l.view.RUnlock()

	if err := l.journal.write(records); err != nil {
		return l.fail(err)
	}
	if l.syncGroups {
		if err := l.journal.sync(); err != nil {
			return l.fail(err)
		}
	}
	l.view.Lock()
	for _, r := range group {
		l.tails[r.batch.queue] = append(l.tails[r.batch.queue], r.batch.entries...)
	}
	l.view.Unlock()
	l.full.Store(l.journal.size >= l.journalBytes)
	return nil
}

// Read implements [store.Store]. It visits the rest of one table, or of the tail.
func (l *ledger) Read(queue int, from int64, visit func(int64, store.Message)) error {
	if err := l.checkQueue(queue); err != nil {
		return err
	}
	entries, err := l.entriesFrom(queue, from)
	if err != nil {
		return err
	}
	for i, entry := range entries {
		m, err := store.DecodeMessage(entry)
		if err != nil {
			return err
		}
		visit(from+int64(i), m)
	}
	return nil
}

func (l *ledger) entriesFrom(queue int, from int64) ([][]byte, error) {
	l.view.RLock()
	s, tail, end := l.current.Shelves[queue], l.tails[queue], l.end(queue)
	if from < s.Low || from > end {
		l.view.RUnlock()
		return nil, fmt.Errorf("queue %d has offsets from %d up to %d, not %d", queue, s.Low, end, from)
	}
	if from >= s.End {
		l.view.RUnlock()
		return tail[from-s.End:], nil
	}
	// The table is opened under the lock, so that no sweep removes it first.
	t := s.Tables[sort.Search(len(s.Tables), func(i int) bool { return s.Tables[i].End > from })]
	f, err := os.Open(l.dir.path(t.Number, tableSuffix))
	l.view.RUnlock()
	if err != nil {
		return nil, err
	}
	entries, err := readTable(f, t)
	if err != nil {
		return nil, err
	}
	return entries[from-t.First:], nil
}

// Bounds implements [store.Store].
func (l *ledger) Bounds(queue int) (low, end int64, err error) {
	if err := l.checkQueue(queue); err != nil {
		return 0, 0, err
	}
	l.view.RLock()
	defer l.view.RUnlock()
	return l.current.Shelves[queue].Low, l.end(queue), nil
}

// Sync implements [store.Store]. All but the newest journal is durable already.
func (l *ledger) Sync() error {
	l.writer.Lock()
	defer l.writer.Unlock()
	if err := l.failed(); err != nil {
		return err
	}
	return l.fail(l.journal.sync())
}

// Close implements [store.Store].
func (l *ledger) Close() error {
	l.upkeep.Lock()
	defer l.upkeep.Unlock()
	return errors.Join(l.Sync(), l.journal.file.Close())
}

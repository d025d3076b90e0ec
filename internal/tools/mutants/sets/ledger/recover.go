package main

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"example.com/commitlab/store"
)

const defaultJournalBytes = 4 << 20

func open(config store.Config) (*ledger, error) {
	l := &ledger{
		dir:          folder(config.Dir),
		syncGroups:   config.Promise == store.Power,
		journalBytes: config.LogFileBytes,
		tails:        make([][][]byte, config.Queues()),
	}
	if l.journalBytes <= 0 {
		l.journalBytes = defaultJournalBytes
	}
	journals, err := l.load()
	if err != nil {
		return nil, err
	}
	if err := l.replay(journals); err != nil {
		return nil, err
	}
	// The old journals may be unsynced, torn, or readable only from the page
	// cache after a failed sync. Moving what they hold to tables and retiring
	// them settles for good both what is kept and what is dropped.
	l.firstJournal = l.newNumber()
	if err := l.shelve(slices.Clone(l.tails), l.firstJournal); err != nil {
		return nil, err
	}
	l.journal, err = startJournal(l.dir, l.firstJournal, 0)
	if err != nil {
		return nil, err
	}
	return l, nil
}

// load reads the checkpoint, and returns the journals to replay, oldest first.
func (l *ledger) load() ([]uint64, error) {
	files, err := l.dir.list()
	if err != nil {
		return nil, err
	}
	// A new store saves a checkpoint before it makes any journal or table.
	used := slices.ContainsFunc(files, func(f numberedFile) bool { return f.suffix != draftSuffix })
	l.current, err = readCheckpoint(l.dir)
	if errors.Is(err, fs.ErrNotExist) && !used {
		l.current = checkpoint{NextFile: 1, Shelves: make([]shelf, len(l.tails))}
	} else if err != nil {
		return nil, err
	}
	if len(l.current.Shelves) != len(l.tails) {
		return nil, fmt.Errorf("%s has %d queues, not %d", l.dir, len(l.current.Shelves), len(l.tails))
	}
	l.nextFile = l.current.NextFile
	var journals []uint64
	for _, f := range files {
		l.nextFile = max(l.nextFile, f.number+1)
		if f.suffix == journalSuffix && f.number >= l.current.Journal {
			journals = append(journals, f.number)
		}
	}
	slices.Sort(journals)
	return journals, nil
}

// replay rebuilds the tails.
func (l *ledger) replay(journals []uint64) error {
	for i, number := range journals {
		path := l.dir.path(number, journalSuffix)
		batches, sealed, err := readJournal(l.dir, number)
		if err != nil {
			return err
		}
		if !sealed && i < len(journals)-1 {
			return fmt.Errorf("%s: damaged after %d batches", path, len(batches))
		}
		for _, b := range batches {
			if err := l.checkQueue(b.queue); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			if b.first != l.end(b.queue) {
				return fmt.Errorf("%s: queue %d goes on at %d, not %d", path, b.queue, b.first, l.end(b.queue))
			}
			l.tails[b.queue] = append(l.tails[b.queue], b.entries...)
		}
	}
	return nil
}

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

const checkpointName = "CHECKPOINT"

// table describes an immutable file of one queue's messages, from First up to End.
type table struct {
	Number     uint64
	First, End int64
}

// shelf is the part of a queue that is in tables: the offsets from Low up to
// End. The first table may start below Low.
type shelf struct {
	Low, End int64
	Tables   []table
}

// checkpoint says which files make up the store.
type checkpoint struct {
	Journal  uint64 // The tables hold all that is wanted of the journals below this.
	NextFile uint64
	Shelves  []shelf
}

func (c checkpoint) clone() checkpoint {
	c.Shelves = slices.Clone(c.Shelves)
	for q := range c.Shelves {
		c.Shelves[q].Tables = slices.Clone(c.Shelves[q].Tables)
	}
	return c
}

func readCheckpoint(dir folder) (checkpoint, error) {
	path := filepath.Join(string(dir), checkpointName)
	data, err := os.ReadFile(path)
	if err != nil {
		return checkpoint{}, err
	}
	content, err := verify(path, data)
	if err != nil {
		return checkpoint{}, err
	}
	var c checkpoint
	if err := json.Unmarshal(content, &c); err != nil {
		return checkpoint{}, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func (l *ledger) newNumber() uint64 {
	l.nextFile++
	return l.nextFile - 1
}

func (l *ledger) writeTable(first int64, entries [][]byte) (table, error) {
	t := table{Number: l.newNumber(), First: first, End: first + int64(len(entries))}
	return t, writeFile(l.dir.path(t.Number, tableSuffix), appendEntries(nil, entries))
}

// readTable returns the entries of t from its open file, and closes the file.
func readTable(f *os.File, t table) ([][]byte, error) {
	defer f.Close()
	data, err := io.ReadAll(f)
	if err != nil {
		return nil, err
	}
	content, err := verify(f.Name(), data)
	if err != nil {
		return nil, err
	}
	entries, err := splitEntries(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name(), err)
	}
	if int64(len(entries)) != t.End-t.First {
		return nil, fmt.Errorf("%s: holds %d messages, not %d", f.Name(), len(entries), t.End-t.First)
	}
	return entries, nil
}

// rewriteTable copies the offsets from first up to end into a new table.
func (l *ledger) rewriteTable(t table, first, end int64) (table, error) {
	f, err := os.Open(l.dir.path(t.Number, tableSuffix))
	if err != nil {
		return table{}, err
	}
	entries, err := readTable(f, t)
	if err != nil {
		return table{}, err
	}
	return l.writeTable(first, entries[first-t.First:end-t.First])
}

// save makes next the checkpoint on disk.
func (l *ledger) save(next checkpoint) error {
	draft := l.dir.path(l.newNumber(), draftSuffix)
	next.NextFile = l.nextFile
	content, err := json.Marshal(next)
	if err != nil {
		return err
	}
	if err := writeFile(draft, content); err != nil {
		return err
	}
	// The new tables' names must be durable before a checkpoint refers to them.
	if err := l.dir.sync(); err != nil {
		return l.fail(err)
	}
	// After a failure from here on, a restart may find either checkpoint.
	if err := os.Rename(draft, filepath.Join(string(l.dir), checkpointName)); err != nil {
		return l.fail(err)
	}
	return l.fail(l.dir.sync())
}

// install saves next and shows it to readers. The tails lose what has moved to
// its tables.
func (l *ledger) install(next checkpoint) error {
	if err := l.save(next); err != nil {
		return err
	}
	l.view.Lock()
	for q, s := range next.Shelves {
		if moved := s.End - l.current.Shelves[q].End; moved > 0 {
			l.tails[q] = slices.Clone(l.tails[q][moved:])
		}
	}
	l.current = next
	l.view.Unlock()
	l.sweep()
	return nil
}

// sweep removes the files that the checkpoint does not need. It ignores
// failures, because the next sweep meets the same files again.
func (l *ledger) sweep() {
	files, err := l.dir.list()
	if err != nil {
		return
	}
	live := map[uint64]bool{}
	for _, s := range l.current.Shelves {
		for _, t := range s.Tables {
			live[t.Number] = true
		}
	}
	for _, f := range files {
		isJournal := f.suffix == journalSuffix
		switch {
		case live[f.number], f.number == l.spare:
		case isJournal && f.number >= l.current.Journal:
		case isJournal && l.spare == 0 && f.number >= l.firstJournal:
			l.spare = f.number
		default:
			_ = os.Remove(l.dir.path(f.number, f.suffix))
		}
	}
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/commitlab/store"
)

const (
	superName   = "superblock"
	journalName = "journal"

	defaultFileBytes    = 1 << 20
	defaultIndexEntries = 1 << 16
	minJournalBytes     = 16 << 10
	maxJournalBytes     = 4 << 20
)

func open(config store.Config) (store.Store, error) {
	e := &engine{
		syncAppends: config.Promise == store.Power,
		fileBytes:   min(cmp.Or(config.LogFileBytes, defaultFileBytes), 1<<30),
		files:       fileSet{dir: config.Dir, handles: map[string]*os.File{}, dirty: map[string]*os.File{}},
	}
	_, err := os.Stat(filepath.Join(config.Dir, superName))
	if errors.Is(err, fs.ErrNotExist) {
		err = format(config, e.fileBytes)
	}
	if err != nil {
		return nil, err
	}
	// The superblock's name may be new, from this open or from one that died.
	if err := syncDir(config.Dir); err != nil {
		return nil, err
	}
	if err := e.restore(config.Queues()); err != nil {
		return nil, errors.Join(err, e.Abandon())
	}
	return e, nil
}

// format lays out a new store, which exists once the superblock has its name.
// The journal is filled with zeros, so that syncing it never allocates a block.
func format(config store.Config, fileBytes int64) error {
	ring := make([]byte, roundUp(min(max(fileBytes, minJournalBytes), maxJournalBytes), pageBytes))
	if err := createSynced(filepath.Join(config.Dir, journalName), ring); err != nil {
		return err
	}
	super := superblock{
		indexEntries: int64(cmp.Or(config.QueueFileEntries, defaultIndexEntries)),
		queues:       make([]bounds, config.Queues()),
	}
	path := filepath.Join(config.Dir, superName)
	if err := createSynced(path+".tmp", append(super.encode(), make([]byte, super.slotBytes())...)); err != nil {
		return err
	}
	if err := syncDir(config.Dir); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

// restore goes back to the last checkpoint and replays the journal into new
// entry files. So it relies on no page that a failed sync may have left clean.
func (e *engine) restore(queues int) (err error) {
	if e.superFile, err = e.files.get(superName, 0); err != nil {
		return err
	}
	super, err := loadSuperblock(e.superFile, queues)
	if err != nil {
		return err
	}
	// This slot may be only in memory, and the other is about to be overwritten.
	if err := super.save(e.superFile); err != nil {
		return err
	}
	e.serial, e.lastFile, e.indexEntries, e.queues = super.serial, super.lastFile, super.indexEntries, super.queues
	ring, err := e.files.get(journalName, 0)
	if err != nil {
		return err
	}
	info, err := ring.Stat()
	if err != nil {
		return err
	}
	if info.Size() < minJournalBytes {
		return errors.New("the journal has been cut short")
	}
	e.journal = journal{file: ring, size: info.Size(), tail: super.lsn, head: super.lsn, epoch: uint32(super.epoch)}
	if err := e.removeUnreached(); err != nil {
		return err
	}
	if err := e.replay(); err != nil {
		return err
	}
	e.journal.epoch++
	e.committed = e.journal.head
	return e.checkpoint()
}

func (e *engine) replay() error {
	for {
		b, found, err := e.journal.next()
		if err != nil || !found {
			return err
		}
		if b.queue >= len(e.queues) || b.first != e.queues[b.queue].end {
			return fmt.Errorf("the journal skips to offset %d of queue %d", b.first, b.queue)
		}
		if err := e.apply(b); err != nil {
			return err
		}
	}
}

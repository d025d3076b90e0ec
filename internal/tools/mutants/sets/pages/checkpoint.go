package main

import (
	"maps"
	"os"
	"slices"
)

// checkpoint makes the present state durable without the journal. Appends go on meanwhile.
func (e *engine) checkpoint() error {
	e.checkpointing.Lock()
	defer e.checkpointing.Unlock()
	super, dirty, err := e.snapshot()
	if err != nil {
		return err
	}
	if err := e.flush(dirty); err != nil {
		return e.fail(err)
	}
	if err := super.save(e.superFile); err != nil {
		return e.fail(err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.serial, e.journal.tail = super.serial, super.lsn
	return nil
}

// snapshot returns the next superblock, and the files to sync before it is saved.
func (e *engine) snapshot() (*superblock, map[string]*os.File, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	dirty := e.files.dirty
	e.files.dirty = map[string]*os.File{}
	return &superblock{
		serial: e.serial + 1, epoch: int64(e.journal.epoch), lsn: e.journal.head,
		lastFile: e.lastFile, indexEntries: e.indexEntries, queues: slices.Clone(e.queues),
	}, dirty, e.failure
}

func (e *engine) flush(dirty map[string]*os.File) error {
	if len(dirty) == 0 {
		return nil
	}
	// A fixed order lets a run be repeated.
	for _, name := range slices.Sorted(maps.Keys(dirty)) {
		if err := datasync(dirty[name]); err != nil {
			return err
		}
	}
	return syncDir(e.files.dir)
}

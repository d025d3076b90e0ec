// Package refstore is a message store in Apache RocketMQ's on-disk format: one
// memory-mapped CommitLog that holds every record, and for each queue an index
// of fixed-size entries that is derived from it.
//
// [Open] recovers a folder, also one that RocketMQ wrote, and returns a store
// that is ready. Every method of [Store] may be called from any goroutine.
package refstore

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/disk"
	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/meta"
)

// A Position is a byte's place in the whole CommitLog: RocketMQ's physical offset.
type Position int64

// A Store is an open folder.
type Store struct {
	// Locks are taken in this order: maintenance, dispatcher, writer, and then any
	// of those inside marks, log and queues.

	options Options
	host    format.Host
	disk    *disk.Disk
	folder  *folder
	log     *commitLog
	queues  *table

	writer     writer
	dispatcher dispatcher
	background background
	stepped    bool // a test runs the background work, and no goroutine may start

	// maintenance lets one checkpoint, expiry or shutdown run at a time.
	maintenance sync.Mutex

	marks struct {
		sync.Mutex
		file *meta.File
	}

	closed atomic.Bool
}

// Open opens the store in dir, which it creates if need be. It repairs what a
// crash left, and the messages it then holds are durable. If it finds damage, it
// returns a [DamageError] and changes nothing.
func Open(dir string, options Options) (*Store, error) {
	s, err := open(dir, options)
	if err != nil {
		return nil, fmt.Errorf("open store %s: %w", dir, err)
	}
	return s, nil
}

func open(dir string, options Options) (*Store, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	if dir == "" {
		return nil, fmt.Errorf("%w: no folder is named", ErrInvalid)
	}
	hooks := iohook.For(dir)
	// Files are opened for as long as the store lives, whatever the working directory becomes.
	dir, err = filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{options: options, host: format.HostOf(options.StoreHost), disk: disk.New(hooks)}
	s.stepped = hooks != nil && hooks.Step != nil
	s.folder, err = lockFolder(s.disk, dir)
	if err != nil {
		return nil, err
	}
	s.log = newCommitLog(s.disk, s.folder.path(logDir), options)
	s.queues = newTable(s.disk, dir, options)
	clean, err := s.recover()
	if err != nil {
		s.release()
		return nil, err
	}
	if s.stepped {
		hooks.Step(iohook.Steps{Dispatch: s.dispatch, Flush: s.flush, Checkpoint: s.Checkpoint, Prepare: s.log.prepareAhead})
		return s, nil
	}
	s.startBackground()
	if !clean {
		s.background.checkpoint.kick()
	}
	return s, nil
}

// Close syncs everything and releases the folder, so that the next Open, or
// RocketMQ, has nothing to recover. It releases the folder even when it fails.
// Appends that overlap with it either complete or return [ErrClosed].
func (s *Store) Close() error {
	if !s.stopWrites() {
		return ErrClosed
	}
	s.maintenance.Lock()
	defer s.maintenance.Unlock()
	defer s.release()
	if err := s.closeCleanly(); err != nil {
		return fmt.Errorf("close store %s: %w", s.folder.dir, err)
	}
	return nil
}

// Abandon releases the folder without syncing anything, and leaves it as the
// death of the process would.
func (s *Store) Abandon() {
	if s.closed.Load() {
		return
	}
	_ = s.disk.Stop(ErrClosed) // cuts background work short
	if s.stopWrites() {
		s.maintenance.Lock()
		defer s.maintenance.Unlock()
		s.release()
	}
}

// stopWrites ends appends and background work, and reports whether it was first to.
func (s *Store) stopWrites() bool {
	s.writer.Lock()
	already := s.closed.Swap(true)
	s.writer.Unlock()
	if !already {
		s.background.stop()
	}
	return !already
}

// closeCleanly syncs everything, and then records that there is nothing to recover.
func (s *Store) closeCleanly() error {
	if err := s.flush(); err != nil {
		return err
	}
	s.disk.Reach(iohook.CloseFlushed)
	// The prepared files go first, since the last entries may need their space.
	if err := errors.Join(s.log.removePrepared(), s.dispatch()); err != nil {
		return err
	}
	if err := s.checkpoint(s.snapshot()); err != nil {
		return err
	}
	if err := s.updateMarks(func(m *meta.Marks) { m.Clean = true }); err != nil {
		return err
	}
	s.disk.Reach(iohook.CloseCheckpointed)
	return s.folder.removeAbort()
}

// release frees everything. Taking each lock waits out the calls in progress,
// so that nothing writes to the folder once another store can have it.
func (s *Store) release() {
	_ = s.disk.Stop(ErrClosed)
	s.dispatcher.Lock()
	s.queues.cache.Close()
	s.dispatcher.Unlock()
	s.log.close()
	s.marks.Lock()
	if s.marks.file != nil {
		s.marks.file.Close()
	}
	s.marks.Unlock()
	s.folder.unlock()
}

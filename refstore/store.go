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
	"io/fs"
	"os"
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
	// Locks are taken in this order: admission or maintenance, those inside consumers,
	// dispatcher, writer, and then any of those inside marks, log and queues.

	options Options
	host    format.Host
	disk    *disk.Disk
	folder  *folder
	log     *commitLog
	queues  *table

	closed atomic.Bool
	paused atomic.Bool // appends are refused until the store's own files have room

	writer     writer
	dispatcher dispatcher
	background background
	stepped    bool // a test runs the background work, and no goroutine may start

	// maintenance lets one checkpoint, expiry or shutdown run at a time.
	maintenance sync.Mutex

	admission admission
	marks     marks
	consumers consumerFile
}

// Open opens the store in dir, which it creates if need be. It repairs what a
// crash left, and the messages it then holds are durable. If it finds damage, it
// returns a [DamageError] and changes nothing. It changes nothing either in a folder
// that it refuses with [ErrUnsupported]. It works on a full disk.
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
	if err := refuseBeforeLocking(dir, options, hooks); err != nil {
		return nil, err
	}
	locked, err := lockFolder(disk.New(hooks), dir)
	if err != nil {
		return nil, err
	}
	s := newStore(locked, options, hooks)
	clean, err := s.recover()
	if err != nil {
		s.release()
		return nil, err
	}
	if s.stepped {
		hooks.Step(iohook.Steps{Dispatch: s.catchUp, Flush: s.flush, Checkpoint: s.Checkpoint, Prepare: s.log.prepareAhead})
		return s, nil
	}
	s.startBackground()
	if !clean {
		s.background.checkpoint.kick()
	}
	if s.dispatcher.holding.Load() {
		s.background.dispatch.kick()
	}
	return s, nil
}

func newStore(f *folder, options Options, hooks *iohook.Hooks) *Store {
	s := &Store{options: options, host: format.HostOf(options.StoreHost), disk: f.disk, folder: f}
	s.stepped = hooks != nil && hooks.Step != nil
	s.log = newCommitLog(s.disk, f.path(logDir), options)
	s.queues = newTable(s.disk, f.dir, options)
	s.consumers.disk, s.consumers.root = s.disk, f.dir
	s.consumers.flushLog = s.flush
	return s
}

// refuseBeforeLocking plans the recovery of a folder that has files but no lock file,
// only to see whether it is refused. Taking the lock would make that file, and a
// folder that is refused must be left as it was.
func refuseBeforeLocking(dir string, options Options, hooks *iohook.Hooks) error {
	if _, err := os.Lstat(filepath.Join(dir, lockFile)); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if entries, _ := os.ReadDir(dir); len(entries) == 0 {
		return nil // taking the lock reports a folder that cannot be used
	}
	s := newStore(&folder{disk: disk.New(hooks), dir: dir}, options, hooks)
	defer s.release()
	_, err := s.planRecovery()
	return err
}

// Close syncs everything and releases the folder, so that the next Open, or
// RocketMQ, has nothing to recover. It releases the folder even when it fails.
// Appends that overlap with it either complete or return [ErrClosed].
func (s *Store) Close() error {
	if !s.stopWrites() {
		return ErrClosed
	}
	s.background.stop()
	s.maintenance.Lock()
	defer s.maintenance.Unlock()
	defer s.release()
	if err := s.closeCleanly(); err != nil {
		if isFull(err) {
			// The folder needs recovery, which should at least know that the log is whole.
			err = errors.Join(err, s.flushAndMark())
		}
		return fmt.Errorf("close store %s: %w", s.folder.dir, err)
	}
	return nil
}

// Abandon releases the folder without syncing anything, and leaves it as the
// death of the process would.
func (s *Store) Abandon() {
	if !s.stopWrites() {
		return
	}
	_ = s.disk.Stop(ErrClosed) // cuts background work short
	s.background.stop()
	s.maintenance.Lock()
	defer s.maintenance.Unlock()
	s.release()
}

// maintain runs a checkpoint, an expiry or the like, alone and only on an open store.
func (s *Store) maintain(work func() error) error {
	s.maintenance.Lock()
	defer s.maintenance.Unlock()
	if s.closed.Load() {
		return ErrClosed
	}
	return work()
}

// stopWrites refuses all later calls, and waits for the append that is being written.
// It reports whether it was the first to do so.
func (s *Store) stopWrites() bool {
	s.writer.Lock()
	defer s.writer.Unlock()
	return !s.closed.Swap(true)
}

// closeCleanly syncs everything, and then records that there is nothing to recover.
func (s *Store) closeCleanly() error {
	if err := s.flush(); err != nil {
		return err
	}
	s.disk.Reach(iohook.CloseFlushed)
	// The prepared files go first, since the last entries may need their space.
	if err := errors.Join(s.log.removePrepared(), s.consumers.saveIfBehind(), s.catchUp()); err != nil {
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
	s.consumers.close()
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

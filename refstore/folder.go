package refstore

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/disk"
)

// The names in a store's root, beside the queue trees.
const (
	logDir         = "commitlog"
	metaFile       = "refstore.meta"
	lockFile       = "lock"
	abortFile      = "abort"
	checkpointFile = "checkpoint"
)

// ownerTag is kept in the lock file. RocketMQ overwrites it whenever it starts,
// and refstore.meta is believed only while it is there.
const ownerTag = "refs"

// A folder is the locked root of a store, with the files by which refstore and
// RocketMQ hand it to each other.
type folder struct {
	disk *disk.Disk
	dir  string
	lock *disk.File
}

func lockFolder(d *disk.Disk, dir string) (*folder, error) {
	if err := makeDurableDir(d, dir); err != nil {
		return nil, err
	}
	lock, err := d.Create(filepath.Join(dir, lockFile))
	if err != nil {
		return nil, err
	}
	if err := lock.Lock(); err != nil {
		lock.Close()
		return nil, err
	}
	return &folder{disk: d, dir: dir, lock: lock}, nil
}

func (f *folder) unlock() { f.lock.Unlock() }

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) owned() (bool, error) {
	tag := make([]byte, len(ownerTag))
	if err := f.lock.ReadAt(tag, 0); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return false, err
	}
	return string(tag) == ownerTag, nil
}

func (f *folder) setOwned(own bool) error {
	tag := make([]byte, len(ownerTag))
	if own {
		copy(tag, ownerTag)
	}
	if err := f.lock.WriteAt(tag, 0); err != nil {
		return err
	}
	return f.lock.Sync()
}

func (f *folder) aborted() (bool, error) {
	_, err := os.Lstat(f.path(abortFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// createAbort tells RocketMQ, durably, that the folder needs recovery. It also
// makes every other name in the root durable.
func (f *folder) createAbort() error {
	abort, err := f.disk.Create(f.path(abortFile))
	if err != nil {
		return err
	}
	abort.Close()
	return f.disk.SyncDir(f.dir)
}

func (f *folder) removeAbort() error {
	if err := f.disk.Remove(f.path(abortFile)); err != nil {
		return err
	}
	f.disk.Reach(iohook.CloseAbortRemoved)
	return f.disk.SyncDir(f.dir)
}

// zeroCheckpoint makes RocketMQ, after a crash, rebuild from the whole log.
func (f *folder) zeroCheckpoint() error {
	checkpoint, err := f.disk.Open(f.path(checkpointFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer checkpoint.Close()
	if err := checkpoint.Zero(0, disk.PageSize); err != nil {
		return err
	}
	return checkpoint.Sync()
}

// makeDurableDir makes a folder and its missing parents, and syncs the new
// names. The name of a folder that already exists is its maker's to sync.
func makeDurableDir(d *disk.Disk, dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := makeDurableDir(d, parent); err != nil {
		return err
	}
	if err := d.MkdirAll(dir); err != nil {
		return err
	}
	return d.SyncDir(parent)
}

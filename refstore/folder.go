package refstore

import (
	"encoding/binary"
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

// An owner is who had the folder last, by the four bytes in the lock file. RocketMQ
// writes "lock" there whenever it starts, which is how refstore learns that its own
// marks are out of date.
type owner int

const (
	ownerOther     owner = iota // RocketMQ, or nobody yet
	ownerRefstore               // refstore.meta can be believed
	ownerWithdrawn              // refstore, which has withdrawn its marks
)

const ownerTagSize = 4

var ownerTags = [...]string{ownerRefstore: "refs", ownerWithdrawn: "\x00\x00\x00\x00"}

// A folder is the locked root of a store, with the files by which refstore and
// RocketMQ hand it to each other.
type folder struct {
	disk *disk.Disk
	dir  string
	lock *disk.File // nil while Open only looks at a folder that has no lock file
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

func (f *folder) unlock() {
	if f.lock != nil {
		f.lock.Unlock()
	}
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) owner() (owner, error) {
	tag, err := f.readOwnerTag()
	switch {
	case err != nil:
		return ownerOther, err
	case tag == ownerTags[ownerRefstore]:
		return ownerRefstore, nil
	case tag == ownerTags[ownerWithdrawn]:
		return ownerWithdrawn, nil
	}
	return ownerOther, nil
}

func (f *folder) readOwnerTag() (string, error) {
	if f.lock == nil {
		return "", nil
	}
	tag := make([]byte, ownerTagSize)
	err := f.lock.ReadAt(tag, 0)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return "", nil
	}
	return string(tag), err
}

func (f *folder) setOwner(o owner) error {
	if err := f.lock.WriteAt([]byte(ownerTags[o]), 0); err != nil {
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

// brokerTimes are two store times from RocketMQ's checkpoint file, or zeros. They
// may lag, so each proves only that a record at least so new was there.
type brokerTimes struct {
	flushed    int64 // of a record that was synced
	dispatched int64 // of a record that had its entry, synced or not
}

func (f *folder) readCheckpoint() (brokerTimes, error) {
	const size = 16
	head, err := disk.ReadHead(f.path(checkpointFile), size)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return brokerTimes{}, err
	}
	if len(head) < size {
		return brokerTimes{}, nil
	}
	return brokerTimes{flushed: int64(binary.BigEndian.Uint64(head)), dispatched: int64(binary.BigEndian.Uint64(head[8:]))}, nil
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
	// A hole reads as zeros already, and a full disk could not fill it.
	if err := checkpoint.EachData(0, checkpoint.Zero); err != nil {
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

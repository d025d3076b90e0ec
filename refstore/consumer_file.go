package refstore

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"

	"example.com/commitlab/refstore/internal/disk"
	"example.com/commitlab/refstore/internal/offsetfile"
)

const (
	configDir    = "config"
	offsetsFile  = "consumerOffset.json"
	backupSuffix = ".bak"
	newSuffix    = ".tmp"
)

// A consumerFile keeps the consumers' offsets, in the file where a broker keeps them.
// It reads the file at the first use, so that a store which has no consumers pays
// nothing for it, and a damaged one does not keep the messages from being read.
type consumerFile struct {
	disk     *disk.Disk
	root     string
	flushLog func() error

	// The locks are taken in the order in which they stand here.

	// rewinds is shared by those who change an offset, and held alone by an expiry that relies on them.
	rewinds sync.RWMutex

	saved struct {
		sync.Mutex
		version int64
		named   bool // the name of the config folder is durable
	}

	current struct {
		sync.Mutex
		file    *offsetfile.File // nil until the first use
		version int64            // counts the changes
		closed  bool
	}
}

func (c *consumerFile) path() string { return filepath.Join(c.root, configDir, offsetsFile) }

// view calls read with the offsets, which it must not keep.
func (c *consumerFile) view(read func(offsetfile.Table) error) error {
	c.current.Lock()
	defer c.current.Unlock()
	if c.current.closed {
		return ErrClosed
	}
	if c.current.file == nil {
		file, err := c.load()
		if err != nil {
			return err
		}
		c.current.file = file
	}
	return read(c.current.file.Offsets)
}

// load does as a broker does. A broker that dies while it writes the file leaves it
// missing, empty or torn, with the previous version as the backup.
func (c *consumerFile) load() (*offsetfile.File, error) {
	var damage error
	for _, path := range []string{c.path(), c.path() + backupSuffix} {
		text, err := disk.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if len(text) == 0 {
			continue
		}
		file, err := offsetfile.Decode(text)
		if err == nil {
			return file, nil
		}
		damage = cmp.Or[error](damage, &DamageError{File: path, Cause: err})
	}
	if damage != nil {
		return nil, damage
	}
	return offsetfile.New(), nil
}

// change edits the offsets, and returns once that is durable.
func (c *consumerFile) change(edit func(offsetfile.Table)) error {
	var version int64
	c.rewinds.RLock()
	err := c.view(func(table offsetfile.Table) error {
		edit(table)
		c.current.version++
		version = c.current.version
		return nil
	})
	c.rewinds.RUnlock()
	if err != nil {
		return err
	}
	return c.save(version)
}

// saveIfBehind saves the changes that could not be saved when they were made.
func (c *consumerFile) saveIfBehind() error {
	c.current.Lock()
	version := c.current.version
	c.current.Unlock()
	return c.save(version)
}

// save returns once a version is durable. Each save writes the newest, so those who
// waited for the lock meanwhile mostly find their work done.
func (c *consumerFile) save(wanted int64) error {
	c.saved.Lock()
	defer c.saved.Unlock()
	if c.saved.version >= wanted {
		return nil
	}
	c.current.Lock()
	version := c.current.version
	text, err := c.current.file.Encode()
	c.current.Unlock()
	if err != nil {
		return err
	}
	// The log comes first. If a power cut took messages from below a saved offset, new
	// ones would get their offsets, and the group would skip those.
	if err := c.flushLog(); err != nil {
		return err
	}
	if err := c.makeFolder(); err != nil {
		return err
	}
	if err := c.disk.Replace(c.path(), c.path()+newSuffix, text); err != nil {
		return err
	}
	c.saved.version = version
	return nil
}

// makeFolder syncs the folder's name even if it exists, since whoever made it may have died first.
func (c *consumerFile) makeFolder() error {
	if c.saved.named {
		return nil
	}
	if err := c.disk.MkdirAll(filepath.Join(c.root, configDir)); err != nil {
		return err
	}
	if err := c.disk.SyncDir(c.root); err != nil {
		return err
	}
	c.saved.named = true
	return nil
}

// close refuses further use, and waits for a save that is in progress.
func (c *consumerFile) close() {
	c.saved.Lock()
	defer c.saved.Unlock()
	c.current.Lock()
	defer c.current.Unlock()
	c.current.closed = true
}

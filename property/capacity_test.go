package property_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"example.com/commitlab/internal/iohook/capacity"
	"example.com/commitlab/property"
	library "example.com/commitlab/refstore"
)

// This file holds the rules for a disk of limited size. A full disk may refuse what
// needs new space. It is no excuse for a failure to open, to read or to expire.

// What a suite with such a disk has to meet before it counts as run.
const (
	refusedFull = "an append refused by a full disk"
	openedFull  = "an open with no room for entries"
	expiredFull = "an expiry on a full disk"
)

func newSpace(s setup) *capacity.Disk {
	if s.DiskBytes == 0 {
		return nil
	}
	return capacity.New(s.DiskBytes)
}

// mayLackRoom reports whether err is a lack of space that the operation is allowed to report.
func (m *machine) mayLackRoom(op op, err error) bool {
	if m.space == nil || !errors.Is(err, library.ErrDiskFull) {
		return false
	}
	switch op {
	case opAppend, opPrepare, opDispatch, opCheckpoint, opClose:
		return true
	case opOpen: // only while the store is still being made
		return !slices.ContainsFunc(m.history, func(e property.Event) bool { return e.Kind == property.Recovered })
	default:
		return false
	}
}

// appendMany sends single messages, until one is refused.
func (m *machine) appendMany(c command) {
	for n := range c.Count {
		one := command{Op: opAppend, Queue: c.Queue, Count: 1, Size: c.Size}
		if c.Op == opSpread {
			one.Queue = (c.Queue + n) % m.setup.queues()
		}
		if !m.append(one) {
			m.fired[refusedFull]++
			return
		}
	}
}

// checkSpaceWasFreed is for an expiry of everything, which may leave only the file of
// the last record, and one that is prepared.
func (m *machine) checkSpaceWasFreed(wasFull bool) {
	if m.space == nil {
		return
	}
	if wasFull {
		m.fired[expiredFull]++
	}
	if files := must(os.ReadDir(filepath.Join(m.dir, "commitlog"))); len(files) > 2 {
		m.fail("error/expire/kept", "%d log files are left after everything expired", len(files))
	}
}

package disk

import (
	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/internal/iohook/feed"
)

func (r feeder) Announce() func() { return func() {} }

func (r feeder) ChangeNames(do func() error, paths ...string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return do()
	}
	r.snapshotAllData()
	err := do()
	r.snapshotNames(false, paths...)
	return err
}

func (r feeder) ChangeFile(id feed.FileID, change feed.Change, do func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.byID[id]
	if r.err != nil || n == nil || n.data == nil || change.Kind == feed.Chmod {
		return do()
	}
	r.snapshotAllData()
	err := do()
	op := iohook.Allocate
	if change.Kind == feed.Truncate {
		op = iohook.Truncate
	}
	r.snapshotLength(n, op, err == nil)
	return err
}

func (r feeder) BeginWrite(id feed.FileID, offset, length int64) func() {
	r.Wrote(id, offset, length)
	return func() {}
}

func (r feeder) MapWritable(id feed.FileID) func() {
	r.Mapped(id)
	return func() {}
}

func (r feeder) FailSyncAll() (failed []feed.FileID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.snapshotAllData()
	for _, n := range r.nodes {
		if n.data != nil && len(n.data.dirty) > 0 {
			n.data = new(n.data.syncFailed(pagesOf(0, 0), r.tick()))
			failed = append(failed, n.fileID)
		}
	}
	return failed
}

func (r feeder) Adopt(string) {}

func (r feeder) NeedsSpace(feed.FileID, int64, int64) bool { return true }

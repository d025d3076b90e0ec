package refstore

import (
	"os"
	"sync"
	"sync/atomic"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/disk"
)

// pagedStep is the preparer's step when it works in ordinary pages.
const pagedStep = 1 << 20

// A preparer keeps the log ready ahead of the writer: files created, blocks
// allocated, and then pages faulted in or, under SyncFlush, blocks written once.
type preparer struct {
	sync.Mutex // held for one step

	ready    atomic.Int64 // the log may be written below
	refillAt atomic.Int64 // past it, the writer asks for more

	step int64 // how much at once, and so the most that a writer who has caught up waits for
	most int64 // how far ahead at most
}

// prepareAhead is the background round. Its lead grows with what has been
// written, so that a quiet store reserves little.
func (l *commitLog) prepareAhead() error {
	p, end := &l.preparer, l.end.Load()
	lead := min(max(end-l.openedAt, p.step), p.most, l.FileSize)
	// The writer asks again early, so that each round is small and does not keep a core from it for long.
	p.refillAt.Store(end + min(lead/4, p.step))
	return l.prepareTo(end + lead)
}

func (l *commitLog) prepareTo(pos int64) error {
	for l.preparer.ready.Load() < pos {
		if err := l.prepareNext(pos); err != nil {
			return err
		}
	}
	return nil
}

func (l *commitLog) prepareNext(wanted int64) error {
	p := &l.preparer
	p.Lock()
	defer p.Unlock()
	from := p.ready.Load()
	if from >= wanted {
		return nil
	}
	base := l.Base(from)
	to := base + min(disk.RoundUp(from-base+1, p.step), l.FileSize)
	if err := l.Allocate(from, to, iohook.RollFileCreated); err != nil {
		return err
	}
	l.disk.Reach(iohook.PrepareAllocated)
	if err := l.warm(from, to); err != nil {
		return err
	}
	p.ready.Store(to)
	return nil
}

func (l *commitLog) warm(from, to int64) error {
	if l.staged {
		return l.prewrite(from, to)
	}
	f, err := l.Pin(from)
	if err != nil {
		return err
	}
	defer f.Release()
	return f.Populate(from-f.Base, to-f.Base)
}

// prewrite writes and syncs zeros, so that a later sync needs no journal commit.
// It keeps clear of the page that holds the log's end, and syncs through a mapping
// of its own: the kernel reports a lost page once to each open file, so the
// group's sync cannot miss an error that this one was told of.
func (l *commitLog) prewrite(from, to int64) error {
	if err := l.syncName(from); err != nil {
		return err
	}
	base := l.Base(from)
	first := disk.RoundUp(from-base, int64(os.Getpagesize()))
	end := to - base
	if first >= end {
		return nil
	}
	f, err := l.Open(from)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Zero(first, end); err != nil {
		return err
	}
	own, err := l.disk.Map(l.Path(from), end, disk.Pages)
	if err != nil {
		return err
	}
	defer own.Unmap()
	return own.Sync(first, end)
}

// removePrepared deletes the files that no record has reached.
func (l *commitLog) removePrepared() error {
	first := disk.RoundUp(l.end.Load(), l.FileSize)
	last := l.Base(l.preparer.ready.Load())
	if first > last {
		return nil
	}
	for base := last; base >= first; base -= l.FileSize {
		if err := l.Remove(base); err != nil {
			return err
		}
	}
	return l.disk.SyncDir(l.Dir)
}

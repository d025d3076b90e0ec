package refstore

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"example.com/commitlab/internal/iohook"
)

// maxGather is the longest that a sync waits for more writers to join it.
const maxGather = 200 * time.Microsecond

// A group is the goroutines that wait for the log to be synced.
type group struct {
	sync.Mutex
	finished sync.Cond
	leading  bool // one of them is syncing for all

	joined atomic.Int64 // since the latest sync began

	// Only the leader uses these.
	expected int64 // how many were about when the latest sync ended
	lastSync time.Duration
}

// flush returns once the log is durable below pos. There is no flushing thread
// to hand off to: the first to arrive syncs for all who have written by then.
func (l *commitLog) flush(pos int64) error {
	if l.synced.Load() >= pos {
		return nil
	}
	g := &l.group
	g.joined.Add(1)
	g.Lock()
	defer g.Unlock()
	for l.synced.Load() < pos {
		if g.leading {
			g.finished.Wait()
			continue
		}
		g.leading = true
		g.Unlock()
		members, began := g.gather()
		err := l.syncWritten()
		g.expected, g.lastSync = members+g.joined.Load(), time.Since(began)
		g.Lock()
		g.leading = false
		g.finished.Broadcast()
		if err != nil {
			return err
		}
	}
	return nil
}

// gather gives the writers that the last sync released a moment to return.
// Otherwise they form two groups that take turns, at half the speed. A lone
// writer does not wait.
func (g *group) gather() (members int64, ended time.Time) {
	patience := min(g.lastSync/2, maxGather)
	for began := time.Now(); g.joined.Load() < g.expected && time.Since(began) < patience; {
		runtime.Gosched()
	}
	return g.joined.Swap(0), time.Now()
}

func (l *commitLog) syncWritten() error {
	from, end := l.synced.Load(), l.end.Load()
	if err := l.stage.writeOut(); err != nil {
		return err
	}
	for from < end {
		to := min(end, l.Limit(from))
		l.disk.Reach(iohook.FlushBeforeSync)
		if err := l.syncRange(from, to); err != nil {
			return err
		}
		l.disk.Reach(iohook.FlushAfterSync)
		l.synced.Store(to)
		from = to
	}
	return nil
}

func (l *commitLog) syncRange(from, to int64) error {
	f, err := l.Pin(from)
	if err == nil {
		defer f.Release()
		err = l.syncName(from)
	}
	if err != nil {
		return l.disk.Fail(err) // the records are written, so their appends cannot be refused any more
	}
	return f.Sync(from-f.Base, to-f.Base)
}

// syncName makes the name of the file that holds pos durable. That commits the
// file system's journal, which under AsyncFlush can take as long as a whole flush,
// so it is left until the file is synced and never holds up a roll.
func (l *commitLog) syncName(pos int64) error {
	if pos < l.named.Load() {
		return nil
	}
	l.disk.Reach(iohook.RollBeforeDirSync)
	if err := l.disk.SyncDir(l.Dir); err != nil {
		return err
	}
	l.named.Store(l.Limit(pos))
	return nil
}

package refstore

// Group commit
//
// Under SyncFlush an append may return only once its record is durable. A sync
// takes far longer than a write, and about as long for many records as for one, so
// concurrent appends share their syncs.
//
// An append writes its record under the writer lock, lets go of the lock, and calls
// flush with the position at which the record ends. If no sync is running, it
// becomes the leader: it notes where the log ends now, syncs up to there, moves
// commitLog.synced, and wakes everyone. If a sync is running, it waits. That sync
// may have begun before its record was written, so on waking it compares its own
// position with synced, and if it is not covered it competes to lead the next one.
//
//	A: write | lead: sync A ....... | return
//	B:          write | wait ...... | lead: sync B and C ... | return
//	C:             write | wait ............................ | return
//
// There is no flushing goroutine, because a lone writer would then pay for two
// wake-ups on every append. No lock is held during the sync, so the next group
// writes its records meanwhile.
//
// Left at that, busy writers fall into two groups that take turns: in the picture,
// A comes back just too late for B's sync. Each would wait for two syncs per
// append. So a leader first lingers, for a fraction of a sync's time, until as many
// have joined as were about when the last sync ended. See gather.
//
// A failed sync is never tried again. Linux reports the failure once and marks the
// pages clean, so a second sync would succeed without writing them. The failure
// stops the disk instead (see package disk), and every waiter gets the same error
// when its turn to lead comes.
//
// Under AsyncFlush the same code serves Sync, checkpoints and the background flush.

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

// flush returns once the log is durable below pos.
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
		err := l.lead()
		g.Lock()
		g.leading = false
		g.finished.Broadcast()
		if err != nil {
			return err
		}
	}
	return nil
}

// lead runs one sync for the whole group, and notes what the next leader should expect.
func (l *commitLog) lead() error {
	g := &l.group
	members := g.gather()
	began := time.Now()
	err := l.syncWritten()
	g.lastSync = time.Since(began)
	g.expected = members + g.joined.Load()
	return err
}

// gather gives the writers that the last sync released a moment to return, and
// counts the group. A lone writer expects only itself, and so does not wait. The
// wait is shorter than a timer's precision, which is why it yields in a loop.
func (g *group) gather() (members int64) {
	patience := min(g.lastSync/2, maxGather)
	began := time.Now()
	for g.joined.Load() < g.expected && time.Since(began) < patience {
		runtime.Gosched()
	}
	return g.joined.Swap(0)
}

// syncWritten syncs the log, file by file, up to where it ends now. The end is read
// before the stage is written out, so that it covers no record that is still staged.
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

//go:build linux && (amd64 || arm64)

package supervisor

import (
	"math"
	"os"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// sync has a sync decided and recorded, and returns its error.
func (r *request) sync(t target, scope feed.Scope, through syncer) error {
	if r.watch.mappings.onlyDormant(t.id) {
		r.watch.findWoken()
	}
	finish := r.watch.feed.BeginSync(t.id, scope)
	call := Call{Op: Sync, Offset: scope.Offset, Length: scope.Length}
	answer := r.askAbout(t, &call)
	if (answer == Fail || answer == Short) && r.watch.mappings.has(t.id) {
		// Little can be proved about a file that is mapped when its sync fails, so it is
		// worth finding out if this one still is. The sync then begins anew, as its
		// writeback may fail at any time during the call.
		r.watch.forgetUnmapped()
		finish = r.watch.feed.BeginSync(t.id, scope)
	}
	return r.concludeSync(t, call, answer, through, finish)
}

// synced answers a call that has been recorded.
func (r *request) synced(t target, err error) reply {
	if err == nil && (r.supervisor.options.RealSyncs || !t.watched) {
		return letRun
	}
	return outcome(0, err)
}

// adopt has the recorder follow a file beside the folder that is about to be synced.
// A store may prepare a file there and move it in, and then this sync counts.
func (r *request) adopt(t target) target {
	if t.followed || !t.regular() || t.id.Device != r.watch.scratch.device {
		return t
	}
	r.watch.feed.Adopt(t.reach)
	t.name, t.followed, t.watched = r.watch.nameOf(t.id)
	if t.followed {
		r.watch.findMappings()
	}
	return t
}

func (r *request) fsync(dataOnly bool) reply {
	f := r.descriptor(r.int(0))
	if !f.usable() {
		return letRun
	}
	f.target = r.adopt(f.target)
	if !f.followed || !f.regular() && !f.dir() {
		return letRun
	}
	return r.synced(f.target, r.sync(f.target, feed.Scope{DataOnly: dataOnly}, r.throughDescriptor(f)))
}

// syncFileRange handles a call that waits for writeback. That makes nothing durable,
// but it takes a writeback error, which the next fsync then does not report.
func (r *request) syncFileRange() reply {
	offset, length, flags := int64(r.args[1]), int64(r.args[2]), r.int(3)
	if offset < 0 || length < 0 || offset > math.MaxInt64-length || flags&^unix.SYNC_FILE_RANGE_WRITE_AND_WAIT != 0 {
		return letRun
	}
	f := r.descriptor(r.int(0))
	if !f.usable() || !f.followed || !f.regular() {
		return letRun
	}
	if length == 0 && offset > 0 {
		length = max(1, f.stat.Size-offset) // 0 means up to the end of the file
	}
	scope := feed.Scope{Offset: offset, Length: length, WritebackOnly: true}
	return r.synced(f.target, r.sync(f.target, scope, r.throughDescriptor(f)))
}

// addressRange returns the whole pages that the first two arguments name, if the kernel accepts them.
func (r *request) addressRange() (from, to uint64, ok bool) {
	pageSize := uint64(os.Getpagesize())
	from = r.args[0]
	to = from + (r.args[1]+pageSize-1)/pageSize*pageSize
	return from, to, from%pageSize == 0 && from < to
}

func (r *request) msync() reply {
	from, to, ok := r.addressRange()
	if !ok || r.int(2)&^(unix.MS_SYNC|unix.MS_INVALIDATE) != 0 {
		return letRun
	}
	unanswered := to - from
	for _, m := range r.mappingsIn(from, to) {
		t := r.adopt(r.watch.fileOf(m))
		if !t.followed || !r.mayWrite(m, t) {
			continue // the kernel passes by a mapping that can never be written
		}
		// The call that made the mapping may have come before its file was followed.
		r.watch.mappings.found(t.id, m)
		scope := feed.Scope{Offset: int64(m.offset), Length: int64(m.end - m.start), DataOnly: true}
		if err := r.sync(t, scope, r.throughMapping(t, m)); err != nil {
			return outcome(0, err)
		}
		if t.watched {
			unanswered -= m.end - m.start
		}
	}
	if unanswered > 0 || r.supervisor.options.RealSyncs {
		return letRun
	}
	return outcome(0, nil)
}

func (r *request) syncfs() reply {
	f := r.descriptor(r.int(0))
	if !f.usable() || f.id.Device != r.watch.scratch.device {
		return letRun
	}
	r.watch.findWoken()
	call := Call{Op: Sync, Path: "."}
	answer := r.ask(&call)
	return r.synced(target{watched: true}, r.concludeSyncfs(call, answer, r.throughDescriptor(f)))
}

// syncAll handles sync(2), which returns as usual even if its writeback fails.
func (r *request) syncAll() reply {
	r.watch.findWoken()
	call := Call{Op: Sync, Path: ".", Infallible: true}
	answer := r.ask(&call)
	if answer == Kill {
		return r.synced(target{watched: true}, nil)
	}
	errs := &r.watch.writeback
	errs.mu.Lock()
	defer errs.mu.Unlock()
	if answer != Proceed {
		// With no dirty page there is no write to fail, and so no fault.
		for _, id := range r.watch.feed.FailSyncAll() {
			errs.failed(id)
			r.fault = &Fault{Call: call, Errno: unix.EIO}
		}
	}
	r.watch.feed.SyncAll() // it passes the failed pages by, and still commits the names
	return r.synced(target{watched: true}, nil)
}

//go:build linux && (amd64 || arm64)

package supervisor

import (
	"math"
	"os"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// sync has a sync decided and recorded, and reports whether it succeeded.
func (r *request) sync(t target, scope feed.Scope) bool {
	if !r.supervisor.options.Writes {
		r.feed.Mapped(t.fileID) // any rewrite goes unseen
	}
	finish := r.feed.BeginSync(t.fileID, scope)
	answer := r.ask(Call{Op: Sync, Path: t.name, Offset: scope.Offset, Length: scope.Length})
	if answer == Kill {
		return false
	}
	if answer != Proceed {
		r.noteMappings()
	}
	finish(answer == Proceed)
	return answer == Proceed
}

func (r *request) synced(succeeded bool) reply {
	switch {
	case !succeeded:
		return outcome(0, unix.EIO)
	case r.supervisor.options.RealSyncs:
		return letRun
	}
	return outcome(0, nil)
}

func (r *request) fsync(dataOnly bool) reply {
	t := r.descriptor(r.int(0))
	if !t.watched && t.reach != "" {
		r.feed.Discover() // the file may have been made by a call that is not trapped
		t.name, t.watched = r.feed.Name(t.fileID)
	}
	if !t.watched {
		return letRun
	}
	return r.synced(r.sync(t, feed.Scope{DataOnly: dataOnly}))
}

func (r *request) msync() reply {
	pageSize := uint64(os.Getpagesize())
	from, length := r.args[0], (r.args[1]+pageSize-1)/pageSize*pageSize
	if from%pageSize != 0 || length == 0 || r.int(2)&unix.MS_ASYNC != 0 {
		return letRun
	}
	mappings, err := sharedMappings(r.thread.openMaps, from, from+length)
	if err != nil {
		r.unseen(err)
	}
	for _, m := range mappings {
		t := r.mapped(m)
		if !t.watched {
			continue
		}
		if !r.sync(t, feed.Scope{Offset: int64(m.offset), Length: int64(m.end - m.start), DataOnly: true}) {
			return r.synced(false)
		}
		length -= m.end - m.start
	}
	if length > 0 {
		return letRun // for the rest of the range
	}
	return r.synced(true)
}

// mapped identifies a mapping's file. On btrfs and older overlayfs, the device
// or inode that /proc shows is not the one that stat gives, so the path decides.
func (r *request) mapped(m mapping) target {
	if name, watched := r.feed.Name(m.id); watched {
		return target{watched: true, name: name, fileID: m.id}
	}
	return r.file(m.path)
}

func (r *request) mmap() reply {
	if t := r.descriptor(r.int(4)); t.watched {
		r.feed.Mapped(t.fileID)
	}
	return letRun
}

// noteMappings finds the mappings that were made before the folder was watched.
func (r *request) noteMappings() {
	maps, err := r.thread.openMaps()
	if err != nil {
		r.unseen(err)
		return
	}
	defer maps.Close()
	mappings, _, err := readMappings(maps, 0, math.MaxUint64)
	if err != nil {
		r.unseen(err)
	}
	for _, m := range mappings {
		if t := r.mapped(m); t.watched {
			r.feed.Mapped(t.fileID)
		}
	}
}

func (r *request) syncfs() reply {
	if r.descriptor(r.int(0)).fileID.Device != r.file(r.recorder.Dir()).fileID.Device {
		return letRun
	}
	return r.syncAll()
}

// syncAll cannot fail, as sync(2) has no way to say so.
func (r *request) syncAll() reply {
	if r.ask(Call{Op: Sync, Path: ".", Infallible: true}) != Kill {
		r.feed.SyncAll()
	}
	return r.synced(true)
}

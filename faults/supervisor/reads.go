//go:build linux && (amd64 || arm64)

package supervisor

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// offer has a call decided that changes nothing, and so is either failed or let run.
func (r *request) offer(t target, call Call) reply {
	if !t.regular() && !t.dir() {
		return letRun
	}
	answer := r.askAbout(t, &call)
	if answer == Proceed {
		return letRun
	}
	unrealistic := ""
	if call.Op == Read && t.regular() && r.atEnd(t) {
		unrealistic = "ext4 and XFS do not ask the disk for a read at the end of a file"
	}
	return outcome(0, r.fail(call, answer, unrealistic))
}

func (r *request) read() reply {
	f := r.descriptor(r.int(0))
	answer := r.offer(f.target, Call{Op: Read})
	if answer == letRun && f.flags&unix.O_DIRECT != 0 {
		r.bypassCache(f)
	}
	return answer
}

// evict handles POSIX_FADV_DONTNEED.
func (r *request) evict() reply {
	r.bypassCache(r.descriptor(r.int(0)))
	return letRun
}

func (r *request) bypassCache(f openFile) {
	if f.usable() && f.followed && f.regular() {
		r.watch.running.afterReturn(r.thread, r.watch.feed.BypassCache(f.id))
	}
}

// openExisting handles an open that neither creates nor empties a file. Programs make
// many, and the path only tells which may be failed, so it is not resolved with
// the care that [request.place] takes.
func (r *request) openExisting(argument pathArgument, flags int) reply {
	if !r.supervisor.options.Reads || flags&unix.O_PATH != 0 {
		return letRun
	}
	path, err := r.thread.readString(argument.address)
	if err != nil || path == "" || leadsIntoProc(path) {
		return letRun
	}
	if !filepath.IsAbs(path) {
		path = r.thread.fdPath(argument.dirFD) + "/" + path
	}
	t, _ := r.watch.identify(path) // if there is no such file, the kernel says so
	return r.offer(t, Call{Op: Open})
}

// atEnd reports whether a read begins at or past the end of its file.
func (r *request) atEnd(t target) bool {
	offset := int64(r.args[3])
	if r.number == unix.SYS_READ || r.number == unix.SYS_READV || offset == -1 {
		offset = r.peek(r.int(0)).position
	}
	return offset >= t.stat.Size
}

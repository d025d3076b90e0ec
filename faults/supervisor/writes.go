//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// Most writes are let run. The supervisor makes two kinds itself: one that is to be
// cut short, and one that also syncs, since the sync must be recorded after the bytes
// are written and before the call returns. It makes them through a copy of the
// caller's own descriptor, so the kernel moves the shared position as it always does.

const maxWrite = 1 << 30 // the disk model holds no more

// A write is a held call that writes to a file which the recorder follows.
type write struct {
	*request
	file   openFile // with the flags that the call adds or takes away
	source source

	atPosition     bool // the call uses and moves the file position
	offset, length int64

	// upTo is the most that the call may write, if length is only an estimate.
	upTo int64
}

// A source is where a write's bytes come from.
type source interface {
	// readable reports whether the first byte can be had.
	readable() bool

	// writeTo writes up to length bytes to fd, at offset or, for -1, at its position.
	writeTo(fd int, offset, length int64) (int64, error)

	// consume does what the call does beside writing, once it has written n bytes and succeeded.
	consume(n int64) error
}

func (w *write) appends() bool { return w.file.flags&unix.O_APPEND != 0 }
func (w *write) syncs() bool   { return w.file.flags&unix.O_DSYNC != 0 } // O_SYNC includes it

func (w *write) fromMemory() bool {
	_, ok := w.source.(*memory)
	return ok
}

func (w *write) handle() reply {
	if w.syncs() && (w.atPosition || w.appends()) {
		// The place of this write depends on the one before, so they take turns, as
		// they do in the kernel. The position may have moved during the wait.
		w.mayTakeLong()
		defer w.watch.positions.lock(w.file.id)()
		w.peeked = nil
		now := w.peek(w.file.fd)
		if !now.usable() {
			return letRun
		}
		w.file.position, w.file.stat = now.position, now.stat
	}
	switch {
	case w.appends(): // Linux appends even in pwrite
		w.offset = w.file.stat.Size
	case w.atPosition:
		w.offset = w.file.position
	}

	call := Call{Op: Write, Offset: w.offset, Length: w.length}
	answer := Proceed
	if w.supervisor.options.Writes {
		answer = w.askAbout(w.file.target, &call)
	}
	switch {
	case answer == Short:
		return w.cutShort(call)
	case answer != Proceed:
		return w.noSpace(call, answer)
	case w.syncs():
		return w.writeAndSync()
	}
	return w.letRun()
}

func (w *write) letRun() reply {
	w.watch.running.afterReturn(w.thread, w.watch.feed.BeginWrite(w.file.id, w.offset, max(w.length, w.upTo)))
	return letRun
}

// unrealistic says why ext4 and XFS would not run out of space, past the first bytes of the write.
func (w *write) unrealistic(written int64) string {
	if w.watch.feed.NeedsSpace(w.file.id, w.offset+written, w.length-written) {
		return ""
	}
	return "ext4 and XFS do not run out of space inside blocks that a file already has"
}

func (w *write) noSpace(call Call, answer Answer) reply {
	return outcome(0, w.fail(call, answer, w.unrealistic(0)))
}

// allowed returns how much of the write lies below the caller's limit on file sizes.
func (w *write) allowed() int64 {
	return min(max(w.length, w.upTo), w.thread.limit(fileSizeLimit)-w.offset)
}

func (w *write) cutShort(call Call) reply {
	length := min(w.length/2, w.allowed())
	if w.file.flags&unix.O_DIRECT != 0 {
		length -= length % int64(os.Getpagesize()) // or the kernel would reject it
	}
	if length <= 0 {
		return w.noSpace(call, Fail)
	}
	unrealistic := w.unrealistic(length)
	n, err := w.perform(length)
	if errors.Is(err, errCannotBorrow) || errors.Is(err, errEmptyPipe) {
		return w.noSpace(call, Fail)
	}
	if err == nil && n > 0 {
		w.fault = &Fault{Call: call, Written: n, Unrealistic: unrealistic}
	}
	return outcome(int(n), err)
}

func (w *write) writeAndSync() reply {
	length := w.allowed()
	if length <= 0 {
		return letRun // the kernel fails it, and sends SIGXFSZ
	}
	if !w.source.readable() {
		return w.letRun() // the kernel fails it, though on tmpfs it may first extend the file
	}
	n, err := w.perform(length)
	switch {
	case errors.Is(err, errCannotBorrow) && w.fromMemory() && w.appends():
		return w.appendByCaller(length)
	case errors.Is(err, errCannotBorrow) && w.fromMemory():
		return w.writeTwice(length)
	case errors.Is(err, errCannotBorrow), errors.Is(err, errEmptyPipe):
		w.supervisor.doubt(fmt.Errorf("the program uses %s on a file opened with O_SYNC or O_DSYNC, and %w", w.trap.name, err))
		return w.letRun()
	}
	return outcome(int(n), err)
}

// perform makes the call for the caller, for at most length bytes.
func (w *write) perform(length int64) (int64, error) {
	var n int64
	var written feed.Scope
	put := func(fd int) (err error) {
		n, written, err = w.put(fd, length)
		return err
	}
	err := w.borrow(w.file, put)
	if errors.Is(err, errCannotBorrow) && !w.atPosition && w.fromMemory() {
		err = w.reopen(w.file, put)
	}
	if err != nil || n == 0 {
		return 0, err
	}
	if w.syncs() {
		if err := w.sync(w.file.target, written, w.throughDescriptor(w.file)); err != nil {
			return 0, errors.Join(err, w.rewind())
		}
	}
	return n, w.source.consume(n)
}

// rewind puts the position back. When the sync inside a write fails, the bytes stay
// in the file, but the kernel leaves the position where it was.
func (w *write) rewind() error {
	if !w.atPosition {
		return nil
	}
	return w.borrow(w.file, func(fd int) error {
		_, err := unix.Seek(fd, w.file.position, io.SeekStart)
		return err
	})
}

// put writes to fd and tells the recorder. It returns the scope of a sync that covers the bytes.
func (w *write) put(fd int, length int64) (n int64, written feed.Scope, err error) {
	defer w.watch.feed.BeginWrite(w.file.id, w.offset, length)()
	offset := w.offset
	if w.atPosition {
		offset = -1
	}
	n, err = w.source.writeTo(fd, offset, length)
	if err != nil {
		return 0, written, w.blame(err)
	}
	if n < length {
		w.watch.checkRoom()
	}
	written = w.scope(n)
	if w.end(fd, n) != w.offset+n {
		// A call that the supervisor does not hold, such as lseek, came in between. The
		// bytes are somewhere in the file, and to sync too much raises no false alarm.
		written.Offset, written.Length = 0, 0
		w.watch.feed.BeginWrite(w.file.id, 0, 0)()
	}
	return n, written, nil
}

func (w *write) scope(n int64) feed.Scope {
	return feed.Scope{Offset: w.offset, Length: n, DataOnly: w.file.flags&unix.O_SYNC != unix.O_SYNC}
}

// end returns where the n bytes that were just written seem to end.
func (w *write) end(fd int, n int64) int64 {
	var stat unix.Stat_t
	switch {
	case w.atPosition:
		position, _ := unix.Seek(fd, 0, io.SeekCurrent) // an error gives -1, which is no end
		return position
	case w.appends() && unix.Fstat(fd, &stat) == nil:
		return stat.Size
	}
	return w.offset + n
}

// The next two methods make a synced write where descriptors cannot be borrowed.
// Only the caller's own call can then move its position.

// writeTwice writes and syncs the bytes, and then lets the call write them again.
func (w *write) writeTwice(length int64) reply {
	var n int64
	err := w.reopen(w.file, func(fd int) (err error) {
		n, _, err = w.put(fd, length)
		return err
	})
	if err == nil {
		err = w.sync(w.file.target, w.scope(n), w.throughDescriptor(w.file))
	}
	if err != nil {
		return outcome(0, err)
	}
	// The next write must see the new position. If the caller has already moved it
	// back, the wait runs out, and does no harm.
	w.runUntil(time.Second, func() bool {
		info, err := readFields(w.thread.proc(fmt.Sprint("fdinfo/", w.file.fd)))
		return err != nil || int64(info.number("pos", 10)) != w.file.position
	})
	return letRun
}

// appendByCaller has the sync decided first, since an append cannot be made twice. If
// it succeeds, the call runs, and the sync is recorded as soon as the file has grown.
func (w *write) appendByCaller(length int64) reply {
	scope := w.scope(length)
	call := Call{Op: Sync, Offset: scope.Offset, Length: scope.Length}
	answer := w.askAbout(w.file.target, &call)
	through := w.throughDescriptor(w.file)
	if answer != Proceed || w.owesError(w.file.id, through) {
		return outcome(0, w.reopen(w.file, func(fd int) error {
			if _, _, err := w.put(fd, length); err != nil {
				return err
			}
			return w.concludeSync(w.file.target, call, answer, through, w.watch.feed.BeginSync(w.file.id, scope))
		}))
	}

	handle, ok := w.hold(w.file.reach) // the caller may close its descriptor at once
	if !ok {
		return letRun
	}
	grown := func() bool {
		var stat unix.Stat_t
		return unix.Fstat(handle, &stat) == nil && stat.Size >= w.offset+length
	}
	w.watch.unrecorded.RLock()
	defer w.watch.unrecorded.RUnlock()
	finishWrite := w.watch.feed.BeginWrite(w.file.id, w.offset, length)
	if !w.runUntil(stopTimeout, grown) {
		w.supervisor.doubt(fmt.Errorf("an append to %s does not finish", w.file.name))
	}
	finishWrite()
	if grown() {
		w.watch.feed.BeginSync(w.file.id, scope)(true)
	}
	return letRun
}

// runUntil lets the call run, and waits until done says that it has had its effect, or
// it is known to be over. It reports whether that happened in time.
func (r *request) runUntil(timeout time.Duration, done func() bool) bool {
	var returned atomic.Bool
	r.watch.running.afterReturn(r.thread, func() { returned.Store(true) })
	r.runNow()
	return pollUntil(time.Now().Add(timeout), func() bool { return done() || returned.Load() || r.thread.outsideCalls() })
}

// writeSyncs reports whether a held write also syncs. It needs no watch.
func (r *request) writeSyncs() bool {
	fd, form := r.int(0), writeForm{}
	switch r.number {
	case unix.SYS_SPLICE, unix.SYS_COPY_FILE_RANGE:
		fd = r.int(2)
	case unix.SYS_PWRITEV2:
		form.rwf = r.int(5)
	}
	f := openFile{fd: fd}
	err := r.peekAtCopy(&f)
	if errors.Is(err, errCannotBorrow) {
		err = r.peekInProc(&f)
	}
	return err == nil && f.regular() && form.openFlags(f.flags)&unix.O_DSYNC != 0
}

//go:build linux && (amd64 || arm64)

package supervisor

import (
	"encoding/binary"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

const (
	maxIovecs = 1024    // UIO_MAXIOV
	maxWrite  = 1 << 30 // the disk model holds no more
)

// writeForm says how the arguments of a write call are laid out, and what it asks for.
type writeForm struct {
	vector, positioned bool
	flags              int64 // as for open
}

// A write is a held write call on a watched file.
type write struct {
	*request
	target
	writeForm
	buffers        []unix.RemoteIovec
	offset, length int64
}

func (r *request) pwritev2() reply {
	form := writeForm{vector: true, positioned: int64(r.args[3]) != -1}
	for rwf, flag := range map[int]int64{unix.RWF_SYNC: unix.O_SYNC, unix.RWF_DSYNC: unix.O_DSYNC, unix.RWF_APPEND: unix.O_APPEND} {
		if r.int(5)&rwf != 0 {
			form.flags |= flag
		}
	}
	return r.write(form)
}

func (r *request) write(form writeForm) reply {
	w := write{request: r, target: r.descriptor(r.int(0)), writeForm: form}
	if !w.watched || !w.inspect() {
		return letRun
	}
	answer := Proceed
	if r.supervisor.options.Writes {
		answer = r.ask(Call{Op: Write, Path: w.target.name, Offset: w.offset, Length: w.length})
	}
	switch {
	case answer == Short && w.length > 1:
		return w.short()
	case answer != Proceed:
		return outcome(0, unix.ENOSPC)
	case w.flags&unix.O_DSYNC == 0:
		r.feed.Wrote(w.fileID, w.offset, w.length)
		return letRun
	}
	if err := w.perform(); err != nil || w.flags&unix.O_APPEND != 0 || w.positioned {
		return outcome(int(w.length), err)
	}
	return letRun // writes the same bytes again, to move the caller's position
}

// inspect finds the bytes and their place, and reports whether there are any.
func (w *write) inspect() bool {
	file, writable := w.writable(w.int(0))
	if !writable || !w.findBuffers() {
		return false
	}
	w.flags |= file.flags
	switch {
	case w.flags&unix.O_APPEND != 0: // Linux appends even in pwrite
		info, err := os.Stat(w.reach)
		if err != nil {
			w.unseen(err)
			return false
		}
		w.offset = info.Size()
	case w.positioned:
		w.offset = int64(w.args[3])
	default:
		w.offset = file.position
	}
	return w.length > 0 && w.offset >= 0
}

func (w *write) findBuffers() bool {
	w.buffers = []unix.RemoteIovec{{Base: uintptr(w.args[1]), Len: int(w.args[2])}}
	if w.vector {
		if w.args[2] > maxIovecs {
			return false
		}
		raw := make([]byte, w.args[2]*unix.SizeofIovec)
		if err := w.thread.read(w.args[1], raw); err != nil {
			w.unseen(err)
			return false
		}
		for w.buffers = nil; len(raw) > 0; raw = raw[unix.SizeofIovec:] {
			w.buffers = append(w.buffers, unix.RemoteIovec{Base: uintptr(binary.LittleEndian.Uint64(raw)), Len: int(binary.LittleEndian.Uint64(raw[8:]))})
		}
	}
	for _, buffer := range w.buffers {
		w.length += int64(buffer.Len)
		if buffer.Len < 0 || buffer.Len > maxWrite || w.length > maxWrite {
			w.supervisor.doubt(errors.New("the program writes more than 1 GiB in one call"))
			return false
		}
	}
	return true
}

func (w *write) short() reply {
	w.length /= 2
	if w.positioned || w.flags&unix.O_APPEND != 0 {
		return outcome(int(w.length), w.perform())
	}
	theirs, err := w.thread.borrow(w.int(0))
	if err != nil {
		return outcome(0, unix.ENOSPC)
	}
	defer unix.Close(theirs)
	err = w.perform()
	if err == nil {
		_, err = unix.Seek(theirs, w.length, io.SeekCurrent)
	}
	return outcome(int(w.length), err)
}

// perform writes the first length bytes for the caller, and syncs them if it asked for that.
func (w *write) perform() error {
	data := make([]byte, w.length)
	rest := data
	for _, buffer := range w.buffers {
		n := min(buffer.Len, len(rest))
		if err := w.thread.read(uint64(buffer.Base), rest[:n]); err != nil {
			w.unseen(err)
			return err
		}
		rest = rest[n:]
	}
	flags := w.flags & unix.O_APPEND
	if w.supervisor.options.RealSyncs {
		flags |= w.flags & unix.O_SYNC
	}
	if err := w.reopen(w.target, int(flags), func(fd int) error { return w.put(fd, data) }); err != nil {
		return err
	}
	w.feed.Wrote(w.fileID, w.offset, w.length)
	scope := feed.Scope{Offset: w.offset, Length: w.length, DataOnly: w.flags&unix.O_SYNC != unix.O_SYNC}
	if w.flags&unix.O_DSYNC != 0 && !w.sync(w.target, scope) {
		return unix.EIO
	}
	return nil
}

// put writes data, and corrects the offset in case another append came first.
func (w *write) put(fd int, data []byte) error {
	if _, err := unix.Seek(fd, w.offset, io.SeekStart); err != nil {
		return err
	}
	if n, err := unix.Write(fd, data); err != nil {
		return err
	} else if n < len(data) {
		return unix.ENOSPC
	}
	end, err := unix.Seek(fd, 0, io.SeekCurrent)
	w.offset = end - w.length
	return err
}

// copyInto handles the calls that write a file from another descriptor.
func (r *request) copyInto(fd int) reply {
	if t := r.descriptor(fd); t.watched {
		r.feed.Mapped(t.fileID) // like a mapping, they can rewrite bytes unseen
		if file, _ := r.writable(fd); file.flags&unix.O_DSYNC != 0 {
			r.supervisor.doubt(errors.New("the program splices into a file opened O_SYNC, which the supervisor cannot follow"))
		}
	}
	return letRun
}

//go:build linux && (amd64 || arm64)

package supervisor

import (
	"encoding/binary"
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

// This file handles the calls that write a file from another descriptor.

// A transfer is the source of such a call.
type transfer struct {
	request *request
	from    openFile
	flags   int

	// The call takes each offset from these addresses and stores it back, or uses the
	// file position if the address is 0.
	fromAddress, toAddress uint64
	fromOffset, toOffset   int64
}

func (r *request) sendfile() reply {
	return r.copyInto(r.int(0), r.int(1), r.args[3], &transfer{request: r, fromAddress: r.args[2]})
}

// spliceOrCopy handles splice and copy_file_range, which take the same arguments.
func (r *request) spliceOrCopy() reply {
	return r.copyInto(r.int(2), r.int(0), r.args[4], &transfer{request: r, fromAddress: r.args[1], toAddress: r.args[3], flags: r.int(5)})
}

func (r *request) copyInto(toFD, fromFD int, length uint64, t *transfer) reply {
	to, ok := r.writableFile(toFD)
	if !ok || to.flags&unix.O_APPEND != 0 || length == 0 || !t.inspect(fromFD, to) {
		return letRun // the kernel rejects O_APPEND in all three calls
	}
	w := write{request: r, file: to, source: t, atPosition: t.toAddress == 0, offset: t.toOffset}
	w.upTo = int64(min(length, maxWrite))
	w.length = w.upTo
	// Programs often ask for more than there is. Half of that would not be short.
	switch {
	case t.from.regular():
		w.length = min(w.length, t.from.stat.Size-t.fromOffset)
	case t.fromPipe():
		if waiting := t.bytesInPipe(); waiting > 0 {
			w.length = min(w.length, waiting)
		}
	}
	if w.length <= 0 {
		return w.letRun() // at the end of the source, it writes nothing and cannot fail
	}
	return w.handle()
}

func (t *transfer) fromPipe() bool { return t.from.is(unix.S_IFIFO) }

// inspect finds the source and the offsets. If it returns false, the kernel will fail the call.
func (t *transfer) inspect(fromFD int, to openFile) bool {
	r := t.request
	t.from = r.descriptor(fromFD)
	if !t.from.usable() || t.from.flags&unix.O_ACCMODE == unix.O_WRONLY {
		return false
	}
	if r.number == unix.SYS_SPLICE && (!t.fromPipe() || t.fromAddress != 0) {
		return false
	}
	var fromOK, toOK bool
	t.fromOffset, fromOK = r.offsetAt(t.fromAddress, t.from.position)
	t.toOffset, toOK = r.offsetAt(t.toAddress, to.position)
	return fromOK && toOK
}

func (r *request) offsetAt(address uint64, position int64) (offset int64, ok bool) {
	if address == 0 {
		return position, true
	}
	var raw [8]byte
	if err := r.thread.read(address, raw[:]); err != nil {
		r.unseen(err)
		return 0, false
	}
	offset = int64(binary.LittleEndian.Uint64(raw[:]))
	return offset, offset >= 0
}

// bytesInPipe returns 0 if it cannot tell.
func (t *transfer) bytesInPipe() int64 {
	n := 0
	_ = t.request.borrow(t.from, func(fd int) (err error) {
		n, err = unix.IoctlGetInt(fd, unix.TIOCINQ) // this is FIONREAD
		return err
	})
	return int64(n)
}

func (*transfer) readable() bool { return true }

// writeTo leaves the source as it is, since the sync that follows may yet fail the call.
func (t *transfer) writeTo(fd int, offset, length int64) (int64, error) {
	r := t.request
	fromOffset, toOffset := t.fromOffset, &offset
	if offset == -1 {
		toOffset = nil
	}
	n := 0
	err := r.supervisor.borrowAnother(r.thread, t.from.fd, t.from.id, func(from int) (err error) {
		switch r.number {
		case unix.SYS_SENDFILE:
			n, err = unix.Sendfile(fd, from, &fromOffset, int(length))
		case unix.SYS_COPY_FILE_RANGE:
			n, err = unix.CopyFileRange(from, &fromOffset, fd, toOffset, int(length), t.flags)
		default:
			n, err = t.spliceCopy(from, fd, toOffset, int(length))
		}
		return err
	})
	return int64(n), err
}

var errEmptyPipe = errors.New("the supervisor cannot wait for its pipe to fill")

// spliceCopy splices a copy of what a pipe holds.
func (t *transfer) spliceCopy(from, to int, toOffset *int64, length int) (int, error) {
	var own [2]int
	if err := unix.Pipe2(own[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	defer unix.Close(own[0])
	defer unix.Close(own[1])
	var n int64
	var err error
	blocks := t.flags&unix.SPLICE_F_NONBLOCK == 0 && t.from.flags&unix.O_NONBLOCK == 0
	// The wait has to end, since the harness waits for this call whenever it detaches.
	filled := pollUntil(time.Now().Add(time.Second), func() bool {
		n, err = unix.Tee(from, own[1], length, unix.SPLICE_F_NONBLOCK)
		return !blocks || !errors.Is(err, unix.EAGAIN)
	})
	if !filled {
		return 0, errEmptyPipe
	}
	if err != nil || n == 0 {
		return 0, err
	}
	n, err = unix.Splice(own[0], nil, to, toOffset, int(n), t.flags)
	return int(n), err
}

func (t *transfer) consume(n int64) error {
	r := t.request
	store := func(address uint64, offset int64) error {
		return r.thread.write(address, binary.LittleEndian.AppendUint64(nil, uint64(offset)))
	}
	if t.toAddress != 0 {
		if err := store(t.toAddress, t.toOffset+n); err != nil {
			return err
		}
	}
	if t.fromAddress != 0 {
		return store(t.fromAddress, t.fromOffset+n)
	}
	return r.borrow(t.from, func(fd int) (err error) {
		if t.fromPipe() {
			_, err = unix.Read(fd, make([]byte, n)) // these bytes are in the pipe, so it does not wait
		} else {
			_, err = unix.Seek(fd, t.fromOffset+n, io.SeekStart)
		}
		return err
	})
}

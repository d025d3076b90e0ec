//go:build linux && (amd64 || arm64)

package supervisor

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file handles the calls that write a file from the caller's memory.

const maxIovecs = 1024 // UIO_MAXIOV

// writeForm says how the arguments of a write call are laid out, and what it asks for.
type writeForm struct {
	vector, positioned bool
	rwf                int // the flags of pwritev2
}

func (r *request) pwritev2() reply {
	return r.write(writeForm{vector: true, positioned: int64(r.args[3]) != -1, rwf: r.int(5)})
}

// openFlags returns the flags of open that apply to this call.
func (form writeForm) openFlags(flags int) int {
	if form.rwf&unix.RWF_SYNC != 0 {
		flags |= unix.O_SYNC
	}
	if form.rwf&unix.RWF_DSYNC != 0 {
		flags |= unix.O_DSYNC
	}
	if form.rwf&unix.RWF_APPEND != 0 {
		flags |= unix.O_APPEND
	}
	if form.rwf&unix.RWF_NOAPPEND != 0 {
		flags &^= unix.O_APPEND
	}
	return flags
}

func (r *request) write(form writeForm) reply {
	file, ok := r.writableFile(r.int(0))
	if !ok {
		return letRun
	}
	file.flags = form.openFlags(file.flags)
	source := &memory{request: r, rwf: form.rwf}
	w := write{request: r, file: file, source: source, atPosition: !form.positioned}
	if form.positioned {
		w.offset = int64(r.args[3])
	}
	source.buffers, w.length = r.buffers(form.vector)
	if w.length == 0 || w.offset < 0 {
		return letRun
	}
	if form.rwf&^unix.RWF_SUPPORTED != 0 {
		return r.refuse("a newer flag of pwritev2", unix.EOPNOTSUPP)
	}
	return w.handle()
}

// buffers returns the caller's buffers and their total length, which is 0 if the call writes nothing.
func (r *request) buffers(vector bool) (buffers []unix.RemoteIovec, total int64) {
	if !vector {
		buffers = []unix.RemoteIovec{{Base: uintptr(r.args[1]), Len: int(r.args[2])}}
	} else if r.args[2] <= maxIovecs {
		raw := make([]byte, r.args[2]*unix.SizeofIovec)
		if err := r.thread.read(r.args[1], raw); err != nil {
			r.unseen(err)
			return nil, 0
		}
		for ; len(raw) > 0; raw = raw[unix.SizeofIovec:] {
			base, length := binary.LittleEndian.Uint64(raw), binary.LittleEndian.Uint64(raw[8:])
			buffers = append(buffers, unix.RemoteIovec{Base: uintptr(base), Len: int(length)})
		}
	}
	for _, buffer := range buffers {
		if buffer.Len < 0 {
			return nil, 0
		}
		total += int64(min(buffer.Len, maxWrite+1))
	}
	if total > maxWrite {
		r.supervisor.doubt(errors.New("the program writes more than 1 GiB in one call"))
		return nil, 0
	}
	return buffers, total
}

// memory is the source of a write from the caller's buffers.
type memory struct {
	request *request
	buffers []unix.RemoteIovec
	rwf     int
}

func (m *memory) readable() bool {
	first := slices.IndexFunc(m.buffers, func(buffer unix.RemoteIovec) bool { return buffer.Len > 0 })
	err := m.request.thread.read(uint64(m.buffers[first].Base), make([]byte, 1))
	return !errors.Is(err, unix.EFAULT)
}

func (m *memory) writeTo(fd int, offset, length int64) (int64, error) {
	data := alignedLike(m.buffers[0].Base, length)
	local := []unix.Iovec{{Base: &data[0], Len: uint64(length)}}
	// Like the kernel, this takes the bytes up to the first that is not mapped.
	readable, err := unix.ProcessVMReadv(int(m.request.thread), local, m.buffers, 0)
	if err != nil {
		m.request.unseen(err)
		return 0, err
	}
	n, err := unix.Pwritev2(fd, [][]byte{data[:readable]}, offset, m.rwf)
	return int64(n), err
}

func (*memory) consume(int64) error { return nil }

// alignedLike returns a buffer that lies in its page as address does, so that
// O_DIRECT accepts it just when it would accept the caller's.
func alignedLike(address uintptr, length int64) []byte {
	pageSize := uintptr(os.Getpagesize())
	buffer := make([]byte, length+int64(pageSize))
	shift := (address - uintptr(unsafe.Pointer(&buffer[0]))) % pageSize
	return buffer[shift:][:length]
}

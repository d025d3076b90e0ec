//go:build linux && (amd64 || arm64)

package probe

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"sync"

	"golang.org/x/sys/unix"
)

const unmappedAddress = 8

// words lays out a struct of 64-bit fields.
func words(values ...int64) []byte {
	return must(binary.Append(nil, binary.LittleEndian, values))
}

func (m *machine) write(step Step) (int64, error) {
	fd := int64(m.slots[step.Slot])
	data := m.place(bytes.Repeat([]byte{step.Fill}, int(step.Length)))
	if step.BadBuffer {
		data = unmappedAddress
	}
	half := step.Length / 2
	vector := m.place(words(data, half, data, 0, data+half, step.Length-half))
	const buffers = 3
	switch step.Kind {
	case Write:
		return call(unix.SYS_WRITE, fd, data, step.Length)
	case Pwrite:
		return call(unix.SYS_PWRITE64, fd, data, step.Length, step.Offset)
	case Writev:
		return call(unix.SYS_WRITEV, fd, vector, buffers)
	case Pwritev:
		return call(unix.SYS_PWRITEV, fd, vector, buffers, step.Offset)
	case Pwritev2:
		return call(unix.SYS_PWRITEV2, fd, vector, buffers, step.Offset, 0, int64(step.Flags))
	}
	return race(fd, data, step.Length)
}

// race has several threads write the same bytes through one descriptor. Each write
// moves the position atomically, so the result does not depend on their order. It
// returns the bytes written, or an error if there are none.
func race(fd, data, length int64) (int64, error) {
	const threads, writesEach = 4, 3
	var writers sync.WaitGroup
	var mu sync.Mutex
	var total int64
	var firstErr error
	for range threads {
		writers.Go(func() {
			for range writesEach {
				n, err := call(unix.SYS_WRITE, fd, data, length)
				mu.Lock()
				total += n
				firstErr = cmp.Or(firstErr, err)
				mu.Unlock()
			}
		})
	}
	writers.Wait()
	if total > 0 {
		return total, nil
	}
	return 0, firstErr
}

func (m *machine) copy(step Step) (int64, error) {
	fd, source := int64(m.slots[step.Slot]), int64(m.slots[step.Source])
	if step.Kind != Splice && !copiesAtOnce(int(source), int(fd)) {
		return 0, nil
	}
	from, to := m.place(words(step.Extra)), int64(0)
	if step.Offset != -1 {
		to = m.place(words(step.Offset))
	}
	switch step.Kind {
	case Sendfile:
		return call(unix.SYS_SENDFILE, fd, source, from, step.Length)
	case CopyFileRange:
		return call(unix.SYS_COPY_FILE_RANGE, source, from, fd, to, step.Length, 0)
	}
	var pipe [2]int
	check(unix.Pipe2(pipe[:], unix.O_CLOEXEC))
	defer unix.Close(pipe[0])
	must(unix.Write(pipe[1], bytes.Repeat([]byte{step.Fill}, int(step.Length))))
	unix.Close(pipe[1])
	return call(unix.SYS_SPLICE, int64(pipe[0]), 0, fd, to, step.Length, 0)
}

// copiesAtOnce rules out a copy within one file, whose result can depend on how
// the kernel divides the work.
func copiesAtOnce(source, destination int) bool {
	var from, to unix.Stat_t
	return unix.Fstat(source, &from) != nil || unix.Fstat(destination, &to) != nil || from.Ino != to.Ino
}

// syncedByWrite returns the bytes that a write wrote, if it also synced them.
func syncedByWrite(step Step, outcome Outcome) Span {
	file := outcome.File
	appends := file.Flags&unix.O_APPEND != 0
	syncs := file.Flags&unix.O_DSYNC != 0
	if step.Kind == Pwritev2 {
		appends = step.Flags&unix.RWF_APPEND != 0 || appends && step.Flags&unix.RWF_NOAPPEND == 0
		syncs = syncs || step.Flags&(unix.RWF_DSYNC|unix.RWF_SYNC) != 0
	}
	if !syncs || outcome.Value == 0 || file.Mode&unix.S_IFMT != unix.S_IFREG {
		return Span{}
	}
	atPosition := step.Offset == -1 || step.Kind == Write || step.Kind == Writev || step.Kind == Race || step.Kind == Sendfile
	switch {
	case appends:
		return Span{Offset: file.Size - outcome.Value, Length: outcome.Value}
	case atPosition:
		return Span{Offset: file.Position - outcome.Value, Length: outcome.Value}
	}
	return Span{Offset: step.Offset, Length: outcome.Value}
}

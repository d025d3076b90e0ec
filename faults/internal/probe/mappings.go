//go:build linux && (amd64 || arm64)

package probe

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A mapping is part of a file in memory. The zero value is no mapping.
type mapping struct {
	memory   []byte
	offset   int64
	writable bool

	// file is opened with O_PATH, so that it shares nothing with the descriptor that was mapped.
	file int

	// syncs is whether msync does anything: the mapping is shared, and the descriptor was open for writing.
	syncs bool
}

func (m *machine) mmap(step Step) error {
	fd := m.slots[step.Slot]
	memory, err := unix.Mmap(fd, step.Offset, int(step.Length), int(step.Mode), step.Flags)
	if err != nil {
		return err
	}
	m.mappings[step.Mapping].unmap()
	m.mappings[step.Mapping] = mapping{
		memory:   memory,
		offset:   step.Offset,
		writable: step.Mode&unix.PROT_WRITE != 0,
		file:     must(unix.Open(fmt.Sprint("/proc/self/fd/", fd), unix.O_PATH|unix.O_CLOEXEC, 0)),
		syncs:    step.Flags&unix.MAP_SHARED != 0 && inspect(fd).Flags&unix.O_ACCMODE == unix.O_RDWR,
	}
	return nil
}

func (m *mapping) unmap() {
	if m.memory != nil {
		check(unix.Munmap(m.memory))
		unix.Close(m.file)
	}
	*m = mapping{}
}

// part returns as much of the step's range as the mapping has.
func (m *mapping) part(step Step) []byte {
	size := int64(len(m.memory))
	return m.memory[min(step.Offset, size):min(step.Offset+step.Length, size)]
}

func (m *mapping) do(step Step) (int64, error) {
	part := m.part(step)
	switch {
	case m.memory == nil:
		return 0, unix.ENOMEM
	case step.Kind == Munmap:
		m.unmap()
		return 0, nil
	case step.Kind == Mprotect:
		err := unix.Mprotect(m.memory, int(step.Mode))
		if err == nil {
			m.writable = step.Mode&unix.PROT_WRITE != 0
		}
		return 0, err
	case len(part) == 0:
		return 0, nil
	case step.Kind == Msync:
		return 0, unix.Msync(part, step.Flags)
	case step.Kind == Madvise:
		return 0, unix.Madvise(part, step.Flags)
	case !m.writable:
		return 0, unix.EACCES
	}
	// A store past the end of the file would raise SIGBUS, or be kept by some file systems only.
	inFile := max(0, inspect(m.file).Size-m.offset-step.Offset)
	return int64(copy(part, bytes.Repeat([]byte{step.Fill}, int(min(inFile, step.Length))))), nil
}

func (m *mapping) synced(step Step) Span {
	length := len(m.part(step))
	if !m.syncs || step.Flags&unix.MS_SYNC == 0 || length == 0 {
		return Span{}
	}
	pageSize := os.Getpagesize()
	return Span{Offset: m.offset + step.Offset, Length: int64((length + pageSize - 1) / pageSize * pageSize)}
}

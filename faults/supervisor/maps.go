//go:build linux && (amd64 || arm64)

package supervisor

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// A mapping is part of a file, shared in memory.
type mapping struct {
	start, end, offset uint64
	id                 feed.FileID
	path               string
	writable           bool // just now
}

// base is where the start of the file would be. Unlike start, it stays the same
// when the kernel splits a mapping.
func (m mapping) base() uint64 { return m.start - m.offset }

// mappingsIn returns the parts of the caller's shared mappings between two addresses.
func (r *request) mappingsIn(from, to uint64) []mapping {
	found, err := r.supervisor.host.mappingsOf(r.thread, from, to)
	if err != nil {
		r.unseen(err)
	}
	return found
}

func (h *host) mappingsOf(t thread, from, to uint64) ([]mapping, error) {
	if !h.cannotQuery.Load() {
		found, err := t.queryMappings(from, to)
		if !errors.Is(err, unix.ENOTTY) {
			return found, err
		}
		h.cannotQuery.Store(true)
	}
	return sharedMappings(t.openMaps, from, to)
}

// procmapQuery is struct procmap_query.
type procmapQuery struct {
	size, queryFlags, address                  uint64
	start, end, flags, pageSize, offset, inode uint64
	major, minor, nameSize, _                  uint32
	name                                       *byte
	_                                          uint64
}

const (
	procmapQueryRequest = 0xc0686611

	procmapWritable       = 0x02
	procmapShared         = 0x08
	procmapCoveringOrNext = 0x10
)

// queryMappings asks the kernel for just the mappings in a range. Reading the list
// instead takes time in proportion to all the files that the program has mapped.
func (t thread) queryMappings(from, to uint64) (found []mapping, err error) {
	fd, err := unix.Open(t.proc("maps"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	name := make([]byte, unix.PathMax)
	for from < to {
		q := procmapQuery{queryFlags: procmapCoveringOrNext, address: from, name: &name[0], nameSize: uint32(len(name))}
		if to == math.MaxUint64 {
			q.queryFlags |= procmapShared // for a short range, the kernel would search far past its end
		}
		q.size = uint64(unsafe.Sizeof(q))
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), procmapQueryRequest, uintptr(unsafe.Pointer(&q)))
		if errno == unix.ENOENT || errno == 0 && q.start >= to {
			break
		}
		if errno != 0 {
			return nil, errno
		}
		m := mapping{start: max(q.start, from), end: min(q.end, to), writable: q.flags&procmapWritable != 0}
		from = m.end
		if q.flags&procmapShared != 0 {
			m.offset = q.offset + m.start - q.start
			m.id = feed.FileID{Device: unix.Mkdev(q.major, q.minor), Inode: q.inode}
			m.path = unix.ByteSliceToString(name[:q.nameSize])
			found = append(found, m)
		}
	}
	return found, nil
}

// mayWriteAt reports whether the mapping at an address could be made writable, which
// is so if its descriptor was open for writing. Only smaps shows that, as the flag "mw".
func (t thread) mayWriteAt(address uint64) (bool, error) {
	smaps, err := os.Open(t.proc("smaps"))
	if err != nil {
		return false, err
	}
	defer smaps.Close()
	covers := false
	lines := bufio.NewScanner(smaps)
	for lines.Scan() {
		first, rest, _ := strings.Cut(lines.Text(), " ")
		if start, end, ok := parseSpan(first); ok {
			covers = start <= address && address < end
		}
		if first == "VmFlags:" && covers {
			return slices.Contains(strings.Fields(rest), "mw"), nil
		}
	}
	return false, lines.Err()
}

// parseSpan reads the addresses that begin a line of maps.
func parseSpan(span string) (start, end uint64, ok bool) {
	low, high, _ := strings.Cut(span, "-")
	start, startErr := strconv.ParseUint(low, 16, 64)
	end, endErr := strconv.ParseUint(high, 16, 64)
	return start, end, startErr == nil && endErr == nil
}

func (t thread) openMaps() (io.ReadCloser, error) { return os.Open(t.proc("maps")) }

// sharedMappings returns the parts of shared mappings between two addresses.
//
// While another thread splits or merges a mapping, as madvise does, the kernel's
// list can leave part of it out, and a sync of that part would go unrecorded. So
// a hole in the range is believed only if every reading has one. The whole address
// space always has holes, and is read once.
func sharedMappings(openMaps func() (io.ReadCloser, error), from, to uint64) (found []mapping, err error) {
	const readings = 5
	for range readings {
		maps, err := openMaps()
		if err != nil {
			return nil, err
		}
		var listed uint64
		found, listed, err = readMappings(maps, from, to)
		maps.Close()
		if err != nil || listed == to-from || to == math.MaxUint64 {
			return found, err
		}
	}
	return found, nil
}

// readMappings also returns how many bytes of the range are mapped in any way.
func readMappings(maps io.Reader, from, to uint64) (found []mapping, listed uint64, err error) {
	lines := bufio.NewScanner(maps)
	for from < to && lines.Scan() {
		span, rest, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		start, end, _ := parseSpan(string(span))
		if end <= from {
			continue
		}
		if start >= to {
			break
		}
		m := mapping{start: max(start, from), end: min(end, to)}
		listed += m.end - m.start
		from = m.end // so that a part which is listed twice counts once
		if len(rest) < 4 || rest[3] != 's' {
			continue
		}
		var major, minor uint32
		if _, err := fmt.Sscanf(string(rest[4:]), "%x %x:%x %d", &m.offset, &major, &minor, &m.id.Inode); err != nil {
			return nil, 0, fmt.Errorf("the mapping %q: %w", lines.Text(), err)
		}
		m.offset += m.start - start
		m.writable = rest[1] == 'w'
		m.id.Device = unix.Mkdev(major, minor)
		if i := bytes.IndexByte(rest, '/'); i >= 0 {
			m.path = string(rest[i:])
		}
		found = append(found, m)
	}
	return found, listed, lines.Err()
}

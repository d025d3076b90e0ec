//go:build linux && (amd64 || arm64)

package supervisor

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// A mapping is part of a file, shared in memory.
type mapping struct {
	start, end, offset uint64
	id                 feed.FileID
	path               string
}

func (t thread) openMaps() (io.ReadCloser, error) { return os.Open(t.proc("maps")) }

// sharedMappings returns the parts of shared mappings between two addresses.
//
// While another thread splits or merges a mapping, as madvise does, the kernel's
// list can leave part of it out, and a sync of that part would go unrecorded. So
// a hole in the range is believed only if every reading has one.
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
		if err != nil || listed == to-from {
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
		low, high, _ := strings.Cut(string(span), "-")
		start, _ := strconv.ParseUint(low, 16, 64)
		end, _ := strconv.ParseUint(high, 16, 64)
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
		m.id.Device = unix.Mkdev(major, minor)
		if i := bytes.IndexByte(rest, '/'); i >= 0 {
			m.path = string(rest[i:])
		}
		found = append(found, m)
	}
	return found, listed, lines.Err()
}

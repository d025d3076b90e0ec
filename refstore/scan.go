package refstore

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"example.com/commitlab/refstore/internal/disk"
	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/stream"
)

const (
	firstWindow   = 16 << 10
	largestWindow = 512 << 10
)

var errNoFile = errors.New("the file is missing or empty")

// A scanner reads the log for recovery. It uses no mapping, because touching a
// hole through one needs free space on some file systems.
type scanner struct {
	log      *stream.Stream
	sumsFrom int64

	file   *disk.File
	base   int64
	window []byte
	at     int64 // the position of the window
	stride int64 // how much the next read takes in
}

// An ending is where a scan stopped, and why no record is there.
type ending struct {
	pos    int64
	reason error
}

func (sc *scanner) close() {
	if sc.file != nil {
		sc.file.Close()
		sc.file = nil
	}
}

// bytes returns size bytes of one file. They are valid until the next call.
func (sc *scanner) bytes(pos, size int64) ([]byte, error) {
	if pos < sc.at || pos+size > sc.at+int64(len(sc.window)) {
		if err := sc.load(pos, size); err != nil {
			sc.window = sc.window[:0]
			return nil, err
		}
	}
	return sc.window[pos-sc.at:][:size], nil
}

func (sc *scanner) load(pos, size int64) (err error) {
	if sc.file == nil || sc.base != sc.log.Base(pos) {
		sc.close()
		sc.file, err = openWritten(sc.log, pos)
		if err != nil {
			return err
		}
		sc.base = sc.log.Base(pos)
	}
	// The reads grow, so that a short tail costs little and a long log is read in large pieces.
	sc.stride = min(max(2*sc.stride, firstWindow), largestWindow)
	size = min(max(size, sc.stride), sc.log.Limit(pos)-pos)
	sc.window = slices.Grow(sc.window[:0], int(size))[:size]
	sc.at = pos
	return sc.file.ReadAt(sc.window, pos-sc.base)
}

// openWritten opens the file that holds pos, or fails with errNoFile.
func openWritten(files *stream.Stream, pos int64) (*disk.File, error) {
	f, err := files.Open(pos)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoFile
	} else if err != nil {
		return nil, err
	}
	if size, err := f.Size(); err != nil || size == 0 {
		f.Close()
		return nil, cmp.Or(err, errNoFile)
	}
	return f, nil
}

// header checks the start of the record or blank at pos, and returns its length. Bytes
// that are no record give invalid, and a failure to read them gives err.
func (sc *scanner) header(pos int64) (size int64, blank bool, invalid, err error) {
	room := sc.log.Limit(pos) - pos
	raw, err := sc.bytes(pos, min(room, format.MaxHeaderSize))
	if errors.Is(err, errNoFile) {
		return 0, false, err, nil
	} else if err != nil {
		return 0, false, nil, err
	}
	size, blank, invalid = format.Peek(raw, room)
	if blank || invalid != nil {
		return size, blank, invalid, nil
	}
	if !format.ClaimsPosition(raw, pos) {
		return 0, false, format.ErrPosition, nil
	}
	// A damaged size must not decide how much memory the scan takes.
	if size > largestWindow && !format.BodyFills(raw, size) {
		return 0, false, format.ErrLength, nil
	}
	return size, false, nil, nil
}

// next is header, and also decodes the record. With verify unset, the record has
// been verified before.
func (sc *scanner) next(pos int64, record *format.Record, verify bool) (size int64, blank bool, invalid, err error) {
	size, blank, invalid, err = sc.header(pos)
	if blank || invalid != nil || err != nil {
		return size, blank, invalid, err
	}
	raw, err := sc.bytes(pos, size)
	if err != nil {
		return 0, false, nil, err
	}
	if !verify {
		return size, false, record.Parse(raw), nil
	}
	return size, false, record.Decode(raw, pos, pos >= sc.sumsFrom), nil
}

// scan visits each record from pos, up to limit or the first invalid one.
func (sc *scanner) scan(pos, limit int64, verify bool, visit func(*format.Record, format.Entry) error) (ending, error) {
	var record format.Record
	for pos < limit {
		size, blank, invalid, err := sc.next(pos, &record, verify)
		if invalid != nil || err != nil {
			return ending{pos, invalid}, err
		}
		if !blank {
			entry, invalid := record.Entry()
			if invalid != nil {
				return ending{pos, invalid}, nil
			}
			if err := visit(&record, entry); err != nil {
				return ending{}, err
			}
		}
		pos += size
	}
	return ending{pos: pos}, nil
}

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// An index entry is the position at which a record ends, as a little-endian uint64.
const entryBytes = 8

// segment is a log file and its index.
type segment struct {
	base       int64 // the offset of its first record
	log, index *os.File
	ends       []int64 // the index, in memory
}

func segmentPath(dir string, base int64, suffix string) string {
	return filepath.Join(dir, fmt.Sprintf("%020d%s", base, suffix))
}

// listSegments returns the bases of a folder's segments, lowest first.
func listSegments(dir string) ([]int64, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var bases []int64
	for _, entry := range entries {
		digits, isLog := strings.CutSuffix(entry.Name(), ".log")
		if !isLog {
			continue
		}
		base, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%q in %s is not named after an offset", entry.Name(), dir)
		}
		bases = append(bases, base)
	}
	return bases, nil
}

func openSegment(dir string, base int64, flags int) (*segment, error) {
	log, err := os.OpenFile(segmentPath(dir, base, ".log"), os.O_RDWR|flags, 0o644)
	if err != nil {
		return nil, err
	}
	index, err := os.OpenFile(segmentPath(dir, base, ".idx"), os.O_RDWR|flags, 0o644)
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return &segment{base: base, log: log, index: index}, nil
}

// removeSegment takes the index first, because only a log is found again after a crash.
func removeSegment(dir string, base int64) error {
	if err := os.Remove(segmentPath(dir, base, ".idx")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Remove(segmentPath(dir, base, ".log"))
}

func (s *segment) close() error { return errors.Join(s.log.Close(), s.index.Close()) }

// end is the offset after the segment's last record.
func (s *segment) end() int64 { return s.base + int64(len(s.ends)) }

func (s *segment) size() int64 { return s.position(s.end()) }

// position is where the record with this offset starts, or would start.
func (s *segment) position(offset int64) int64 {
	if offset == s.base {
		return 0
	}
	return s.ends[offset-s.base-1]
}

// write adds records to the log and the index, and syncs neither.
func (s *segment) write(records []record) error {
	var data []byte
	var ends []int64
	for _, r := range records {
		data = append(data, r...)
		ends = append(ends, s.size()+int64(len(data)))
	}
	if _, err := s.log.WriteAt(data, s.size()); err != nil {
		return err
	}
	if err := s.writeIndex(s.end(), ends); err != nil {
		return err
	}
	s.ends = append(s.ends, ends...)
	return nil
}

func (s *segment) writeIndex(from int64, ends []int64) error {
	var entries []byte
	for _, end := range ends {
		entries = binary.LittleEndian.AppendUint64(entries, uint64(end))
	}
	_, err := s.index.WriteAt(entries, (from-s.base)*entryBytes)
	return err
}

// loadIndex reads the entries for the offsets below end, from a log of logBytes.
func (s *segment) loadIndex(end, logBytes int64) error {
	if end-s.base > logBytes/headerBytes {
		return fmt.Errorf("%s is too short to reach offset %d", s.log.Name(), end)
	}
	entries, err := readRange(s.index, 0, (end-s.base)*entryBytes)
	if err != nil {
		return err
	}
	for ; len(entries) > 0; entries = entries[entryBytes:] {
		position := int64(binary.LittleEndian.Uint64(entries))
		if position <= s.size() || position > logBytes {
			return fmt.Errorf("%s: the entry for offset %d does not fit the log", s.index.Name(), s.end())
		}
		s.ends = append(s.ends, position)
	}
	return nil
}

// cut durably drops the records from end on. It may leave stale index entries,
// which lie above the recovery point and so are never read.
func (s *segment) cut(end int64) error {
	s.ends = s.ends[:end-s.base]
	if err := s.log.Truncate(s.size()); err != nil {
		return err
	}
	return s.log.Sync()
}

func readRange(file *os.File, start, stop int64) ([]byte, error) {
	data := make([]byte, stop-start)
	if _, err := file.ReadAt(data, start); err != nil {
		return nil, fmt.Errorf("bytes %d to %d of %s: %w", start, stop, file.Name(), err)
	}
	return data, nil
}

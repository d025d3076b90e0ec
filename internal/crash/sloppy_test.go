package crash

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"example.com/commitlab/store"
)

// sloppyDriver is a log of one file, which takes no batches and makes the mistake that its option names.
func sloppyDriver() store.Driver {
	return store.Driver{
		Name: "sloppy", Promises: []store.Promise{store.Power}, Open: store.FromLog(openSloppy),
		Describe: func(store.Config) (store.Offer, error) {
			return store.Offer{Claims: []store.Claim{store.FullChecksums}}, nil
		},
	}
}

type sloppyLog struct {
	mistake string
	file    *os.File
	entries [][]byte
}

const sloppyHeader = 8

func openSloppy(config store.Config) (store.Log, error) {
	name := filepath.Join(config.Dir, "log-0")
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	rest, err := os.ReadFile(name)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	l := &sloppyLog{mistake: config.Options["mistake"], file: file}
	end := 0
	for len(rest) > sloppyHeader {
		size := sloppyHeader + int(binary.LittleEndian.Uint32(rest))
		if size == sloppyHeader || size > len(rest) || crc32.ChecksumIEEE(rest[sloppyHeader:size]) != binary.LittleEndian.Uint32(rest[4:]) {
			break
		}
		l.entries, rest, end = append(l.entries, rest[sloppyHeader:size]), rest[size:], end+size
	}
	if l.mistake == "two-writes" && len(rest) == sloppyHeader {
		return nil, errors.Join(errors.New("a header has no body"), file.Close())
	}
	if l.mistake == "forgets" {
		l.entries = nil
	}
	if l.mistake == "rewrites" && end > 0 {
		if err := rewrite(file, int64(end)); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	if l.mistake == "cuts-too-much" && len(rest) > 0 {
		l.entries, end = nil, 0
	}
	return l, errors.Join(file.Truncate(int64(end)), file.Sync())
}

// rewrite empties a file before it writes the good part again.
func rewrite(file *os.File, size int64) error {
	good := make([]byte, size)
	if _, err := file.ReadAt(good, 0); err != nil {
		return err
	}
	if err := file.Truncate(0); err != nil {
		return err
	}
	_, err := file.Write(good)
	return err
}

func (l *sloppyLog) Append(entries [][]byte) (int64, error) {
	if len(entries) > 1 {
		return 0, errors.New("no batches")
	}
	record := binary.LittleEndian.AppendUint32(nil, uint32(len(entries[0])))
	record = binary.LittleEndian.AppendUint32(record, crc32.ChecksumIEEE(entries[0]))
	if l.mistake == "two-writes" {
		if _, err := l.file.Write(record); err != nil {
			return 0, err
		}
		record = nil
	}
	if _, err := l.file.Write(append(record, entries[0]...)); err != nil && l.mistake != "ignores-errors" {
		return 0, err
	}
	l.entries = append(l.entries, slices.Clone(entries[0]))
	if l.mistake == "no-sync" {
		return int64(len(l.entries) - 1), nil
	}
	return int64(len(l.entries) - 1), l.file.Sync()
}

func (l *sloppyLog) Read(index int64) ([]byte, error) { return l.entries[index], nil }
func (l *sloppyLog) Bounds() (int64, int64, error)    { return 0, int64(len(l.entries)), nil }
func (l *sloppyLog) Sync() error                      { return l.file.Sync() }

// sloppyCloses stands in for a race: it makes a mistake show in only some runs of the same steps.
var sloppyCloses atomic.Int64

func (l *sloppyLog) Close() error {
	var err error
	if l.mistake == "forgets-at-times" && len(l.entries) > 0 && sloppyCloses.Add(1)%3 == 0 {
		err = l.file.Truncate(0)
	}
	return errors.Join(err, l.file.Sync(), l.file.Close())
}

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const hintEntryBytes = 20

// segment is one file of the log. Only the last, the active one, is written to.
type segment struct {
	id   int64
	size int64
	file *os.File
}

func logPath(dir string, id int64) string {
	return filepath.Join(dir, fmt.Sprintf("%012d.log", id))
}

func hintPath(dir string, id int64) string {
	return filepath.Join(dir, fmt.Sprintf("%012d.hint", id))
}

// createSegment makes an empty segment durable, so that a manifest may list it.
// A file left under that name was never listed, and so holds no records.
func createSegment(dir string, id int64) (*segment, error) {
	if err := removeIfPresent(logPath(dir, id)); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(logPath(dir, id), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	err = file.Sync()
	if err == nil {
		err = syncDir(dir)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &segment{id: id, file: file}, nil
}

func syncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func removeIfPresent(path string) error {
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func removeSegments(dir string, segments []*segment) error {
	for _, g := range segments {
		if err := removeIfPresent(hintPath(dir, g.id)); err != nil {
			return err
		}
		if err := removeIfPresent(logPath(dir, g.id)); err != nil {
			return err
		}
	}
	return nil
}

func closeSegments(segments []*segment) error {
	var err error
	for _, g := range segments {
		err = errors.Join(err, g.file.Close())
	}
	return err
}

// writeHint lists the records of a segment that has been synced. The hint itself
// is not synced, because the segment can stand in for it.
func writeHint(dir string, id int64, entries []entry) error {
	data := le.AppendUint64(nil, uint64(id))
	for _, e := range entries {
		data = le.AppendUint32(data, uint32(e.length))
		data = le.AppendUint32(data, uint32(e.queue))
		data = le.AppendUint32(data, uint32(e.count))
		data = le.AppendUint64(data, uint64(e.first))
	}
	return os.WriteFile(hintPath(dir, id), addSum(data), 0o600)
}

// readHint returns the records that a hint lists, and where they end. A missing
// or torn hint lists none. One left by an unfinished roll may list too few.
func readHint(dir string, id int64) (entries []entry, end int64, err error) {
	raw, err := os.ReadFile(hintPath(dir, id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	data, ok := stripSum(raw)
	if !ok || len(data)%hintEntryBytes != 8 || int64(le.Uint64(data)) != id {
		return nil, 0, nil
	}
	for data = data[8:]; len(data) > 0; data = data[hintEntryBytes:] {
		e := entry{
			length:   int64(le.Uint32(data)),
			queue:    int(le.Uint32(data[4:])),
			count:    int(le.Uint32(data[8:])),
			first:    int64(le.Uint64(data[12:])),
			position: end,
		}
		entries = append(entries, e)
		end += e.length
	}
	return entries, end, nil
}

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Every file but the checkpoint is named by a number and one of these suffixes.
const (
	journalSuffix = ".journal"
	tableSuffix   = ".table"
	draftSuffix   = ".draft"
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// folder is the path of the store's folder.
type folder string

type numberedFile struct {
	number uint64
	suffix string
}

func (d folder) path(number uint64, suffix string) string {
	return filepath.Join(string(d), strconv.FormatUint(number, 10)+suffix)
}

// list returns the store's numbered files, in no useful order.
func (d folder) list() ([]numberedFile, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, err
	}
	var files []numberedFile
	for _, entry := range entries {
		suffix := filepath.Ext(entry.Name())
		number, err := strconv.ParseUint(strings.TrimSuffix(entry.Name(), suffix), 10, 64)
		if err == nil {
			files = append(files, numberedFile{number, suffix})
		}
	}
	return files, nil
}

func (d folder) sync() error {
	f, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// writeFile creates a file of the content and its checksum, and syncs it. The
// name is not durable until the folder is synced.
func writeFile(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	content = le.AppendUint32(content, crc32.Checksum(content, castagnoli))
	if _, err := f.Write(content); err != nil {
		return errors.Join(err, f.Close())
	}
	return errors.Join(f.Sync(), f.Close())
}

// verify returns the content of a file that writeFile wrote.
func verify(path string, data []byte) ([]byte, error) {
	n := len(data) - crc32.Size
	if n < 0 || le.Uint32(data[n:]) != crc32.Checksum(data[:n], castagnoli) {
		return nil, fmt.Errorf("%s: bad checksum", path)
	}
	return data[:n], nil
}

// appendEntries encodes entries, which are encoded messages, each after its length.
func appendEntries(buf []byte, entries [][]byte) []byte {
	for _, entry := range entries {
		buf = le.AppendUint32(buf, uint32(len(entry)))
		buf = append(buf, entry...)
	}
	return buf
}

// splitEntries undoes appendEntries. The entries share the memory of data.
func splitEntries(data []byte) ([][]byte, error) {
	var entries [][]byte
	for len(data) > 0 {
		if len(data) < 4 || int(le.Uint32(data)) > len(data)-4 {
			return nil, fmt.Errorf("entry %d is cut short", len(entries))
		}
		end := 4 + int(le.Uint32(data))
		entries = append(entries, slices.Clip(data[4:end]))
		data = data[end:]
	}
	return entries, nil
}

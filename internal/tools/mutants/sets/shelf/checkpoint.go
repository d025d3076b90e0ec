package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
)

// A checkpoint file is replaced whole. Its numbers are little-endian.
//
//	low (8) | point (8) | checksum of those two (4)
const (
	checkpointName  = "checkpoint"
	checkpointBytes = 20
)

// checkpoint says which offsets of a queue are sure to be on the disk.
type checkpoint struct {
	low   int64 // the base of the first segment
	point int64 // the recovery point, which also counts as the end of a batch
}

// readCheckpoint returns the zero checkpoint for a new queue.
func readCheckpoint(dir string) (checkpoint, error) {
	path := filepath.Join(dir, checkpointName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return checkpoint{}, nil
	}
	if err != nil {
		return checkpoint{}, err
	}
	if len(data) != checkpointBytes || binary.LittleEndian.Uint32(data[16:]) != crc32.Checksum(data[:16], castagnoli) {
		return checkpoint{}, fmt.Errorf("damaged checkpoint in %s", path)
	}
	return checkpoint{
		low:   int64(binary.LittleEndian.Uint64(data)),
		point: int64(binary.LittleEndian.Uint64(data[8:])),
	}, nil
}

func (c checkpoint) write(dir string) error {
	data := binary.LittleEndian.AppendUint64(nil, uint64(c.low))
	data = binary.LittleEndian.AppendUint64(data, uint64(c.point))
	data = binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
	path := filepath.Join(dir, checkpointName)
	file, err := os.Create(path + ".tmp")
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		return errors.Join(err, file.Close())
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return syncDir(dir)
}

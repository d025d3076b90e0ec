package main

import (
	"errors"
	"hash/crc32"
	"os"
)

// bounds are a queue's lowest offset and the next that it will give.
type bounds struct{ low, end int64 }

// superblock is a checkpoint. Its file has two slots that are written in turn,
// so that a torn write leaves the checkpoint before it.
type superblock struct {
	serial       int64
	epoch        int64
	lsn          int64 // Replay starts here.
	lastFile     int64 // No later entry file is in use.
	indexEntries int64
	queues       []bounds
}

func (s *superblock) fields() []*int64 {
	fields := []*int64{&s.serial, &s.epoch, &s.lsn, &s.lastFile, &s.indexEntries}
	for i := range s.queues {
		fields = append(fields, &s.queues[i].low, &s.queues[i].end)
	}
	return fields
}

func (s *superblock) slotBytes() int64 { return roundUp(int64(8*len(s.fields())+4), pageBytes) }

// encode returns a slot, which ends in its checksum.
func (s *superblock) encode() []byte {
	slot := make([]byte, s.slotBytes()-4)
	for i, field := range s.fields() {
		le.PutUint64(slot[8*i:], uint64(*field))
	}
	return le.AppendUint32(slot, crc32.ChecksumIEEE(slot))
}

func (s *superblock) save(file *os.File) error {
	if _, err := file.WriteAt(s.encode(), s.serial%2*s.slotBytes()); err != nil {
		return err
	}
	return datasync(file)
}

// loadSuperblock returns the newer of the slots that are whole.
func loadSuperblock(file *os.File, queues int) (*superblock, error) {
	var newest *superblock
	for i := range int64(2) {
		s := &superblock{queues: make([]bounds, queues)}
		slot := make([]byte, s.slotBytes())
		if _, err := file.ReadAt(slot, i*s.slotBytes()); err != nil {
			return nil, err
		}
		if end := len(slot) - 4; le.Uint32(slot[end:]) != crc32.ChecksumIEEE(slot[:end]) {
			continue
		}
		for k, field := range s.fields() {
			*field = int64(le.Uint64(slot[8*k:]))
		}
		if newest == nil || s.serial > newest.serial {
			newest = s
		}
	}
	if newest == nil {
		return nil, errors.New("neither slot of the superblock is whole")
	}
	return newest, nil
}

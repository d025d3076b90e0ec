package main

import (
	"encoding/binary"
	"hash/crc32"

	"example.com/commitlab/store"
)

// A record holds one message. Its numbers are little-endian, and the checksum
// covers all that follows it.
//
//	checksum (4) | size of the record (4) | offset (8) | ends a batch (1) | message
const headerBytes = 17

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// record is a whole record's bytes.
type record []byte

func newRecord(offset int64, m store.Message, endsBatch bool) record {
	r := m.Encode(make([]byte, headerBytes))
	binary.LittleEndian.PutUint32(r[4:], uint32(len(r)))
	binary.LittleEndian.PutUint64(r[8:], uint64(offset))
	if endsBatch {
		r[16] = 1
	}
	binary.LittleEndian.PutUint32(r, crc32.Checksum(r[4:], castagnoli))
	return r
}

// frame returns the record at the start of data, if it fits and has this offset.
// It does not verify the checksum.
func frame(data []byte, offset int64) (record, bool) {
	if len(data) < headerBytes {
		return nil, false
	}
	size := int64(binary.LittleEndian.Uint32(data[4:]))
	if size < headerBytes || size > int64(len(data)) || int64(binary.LittleEndian.Uint64(data[8:])) != offset {
		return nil, false
	}
	return data[:size], true
}

func (r record) intact() bool {
	return binary.LittleEndian.Uint32(r) == crc32.Checksum(r[4:], castagnoli)
}

func (r record) endsBatch() bool { return r[16] == 1 }

func (r record) message() (store.Message, error) { return store.DecodeMessage(r[headerBytes:]) }

package main

import (
	"hash/crc32"
	"os"
)

// A record is a header and the entries of one batch, padded to recordAlign. The
// header holds a checksum, the length, the LSN, the epoch, the queue and the
// first offset.
const (
	headerBytes = 32
	recordAlign = 256
)

// journal is a ring. A log sequence number (LSN) counts the bytes ever put in it.
type journal struct {
	file  *os.File
	size  int64
	tail  int64  // The last durable checkpoint covers everything below this LSN.
	head  int64  // The next record gets this LSN.
	epoch uint32 // Each open begins an epoch, so records behind a torn one stay dead.
}

type batch struct {
	queue   int
	first   int64
	entries [][]byte
}

func (b batch) recordBytes() int64 {
	n := int64(headerBytes)
	for _, entry := range b.entries {
		n += 4 + int64(len(entry))
	}
	return n
}

func recordSum(record []byte) uint32 { return crc32.ChecksumIEEE(record[4:]) }

func (j *journal) hasRoom(length int64) bool {
	return j.head+roundUp(length, recordAlign)-j.tail <= j.size
}

func (j *journal) append(b batch) error {
	record := make([]byte, headerBytes, b.recordBytes())
	for _, entry := range b.entries {
		record = append(le.AppendUint32(record, uint32(len(entry))), entry...)
	}
	le.PutUint32(record[4:], uint32(len(record)))
	le.PutUint64(record[8:], uint64(j.head))
	le.PutUint32(record[16:], j.epoch)
	le.PutUint32(record[20:], uint32(b.queue))
	le.PutUint64(record[24:], uint64(b.first))
	le.PutUint32(record, recordSum(record))
	if err := j.transfer(j.file.WriteAt, record, j.head); err != nil {
		return err
	}
	j.head += roundUp(int64(len(record)), recordAlign)
	return nil
}

// transfer reads or writes at an LSN, in two parts if the ring ends in between.
func (j *journal) transfer(call func([]byte, int64) (int, error), data []byte, lsn int64) error {
	at := lsn % j.size
	fits := min(int64(len(data)), j.size-at)
	_, err := call(data[:fits], at)
	if err == nil && fits < int64(len(data)) {
		_, err = call(data[fits:], 0)
	}
	return err
}

// next reads the record at the head and moves past it. It finds none at the journal's end.
func (j *journal) next() (b batch, found bool, err error) {
	header := make([]byte, headerBytes)
	if err := j.transfer(j.file.ReadAt, header, j.head); err != nil {
		return b, false, err
	}
	length := int64(le.Uint32(header[4:]))
	current := int64(le.Uint64(header[8:])) == j.head && le.Uint32(header[16:]) == j.epoch
	if !current || length < headerBytes || length > j.size {
		return b, false, nil
	}
	record := make([]byte, length)
	if err := j.transfer(j.file.ReadAt, record, j.head); err != nil {
		return b, false, err
	}
	if le.Uint32(record) != recordSum(record) {
		return b, false, nil
	}
	b.queue, b.first = int(le.Uint32(record[20:])), int64(le.Uint64(record[24:]))
	for rest := record[headerBytes:]; len(rest) > 0; {
		if len(rest) < 4 || int64(le.Uint32(rest)) > int64(len(rest)-4) {
			return b, false, nil
		}
		end := 4 + le.Uint32(rest)
		b.entries, rest = append(b.entries, rest[4:end]), rest[end:]
	}
	j.head += roundUp(length, recordAlign)
	return b, true, nil
}

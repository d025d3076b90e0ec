package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
)

// A record is a checksum, a length and a payload. The payload is a batch, or it
// is empty in the seal, which ends a journal that is complete.
const (
	recordHeaderBytes = 8
	batchHeaderBytes  = 12 // the queue and the first offset
)

// batch is the messages of one append.
type batch struct {
	queue   int
	first   int64
	entries [][]byte
}

// journal is the file that appends go to.
type journal struct {
	file   *os.File
	number uint64
	size   int64 // where the next record goes; a recycled file may be longer
	synced int64
}

// recordSum covers a record's place as well as its bytes, so that what a
// recycled file held in its earlier life is not taken for a record.
func recordSum(number uint64, position int64, record []byte) uint32 {
	place := le.AppendUint64(nil, uint64(position))
	place = le.AppendUint64(place, number)
	return crc32.Update(crc32.Checksum(place, castagnoli), castagnoli, record[crc32.Size:])
}

// startJournal makes a journal with a durable name, out of the retired journal
// spare unless that is 0.
func startJournal(dir folder, number, spare uint64) (*journal, error) {
	path := dir.path(number, journalSuffix)
	flags := os.O_WRONLY
	if spare == 0 {
		flags |= os.O_CREATE | os.O_EXCL
	} else if err := os.Rename(dir.path(spare, journalSuffix), path); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, flags, 0o644)
	if err != nil {
		return nil, err
	}
	if err := dir.sync(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &journal{file: f, number: number}, nil
}

// frame adds a record to buf, which is to be written at the journal's end.
func (j *journal) frame(buf, payload []byte) []byte {
	start := len(buf)
	buf = le.AppendUint32(buf, 0)
	buf = le.AppendUint32(buf, uint32(len(payload)))
	buf = append(buf, payload...)
	le.PutUint32(buf[start:], recordSum(j.number, j.size+int64(start), buf[start:]))
	return buf
}

// frameBatch adds a batch as one record, so that it survives whole or not at all.
func (j *journal) frameBatch(buf []byte, b batch) []byte {
	payload := le.AppendUint32(nil, uint32(b.queue))
	payload = le.AppendUint64(payload, uint64(b.first))
	return j.frame(buf, appendEntries(payload, b.entries))
}

func (j *journal) write(records []byte) error {
	if _, err := j.file.WriteAt(records, j.size); err != nil {
		return err
	}
	j.size += int64(len(records))
	return nil
}

func (j *journal) sync() error {
	if j.synced == j.size {
		return nil
	}
	if err := j.file.Sync(); err != nil {
		return err
	}
	j.synced = j.size
	return nil
}

// seal ends the journal durably. Only then may the next one be started, so only
// the newest journal can have a torn tail.
func (j *journal) seal() error {
	if err := j.write(j.frame(nil, nil)); err != nil {
		return err
	}
	return j.sync()
}

// readJournal returns the batches before the seal or the first bad record.
func readJournal(dir folder, number uint64) (batches []batch, sealed bool, err error) {
	path := dir.path(number, journalSuffix)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, false, err
	}
	for position := 0; len(data)-position >= recordHeaderBytes; {
		rest := data[position:]
		length := int(le.Uint32(rest[crc32.Size:]))
		if length > len(rest)-recordHeaderBytes {
			break
		}
		record := rest[:recordHeaderBytes+length]
		if le.Uint32(record) != recordSum(number, int64(position), record) {
			break
		}
		if length == 0 {
			return batches, true, nil
		}
		b, err := decodeBatch(record[recordHeaderBytes:])
		if err != nil {
			return nil, false, fmt.Errorf("%s at byte %d: %w", path, position, err)
		}
		batches = append(batches, b)
		position += len(record)
	}
	return batches, false, nil
}

func decodeBatch(payload []byte) (batch, error) {
	if len(payload) < batchHeaderBytes {
		return batch{}, errors.New("the batch's header is cut short")
	}
	entries, err := splitEntries(payload[batchHeaderBytes:])
	return batch{int(le.Uint32(payload)), int64(le.Uint64(payload[4:])), entries}, err
}

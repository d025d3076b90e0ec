package main

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"example.com/commitlab/store"
)

// A record starts with its checksum, its whole length, its queue and its count of
// messages (four bytes each), and then its first offset (eight bytes).
const (
	headerBytes    = 24
	maxRecordBytes = 1 << 30
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("damaged")
)

// entry describes one record. With a count of zero, the record cuts its queue so
// that first is the next offset.
type entry struct {
	queue, count     int
	first            int64
	position, length int64
}

// encodeBatch returns a record whose header is still blank.
func encodeBatch(messages []store.Message) []byte {
	record := make([]byte, headerBytes)
	for _, m := range messages {
		for _, field := range [][]byte{m.Body, m.Tag, m.Key} {
			record = binary.AppendUvarint(record, uint64(len(field)))
			record = append(record, field...)
		}
	}
	return record
}

// decodeMessage returns the first message in payload, and what follows it.
func decodeMessage(payload []byte) (store.Message, []byte, error) {
	var fields [3][]byte
	for i := range fields {
		length, used := binary.Uvarint(payload)
		if used <= 0 || length > uint64(len(payload)-used) {
			return store.Message{}, nil, errDamaged
		}
		payload = payload[used:]
		fields[i] = payload[:length]
		payload = payload[length:]
	}
	return store.Message{Body: fields[0], Tag: fields[1], Key: fields[2]}, payload, nil
}

// recordSum covers the record's place too, so that it is valid nowhere else.
func recordSum(record []byte, id, position int64) uint32 {
	place := le.AppendUint64(nil, uint64(id))
	place = le.AppendUint64(place, uint64(position))
	return crc32.Update(crc32.Checksum(place, castagnoli), castagnoli, record[4:])
}

func fillHeader(record []byte, id int64, e entry) {
	le.PutUint32(record[4:], uint32(e.length))
	le.PutUint32(record[8:], uint32(e.queue))
	le.PutUint32(record[12:], uint32(e.count))
	le.PutUint64(record[16:], uint64(e.first))
	le.PutUint32(record, recordSum(record, id, e.position))
}

// parseRecord describes the record that data starts with, if it is whole.
func parseRecord(data []byte, id, position int64) (entry, bool) {
	if len(data) < headerBytes {
		return entry{}, false
	}
	length := int64(le.Uint32(data[4:]))
	if length < headerBytes || length > int64(len(data)) {
		return entry{}, false
	}
	if le.Uint32(data) != recordSum(data[:length], id, position) {
		return entry{}, false
	}
	return entry{
		queue:    int(le.Uint32(data[8:])),
		count:    int(le.Uint32(data[12:])),
		first:    int64(le.Uint64(data[16:])),
		position: position,
		length:   length,
	}, true
}

// scan returns the records before the first bad one, and where they end.
func scan(data []byte, id int64) (entries []entry, end int64) {
	for {
		e, ok := parseRecord(data[end:], id, end)
		if !ok {
			return entries, end
		}
		entries = append(entries, e)
		end += e.length
	}
}

// addSum appends the checksum that ends a manifest or a hint file.
func addSum(data []byte) []byte {
	return le.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func stripSum(data []byte) ([]byte, bool) {
	end := len(data) - 4
	if end <= 0 {
		return nil, false
	}
	return data[:end], le.Uint32(data[end:]) == crc32.Checksum(data[:end], castagnoli)
}

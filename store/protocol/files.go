package protocol

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Sizes in bytes of the fixed parts of the binary files.
const (
	RecordSize     = 32
	TimingSize     = 16
	StampSize      = 8
	scanHeaderSize = 24
)

// maxScannedBytes keeps a garbled length from becoming an allocation.
const maxScannedBytes = 64 << 20

var order = binary.LittleEndian

// Span is a part of a run's data file.
type Span struct{ Start, Length uint32 }

// Record is one message in a run's ops file. Count is the size of the append
// that starts here, and is ignored in the later records of a batch.
type Record struct {
	Queue, Count   uint32
	Body, Tag, Key Span
}

// EncodeRecords returns the content of an ops file.
func EncodeRecords(records []Record) []byte {
	file := make([]byte, 0, len(records)*RecordSize)
	for _, r := range records {
		for _, field := range [...]uint32{
			r.Queue, r.Count, r.Body.Start, r.Body.Length, r.Tag.Start, r.Tag.Length, r.Key.Start, r.Key.Length,
		} {
			file = order.AppendUint32(file, field)
		}
	}
	return file
}

// DecodeRecords parses an ops file.
func DecodeRecords(file []byte) ([]Record, error) {
	if len(file)%RecordSize != 0 {
		return nil, fmt.Errorf("%d bytes are not a whole number of %d-byte records", len(file), RecordSize)
	}
	records := make([]Record, len(file)/RecordSize)
	for i := range records {
		field := func(n int) uint32 { return order.Uint32(file[i*RecordSize+4*n:]) }
		records[i] = Record{field(0), field(1), Span{field(2), field(3)}, Span{field(4), field(5)}, Span{field(6), field(7)}}
	}
	return records, nil
}

// Scanned is one message in a scan's output.
type Scanned struct {
	Queue          int
	Offset         int64
	Body, Tag, Key []byte
}

// Append adds the message's encoding to buf.
func (m Scanned) Append(buf []byte) []byte {
	buf = order.AppendUint32(buf, uint32(m.Queue))
	buf = order.AppendUint64(buf, uint64(m.Offset))
	buf = order.AppendUint32(buf, uint32(len(m.Body)))
	buf = order.AppendUint32(buf, uint32(len(m.Tag)))
	buf = order.AppendUint32(buf, uint32(len(m.Key)))
	buf = append(buf, m.Body...)
	buf = append(buf, m.Tag...)
	return append(buf, m.Key...)
}

// ReadScan calls visit for each message in a scan's output. The message's
// slices are valid only during the call.
func ReadScan(r io.Reader, visit func(Scanned)) error {
	in := bufio.NewReaderSize(r, 32<<10)
	var header [scanHeaderSize]byte
	var content []byte
	for position := int64(0); ; position += scanHeaderSize + int64(len(content)) {
		if _, err := io.ReadFull(in, header[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("byte %d: header of a message: %w", position, err)
		}
		body := int64(order.Uint32(header[12:]))
		tag := int64(order.Uint32(header[16:]))
		key := int64(order.Uint32(header[20:]))
		size := body + tag + key
		if size > maxScannedBytes {
			return fmt.Errorf("byte %d: a message of %d bytes is over the limit of %d", position, size, maxScannedBytes)
		}
		if int64(cap(content)) < size {
			content = make([]byte, size)
		}
		content = content[:size]
		if _, err := io.ReadFull(in, content); err != nil {
			return fmt.Errorf("byte %d: content of a message of %d bytes: %w", position, size, err)
		}
		visit(Scanned{
			Queue: int(order.Uint32(header[:])), Offset: int64(order.Uint64(header[4:])),
			Body: content[:body], Tag: content[body : body+tag], Key: content[body+tag:],
		})
	}
}

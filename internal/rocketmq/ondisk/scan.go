package ondisk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
)

const (
	// maxRecordBytes bounds a buffer. RocketMQ's default limit is 4 MiB.
	maxRecordBytes = 64 << 20

	scanChunkBytes  = 512 << 10
	walkChunkBytes  = 16 << 10
	maxChunksAhead  = 8
	searchStepBytes = 64 << 10
	lookupBytes     = 4 << 10
)

// chunk is a run of whole records, and the buffer that they lie in.
type chunk struct {
	buf       []byte
	records   []Record
	inspected chan struct{}
}

func (c *chunk) inspect() {
	for i := range c.records {
		if c.records[i].raw != nil {
			c.records[i].inspect()
		}
	}
}

// scanner cuts the log into chunks.
type scanner struct {
	log        *Stream
	position   int64
	chunkBytes int64
	pastDamage bool // search for records beyond bytes that form none
	done       bool
	scratch    []byte
}

// next fills c with at least one record, sound or not.
func (s *scanner) next(c *chunk) error {
	c.records = c.records[:0]
	for want := s.chunkBytes; len(c.records) == 0; {
		if rest := s.log.from(s.position); len(rest) == 0 {
			s.emit(c, MissingFile, s.position, true)
		} else if rest[0].Start > s.position {
			s.emit(c, MissingFile, rest[0].Start, false)
		} else {
			needed, err := s.frameChunk(c, want, rest[0].Start+s.log.FileSize)
			if err != nil {
				return err
			}
			want = max(s.chunkBytes, needed)
		}
	}
	return nil
}

// frameChunk reads up to want bytes and frames the records in them. If the
// next record did not fit, it returns the bytes that this one needs.
func (s *scanner) frameChunk(c *chunk, want, fileEnd int64) (needed int64, err error) {
	length := min(want, fileEnd-s.position)
	c.buf = slices.Grow(c.buf[:0], int(length+maxHeaderBytes))[:length+maxHeaderBytes]
	if err := s.log.read(c.buf, s.position); err != nil {
		return 0, err
	}
	for data := c.buf; len(data) >= maxHeaderBytes; {
		left := fileEnd - s.position
		if left >= blankBytes && be.Uint32(data[4:]) == magicBlank && int64(be.Uint32(data)) <= left {
			s.position = fileEnd
			return 0, nil
		}
		size := statedSize(data)
		if size == 0 || size+blankBytes > left {
			return 0, s.skipDamage(c, data)
		}
		if size > maxRecordBytes {
			path, offset := s.log.Locate(s.position)
			return 0, fmt.Errorf("%s: the record at byte %d has %d bytes, and the limit is %d MiB", path, offset, size, maxRecordBytes>>20)
		}
		if size+blankBytes > int64(len(data)) {
			return size, nil
		}
		c.records = append(c.records, Record{})
		if last := len(c.records) - 1; !c.records[last].frame(data[:size], s.position) {
			c.records = c.records[:last]
			return 0, s.skipDamage(c, data)
		}
		s.position, data = s.position+size, data[size:]
	}
	return 0, nil
}

// emit adds a flaw that reaches from the present position to end.
func (s *scanner) emit(c *chunk, flaw Flaw, end int64, last bool) {
	c.records = append(c.records, Record{Position: s.position, Size: end - s.position, Flaw: flaw})
	s.position, s.done = end, last
}

// skipDamage moves from bytes that form no record, which begin with head, to
// the next header that states its own position.
func (s *scanner) skipDamage(c *chunk, head []byte) error {
	flaw := Unwritten
	if !allZero(head[:blankBytes]) {
		flaw = BadFrame
	}
	if !s.pastDamage {
		s.emit(c, flaw, s.position, true)
		return nil
	}
	s.scratch = slices.Grow(s.scratch[:0], searchStepBytes+maxHeaderBytes)[:searchStepBytes+maxHeaderBytes]
	for from, written := s.position, s.position; ; {
		found, err := s.log.nextNonZero(from, math.MaxInt64, s.scratch)
		if err != nil {
			return err
		}
		if found == math.MaxInt64 {
			s.emit(c, flaw, written, true)
			return nil
		}
		// A header's size field may begin with three zeros.
		fileStart := found - found%s.log.FileSize
		start := max(found-3, fileStart, s.position)
		if err := s.log.read(s.scratch, start); err != nil {
			return err
		}
		header := findHeader(s.scratch, start, s.position)
		if header < 0 || found < header {
			flaw = BadFrame
		}
		if header >= 0 {
			s.emit(c, flaw, header, false)
			return nil
		}
		written = start + int64(len(bytes.TrimRight(s.scratch[:searchStepBytes], "\x00")))
		from = min(start+searchStepBytes, fileStart+s.log.FileSize)
	}
}

// findHeader returns the first position above after at which data, read at
// start, has a header that states that very position, or -1. The stated
// position keeps a record inside another's body from being taken for real.
func findHeader(data []byte, start, after int64) int64 {
	magicPrefix := be.AppendUint32(nil, magicV1)[:3]
	for at := 0; ; at++ {
		step := bytes.Index(data[at+4:], magicPrefix)
		at += step
		if step < 0 || at+maxHeaderBytes > len(data) {
			return -1
		}
		if position := start + int64(at); position > after && int64(be.Uint64(data[at+28:])) == position && statedSize(data[at:]) > 0 {
			return position
		}
	}
}

// Walk calls visit for each record from the start of the log, until visit returns
// false or has seen the first bytes that form no record. Unlike [Folder.Scan] it
// starts no goroutine and reads little at a time, which suits small folders.
func (f *Folder) Walk(visit func(*Record) bool) error {
	s := scanner{log: &f.Log, position: f.Log.Start(), chunkBytes: walkChunkBytes}
	var c chunk
	for !s.done {
		if err := s.next(&c); err != nil {
			return err
		}
		c.inspect()
		for i := range c.records {
			if !visit(&c.records[i]) {
				return nil
			}
		}
	}
	return nil
}

// Scan calls visit for each record from a position on, and for each stretch of
// damage between them. The last call always has a flaw: it is what follows the
// last record, with Size 0 if nothing does. A Record is valid during its call only.
// The scan ends early if visit returns false or an error.
func (f *Folder) Scan(ctx context.Context, from int64, visit func(*Record) (more bool, err error)) error {
	ctx, cancel := context.WithCancel(ctx)
	ahead := min(maxChunksAhead, 2*runtime.GOMAXPROCS(0))
	free, framed := make(chan *chunk, ahead), make(chan *chunk, ahead)
	for range ahead {
		free <- &chunk{}
	}
	var readErr error
	go func() {
		defer close(framed)
		readErr = f.readAhead(ctx, from, free, framed)
	}()
	var visitErr error
	stopped := false
	for c := range framed {
		<-c.inspected
		for i := 0; i < len(c.records) && !stopped; i++ {
			more, err := visit(&c.records[i])
			stopped = !more || err != nil
			visitErr = err
		}
		if stopped {
			cancel()
		}
		free <- c
	}
	cancel()
	if stopped {
		return visitErr
	}
	return errors.Join(readErr, f.Err())
}

// readAhead frames chunks in order, and has each checksummed on the side.
func (f *Folder) readAhead(ctx context.Context, from int64, free chan *chunk, framed chan<- *chunk) error {
	s := scanner{log: &f.Log, position: from, chunkBytes: scanChunkBytes, pastDamage: true}
	for !s.done {
		c := <-free
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.next(c); err != nil {
			return err
		}
		c.inspected = make(chan struct{})
		go func() {
			defer close(c.inspected)
			c.inspect()
		}()
		framed <- c
		if cap(c.buf) > maxRecordBytes/maxChunksAhead {
			dropBuffers(free)
		}
	}
	return nil
}

// dropBuffers waits for every chunk to come back and frees its buffer, so that
// huge records are held one at a time.
func dropBuffers(free chan *chunk) {
	for range cap(free) {
		<-free
	}
	for range cap(free) {
		free <- &chunk{}
	}
}

// RecordAt returns the record that starts at a position, with a flaw if none
// does. It is valid until the next call.
func (f *Folder) RecordAt(position int64) *Record {
	none := &Record{Position: position, Flaw: BadFrame}
	if position < 0 || position > math.MaxInt64-maxFileBytes {
		return none
	}
	s := scanner{log: &f.Log, position: position, chunkBytes: lookupBytes}
	if err := s.next(&f.lookup); err != nil {
		f.fail(err)
		return none
	}
	record := &f.lookup.records[0]
	if record.Position != position {
		return none
	}
	if record.raw != nil {
		record.inspect()
	}
	return record
}

package conform

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// scanned is what a scan found of one queue.
type scanned struct {
	protocol.Queue
	messages []store.Message // from Min on
}

func (s *tester) scan(digest, stamp bool) []scanned {
	return s.parseScan(s.scanOutput(digest, stamp))
}

// scanOutput returns a scan's reply and the file that it wrote.
func (s *tester) scanOutput(digest, stamp bool) ([]protocol.Queue, []byte) {
	out := s.newPath("scan")
	// The harness uses one file for many scans.
	s.prepared(os.WriteFile(out, bytes.Repeat([]byte("left over from an earlier scan "), 100), 0o644))
	bounds, err := s.driver().Scan(s.ctx, out, queues, digest, stamp)
	s.succeeded(err)
	content, err := os.ReadFile(out)
	s.require(err == nil, "the scan's output: %w", err)
	return bounds, content
}

func (s *tester) parseScan(bounds []protocol.Queue, content []byte) []scanned {
	found := make([]scanned, queues)
	for queue, b := range bounds {
		s.require(b.Error == "", "the scan of queue %d failed: %q", queue, b.Error)
		found[queue].Queue = b
	}
	err := protocol.ReadScan(bytes.NewReader(content), func(m protocol.Scanned) {
		s.require(m.Queue < queues, "the scan wrote a message for queue %d, and the store has %d", m.Queue, queues)
		q := &found[m.Queue]
		next := q.Min + int64(len(q.messages))
		s.require(m.Offset == next, "the scan wrote offset %d of queue %d, where %d was next", m.Offset, m.Queue, next)
		q.messages = append(q.messages, store.Message{Body: bytes.Clone(m.Body), Tag: bytes.Clone(m.Tag), Key: bytes.Clone(m.Key)})
	})
	s.require(err == nil, "the scan's output is malformed, or the file was not emptied first: %w", err)
	for queue, q := range found {
		s.require(q.Max-q.Min == int64(len(q.messages)), "the scan says that queue %d has min %d and max %d (exclusive), and wrote %d messages", queue, q.Min, q.Max, len(q.messages))
	}
	return found
}

// compare requires the scan to hold what was stored, from no higher than expired.
func (s *tester) compare(found []scanned, expired [queues]int64, body func(sent []byte) []byte) {
	for queue, q := range found {
		sent := s.stored[queue]
		s.require(q.Max == int64(len(sent)), "queue %d has max %d, after %d messages were appended to it", queue, q.Max, len(sent))
		s.require(0 <= q.Min && q.Min <= expired[queue], "queue %d has min %d, and nothing from offset %d on was to be dropped", queue, q.Min, expired[queue])
		for i, got := range q.messages {
			offset := q.Min + int64(i)
			same := func(part string, got, want []byte) {
				s.require(bytes.Equal(got, want), "queue %d, offset %d: the %s is %.60q (%d bytes), and should be %.60q (%d bytes)", queue, offset, part, got, len(got), want, len(want))
			}
			same("body", got.Body, body(sent[offset].Body))
			same("tag", got.Tag, sent[offset].Tag)
			same("key", got.Key, sent[offset].Key)
		}
	}
}

var nothingExpired [queues]int64

func whole(body []byte) []byte { return body }

func digest(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(body))
}

func (s *tester) verify() { s.compare(s.scan(false, false), nothingExpired, whole) }

func checkEmptyStore(s *tester) {
	s.create(modestSizes)
	s.do(protocol.OpSync)
	s.do(protocol.OpQuiesce)
	s.succeeded(s.driver().Expire(s.ctx, nothingExpired[:]))
	s.verify()
}

func checkDigests(s *tester) {
	s.create(modestSizes)
	s.append(slices.Concat(singles("a", 6, allQueues...), []batch{{0, []store.Message{{Body: []byte("8 bytes.")}}}})...)
	s.during = "with digest, where the body is the 4 bytes of a CRC-32"
	s.compare(s.scan(true, false), nothingExpired, digest)
	s.during = "with digest and stamp, where the CRC-32 leaves out 8 bytes"
	s.compare(s.scan(true, true), nothingExpired, func(body []byte) []byte { return digest(body[protocol.StampSize:]) })
	s.during = "with stamp alone, which changes nothing"
	s.compare(s.scan(false, true), nothingExpired, whole)
}

func checkScanToPipe(s *tester) {
	s.create(modestSizes)
	// More than a pipe holds.
	s.append(batch{0, []store.Message{{Body: pattern(50_000)}}}, batch{4, []store.Message{{Body: pattern(60_000)}}})
	out := s.newPath("pipe")
	s.prepared(syscall.Mkfifo(out, 0o644))
	// With a writer of our own, the reader sees no end before the driver has come.
	holder, err := os.OpenFile(out, os.O_RDWR, 0)
	s.prepared(err)
	defer holder.Close()
	pipe, err := os.Open(out)
	s.prepared(err)
	defer pipe.Close()

	var content []byte
	read := make(chan error, 1)
	go func() {
		var err error
		content, err = io.ReadAll(io.LimitReader(pipe, 1<<20))
		read <- err
	}()
	bounds, err := s.driver().Scan(s.ctx, out, queues, false, false)
	s.succeeded(err)
	s.prepared(holder.Close())
	select {
	case err := <-read:
		s.prepared(err)
	case <-time.After(s.drivers.Timeout):
		s.succeeded(errors.New("the pipe was still open after the reply"))
	case <-s.ctx.Done():
		return
	}
	s.compare(s.parseScan(bounds, content), nothingExpired, whole)
}

func checkExpire(s *tester) {
	s.create(tinySizes)
	s.append(singles("a", 200, allQueues...)...)
	s.do(protocol.OpSync)
	// One queue loses all that it has, and the later ones keep more and more.
	before := [queues]int64{40, 39, 30, 25, 20}
	s.succeeded(s.driver().Expire(s.ctx, before[:]))
	s.compare(s.scan(false, false), before, whole)
	s.during = "appending after expire"
	s.append(singles("b", queues, allQueues...)...)
	s.compare(s.scan(false, false), before, whole)
}

package bench

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/keyed"
	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/store/protocol"
	"example.com/commitlab/workloads"
)

// lossError says that a store did not give back what it had acknowledged. Like any
// failure it ends the repetition, whose verdict is then violated and not undecided.
type lossError struct{ what string }

func (e *lossError) Error() string { return e.what }

func lost(format string, args ...any) error { return &lossError{fmt.Sprintf(format, args...)} }

func isLoss(err error) bool {
	_, is := errors.AsType[*lossError](err)
	return is
}

// tally stands for a queue's messages in constant space, since a run can write more
// than fits in memory. Two hashes tell changed messages from reordered ones.
type tally struct {
	count   int64
	content uint64 // the same for the same messages in any order
	order   uint64 // differs if the order does
}

func (t *tally) add(fingerprint uint64) {
	const oddMultiplier = 0x9e3779b97f4a7c15
	t.count++
	t.content += fingerprint
	t.order = t.order*oddMultiplier + fingerprint
}

// ledger has a tally for each queue.
type ledger []tally

func (l ledger) ends() []int64 {
	ends := make([]int64, len(l))
	for queue := range l {
		ends[queue] = l[queue].count
	}
	return ends
}

// fingerprinter hashes a message from the CRC-32 of its body, its tag and its key. That
// is what a scan with digests gives, so the bodies need not travel back.
type fingerprinter struct{ buffer []byte }

func (p *fingerprinter) of(digest, tag, key []byte) uint64 {
	p.buffer = append(p.buffer[:0], digest...)
	p.buffer = binary.LittleEndian.AppendUint32(p.buffer, uint32(len(tag))) // marks where the key starts
	p.buffer = append(p.buffer, tag...)
	p.buffer = append(p.buffer, key...)
	return keyed.Sum(0, p.buffer)
}

func fingerprints(traffic workloads.Traffic, stamped bool) []uint64 {
	part := func(span protocol.Span) []byte { return traffic.Data[span.Start:][:span.Length] }
	digests := map[protocol.Span][]byte{}
	prints := make([]uint64, len(traffic.Records))
	var p fingerprinter
	for i, record := range traffic.Records {
		if digests[record.Body] == nil {
			body := part(record.Body)
			if stamped {
				body = body[protocol.StampSize:]
			}
			digests[record.Body] = binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(body))
		}
		prints[i] = p.of(digests[record.Body], part(record.Tag), part(record.Key))
	}
	return prints
}

func sharedQueues(traffic workloads.Traffic, queues int) []bool {
	writer, shared := make([]int, queues), make([]bool, queues)
	for i, producer := range traffic.Producers {
		for _, record := range traffic.Records[producer.First:][:producer.Records] {
			if writer[record.Queue] != 0 && writer[record.Queue] != i+1 {
				shared[record.Queue] = true
			}
			writer[record.Queue] = i + 1
		}
	}
	return shared
}

// compare checks a scan against the ledger. Order is checked only in the queues that
// have one writer, since the timings do not say how several were interleaved.
func (l ledger) compare(scanFile string, bounds []protocol.Queue, shared []bool) error {
	found := make(ledger, len(l))
	var p fingerprinter
	var misplaced error
	err := driver.ReadScanFile(scanFile, func(m protocol.Scanned) {
		switch {
		case misplaced != nil:
		case m.Queue >= len(found):
			misplaced = fmt.Errorf("the scan has a message in queue %d, of %d", m.Queue, len(found))
		case m.Offset != found[m.Queue].count:
			misplaced = lost("queue %d: offset %d was read where %d should be", m.Queue, m.Offset, found[m.Queue].count)
		default:
			found[m.Queue].add(p.of(m.Body, m.Tag, m.Key))
		}
	})
	if err := errors.Join(err, misplaced); err != nil {
		return err
	}
	for queue, want := range l {
		got, bound := found[queue], bounds[queue]
		switch {
		case bound.Error != "":
			return lost("queue %d could not be read back: %s", queue, plain.Line(bound.Error))
		case got.count != want.count:
			return lost("queue %d: %d messages were acknowledged, and %d read back", queue, want.count, got.count)
		case bound.Min != 0 || bound.Max != want.count:
			return lost("queue %d holds %d messages, but gives its offsets as %d to %d", queue, want.count, bound.Min, bound.Max)
		case got.content != want.content:
			return lost("queue %d: the messages read back are not those that were sent", queue)
		case !shared[queue] && got.order != want.order:
			return lost("queue %d: the messages were read back in another order", queue)
		}
	}
	return nil
}

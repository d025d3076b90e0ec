package bench

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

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
	if err := found.addScan(scanFile, func(int, uint64) {}); err != nil {
		return err
	}
	for queue, want := range l {
		if err := want.compareCount(queue, found[queue], bounds[queue], 0); err != nil {
			return err
		}
		if err := want.compareContent(queue, found[queue], shared[queue]); err != nil {
			return err
		}
	}
	return nil
}

// compareRetained is compare for a folder that has had its first messages and one phase
// with retention. A tally cannot forget a message, so the expired ones are made again
// from the script, and counted as found. Which ones those were is known only in a queue
// with one writer. In the others, each message must be one that was sent to that queue.
func (l ledger) compareRetained(scanFile string, bounds []protocol.Queue, s *script) error {
	rounds := make([][]uint64, len(l)) // the fingerprints that each queue's writers go round
	for i, record := range s.traffic.Records {
		rounds[record.Queue] = append(rounds[record.Queue], s.fingerprints[i])
	}
	found := make(ledger, len(l))
	for queue, bound := range bounds {
		// A first offset beyond the messages that could expire is reported below.
		for offset := range min(bound.Min, l[queue].count) {
			if offset == 0 {
				found[queue].add(s.primer.fingerprints[queue])
			} else {
				found[queue].add(rounds[queue][(offset-1)%int64(len(rounds[queue]))])
			}
		}
		rounds[queue] = append(rounds[queue], s.primer.fingerprints[queue])
		slices.Sort(rounds[queue])
	}
	foreign := -1 // a queue with a message that nobody sent to it
	if err := found.addScan(scanFile, func(queue int, fingerprint uint64) {
		if _, sent := slices.BinarySearch(rounds[queue], fingerprint); !sent {
			foreign = queue
		}
	}); err != nil {
		return err
	}
	for queue, want := range l {
		if err := want.compareCount(queue, found[queue], bounds[queue], max(want.count-s.keep[queue], 0)); err != nil {
			return err
		}
		if queue == foreign {
			return changed(queue)
		}
		if s.shared[queue] && bounds[queue].Min > 0 {
			continue
		}
		if err := want.compareContent(queue, found[queue], s.shared[queue]); err != nil {
			return err
		}
	}
	return nil
}

// addScan adds a scan's messages, which must follow on from each queue's count.
func (l ledger) addScan(scanFile string, visit func(queue int, fingerprint uint64)) error {
	var p fingerprinter
	var misplaced error
	err := driver.ReadScanFile(scanFile, func(m protocol.Scanned) {
		switch {
		case misplaced != nil:
		case m.Queue >= len(l):
			misplaced = fmt.Errorf("the scan has a message in queue %d, of %d", m.Queue, len(l))
		case m.Offset != l[m.Queue].count:
			misplaced = lost("queue %d: offset %d was read where %d should be", m.Queue, m.Offset, l[m.Queue].count)
		default:
			fingerprint := p.of(m.Body, m.Tag, m.Key)
			l[m.Queue].add(fingerprint)
			visit(m.Queue, fingerprint)
		}
	})
	return errors.Join(err, misplaced)
}

// compareCount checks how many messages a queue has, of which those below mayExpire may be gone.
func (t tally) compareCount(queue int, got tally, bound protocol.Queue, mayExpire int64) error {
	switch {
	case bound.Error != "":
		return lost("queue %d could not be read back: %s", queue, plain.Line(bound.Error))
	case got.count != t.count:
		return lost("queue %d: %d messages were acknowledged, and %d read back", queue, t.count, got.count)
	case mayExpire > 0 && bound.Min > mayExpire:
		return lost("queue %d starts at offset %d, and nothing from offset %d on was to expire", queue, bound.Min, mayExpire)
	case bound.Min < 0 || bound.Min > mayExpire || bound.Max != t.count:
		return lost("queue %d holds %d messages, but gives its offsets as %d to %d", queue, t.count, bound.Min, bound.Max)
	}
	return nil
}

func (t tally) compareContent(queue int, got tally, shared bool) error {
	switch {
	case got.content != t.content:
		return changed(queue)
	case !shared && got.order != t.order:
		return lost("queue %d: the messages were read back in another order", queue)
	}
	return nil
}

func changed(queue int) error {
	return lost("queue %d: the messages read back are not those that were sent", queue)
}

package meta

import (
	"encoding/binary"
	"fmt"
	"math"
)

// An Extent is the live part of a queue. In a ConsumeQueue, slots and offsets
// are the same numbers.
type Extent struct {
	FirstSlot, EndSlot int64
	Min, Max           int64  // queue offsets; Max is exclusive
	Digest             uint64 // the sum of the live entries' digests
}

// A Queue is one row of the table.
type Queue struct {
	Topic string
	ID    int32
	Batch bool
	Extent
}

// encodeTable writes the number of rows and then each row, as unsigned varints:
//
//	topic length (0: as the row before) | topic | id | batch |
//	first slot | live slots | min | live offsets | digest
func encodeTable(queues []Queue) []byte {
	b := binary.AppendUvarint(nil, uint64(len(queues)))
	previous := ""
	for _, q := range queues {
		if q.Topic == previous {
			b = append(b, 0)
		} else {
			b = append(binary.AppendUvarint(b, uint64(len(q.Topic))), q.Topic...)
		}
		previous = q.Topic
		var batch int64
		if q.Batch {
			batch = 1
		}
		for _, n := range [...]int64{int64(q.ID), batch, q.FirstSlot, q.EndSlot - q.FirstSlot, q.Min, q.Max - q.Min} {
			b = binary.AppendUvarint(b, uint64(n))
		}
		b = binary.AppendUvarint(b, q.Digest)
	}
	return b
}

// MaxEmptyTableSize is the most bytes that a table takes beside its rows.
const MaxEmptyTableSize = binary.MaxVarintLen32

// MaxRowSize is the most bytes that a queue of this topic can ever take in a table.
func MaxRowSize(topic string) int64 {
	const topicLength, id, batch, offset, digest = 2, binary.MaxVarintLen32, 1, 8, binary.MaxVarintLen64
	return int64(topicLength + len(topic) + id + batch + 4*offset + digest)
}

// MaxOffset bounds slots and offsets, so that their byte positions cannot overflow.
const MaxOffset = 1 << 55

func decodeTable(b []byte) ([]Queue, error) {
	malformed := false
	number := func(limit uint64) uint64 {
		n, width := binary.Uvarint(b)
		if width <= 0 || n > limit {
			malformed = true
			return 0
		}
		b = b[width:]
		return n
	}
	const minRowSize = 8
	queues := make([]Queue, number(uint64(len(b)/minRowSize)))
	topic := ""
	for i := range queues {
		if length := number(uint64(max(len(b)-1, 0))); length > 0 && length <= uint64(len(b)) {
			topic = string(b[:length])
			b = b[length:]
		}
		q := &queues[i]
		q.Topic = topic
		q.ID = int32(number(math.MaxInt32))
		q.Batch = number(1) == 1
		q.FirstSlot = int64(number(MaxOffset))
		q.EndSlot = q.FirstSlot + int64(number(MaxOffset))
		q.Min = int64(number(MaxOffset))
		q.Max = q.Min + int64(number(MaxOffset))
		q.Digest = number(math.MaxUint64)
	}
	if malformed || len(b) > 0 {
		return nil, fmt.Errorf("%w: the queue table is malformed", ErrInvalid)
	}
	return queues, nil
}

package refstore

import (
	"fmt"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/cpu"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/format"
)

// A Message is what a producer sends. The store keeps no reference to it.
type Message struct {
	Body []byte

	// Tag and Keys are the properties TAGS and KEYS. Empty means absent.
	Tag, Keys string

	// Properties are stored after those, in this order. No text may contain the
	// bytes 0x01 and 0x02, and no name may be one that the store writes itself.
	Properties []Property

	Flag     int32          // the application's own
	BornTime time.Time      // the default is the time of the append
	BornHost netip.AddrPort // the default is 127.0.0.1:0
}

// A Property is a named value of a message.
type Property struct{ Name, Value string }

// A Receipt says where an append put its first message.
type Receipt struct {
	Offset   int64
	Position Position
}

// writer is the state of the one append that runs at a time.
type writer struct {
	_ cpu.CacheLinePad // every append reads the store's first fields, so the lock must not share their line

	sync.Mutex
	encoder  format.Encoder
	clock    clock
	handoffs []handoff // written and not yet taken by the dispatcher
}

// Append stores one message, at the queue's next offset. Under [SyncFlush] it is
// durable on return. After an error that matches [ErrFailed] or [ErrClosed] the
// message may or may not be stored; after any other, no offset was used.
func (s *Store) Append(topic string, queueID int32, message Message) (Receipt, error) {
	return s.AppendBatch(topic, queueID, []Message{message})
}

// AppendBatch stores messages as adjacent records at consecutive offsets:
// RocketMQ's client batch. A crash before it returns may keep any prefix.
func (s *Store) AppendBatch(topic string, queueID int32, messages []Message) (Receipt, error) {
	name := queueName{topic, queueID}
	q := s.queues.find(topic, queueID)
	if len(messages) == 1 && len(messages[0].Properties) == 0 {
		// The usual append needs no buffer, and so does not pay for taking one from the pool.
		var single [1]draft
		if err := s.draft(&single[0], name, &messages[0], nil); err != nil {
			return Receipt{}, err
		}
		return s.commit(q, name, single[:])
	}
	b := s.newBatch(name)
	defer b.free()
	if err := b.addAll(messages); err != nil {
		return Receipt{}, err
	}
	return s.commit(q, b.queue, b.records)
}

// AppendInnerBatch stores messages inside one record, which takes as many
// offsets and survives a crash whole or not at all. The topic must be a
// [BatchQueue]. The record has the flag and origin of the first message, and
// no tag of its own.
func (s *Store) AppendInnerBatch(topic string, queueID int32, messages []Message) (Receipt, error) {
	q := s.queues.find(topic, queueID)
	if q == nil || q.topic.queueType != BatchQueue {
		if err := checkQueueName(topic, queueID); err != nil {
			return Receipt{}, err
		}
		if queueType := s.queues.typeOf(topic); queueType != BatchQueue {
			return Receipt{}, fmt.Errorf("%w: an inner batch needs a %v topic, and %q is %v", ErrQueueType, BatchQueue, topic, queueType)
		}
	}
	b := s.newBatch(queueName{topic, queueID})
	defer b.free()
	if err := b.addAll(messages); err != nil {
		return Receipt{}, err
	}
	if err := b.wrap(); err != nil {
		return Receipt{}, err
	}
	return s.commit(q, b.queue, b.records)
}

// commit writes the records of one append, and waits for whatever the flush mode promises.
// The queue is nil if it does not exist yet.
func (s *Store) commit(q *queue, name queueName, records []draft) (Receipt, error) {
	if q == nil || s.dispatcher.overrun.Load() || s.dispatcher.holding.Load() || s.paused.Load() {
		var err error
		q, err = s.admit(q, name, records)
		if err != nil {
			return Receipt{}, err
		}
	}
	s.writer.Lock()
	receipt, err := s.write(q, records)
	end := s.log.end.Load()
	waiting := len(s.writer.handoffs)
	s.writer.Unlock()
	if err != nil {
		return Receipt{}, err
	}
	s.disk.Reach(iohook.AppendAfterRecord)
	if end > s.log.preparer.refillAt.Load() {
		s.background.prepare.hurry()
	}
	if s.options.Flush == SyncFlush {
		if err := s.log.flush(end); err != nil {
			return Receipt{}, err
		}
	}
	s.wakeDispatcher(q, waiting)
	return receipt, nil
}

// write is the part of an append that holds the writer lock.
func (s *Store) write(q *queue, records []draft) (Receipt, error) {
	if err := s.refusal(); err != nil {
		return Receipt{}, err
	}
	w := &s.writer
	size, err := sizeAt(records, q.next, s.log.FileSize)
	if err != nil {
		return Receipt{}, err
	}
	pos, err := s.log.reserve(size)
	if err != nil {
		return Receipt{}, err
	}
	receipt := Receipt{Offset: q.next, Position: Position(pos)}
	storeTime := w.clock.now()
	for i := range records {
		r := &records[i]
		if !r.born {
			r.BornTime = storeTime
		}
		record := w.encoder.Encode(&r.Draft, format.Place{Position: pos, QueueOffset: q.next, StoreTime: storeTime})
		if err := s.log.write(record, pos); err != nil {
			return Receipt{}, err
		}
		h := grow(&w.handoffs)
		h.queue = q
		r.describe(&h.entry, pos, len(record), q.next, storeTime)
		pos = h.entry.End()
		q.next = h.entry.Next()
	}
	s.log.end.Store(pos)
	if len(w.handoffs) >= maxHandoffs || pos-w.handoffs[0].entry.Position > maxLagFiles*s.log.FileSize {
		s.dispatcher.overrun.Store(true)
	}
	return receipt, nil
}

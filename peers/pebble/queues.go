package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"example.com/commitlab/store"
)

// A message's key is its queue and offset, big-endian so that they sort. The
// queue alone is the key of the offset below which it has been expired.
const (
	queueKeyBytes   = 4
	messageKeyBytes = queueKeyBytes + 8
)

const messagesPerRead = 1024

func queueKey(queue int) []byte {
	return binary.BigEndian.AppendUint32(make([]byte, 0, messageKeyBytes), uint32(queue))
}

func messageKey(queue int, offset int64) []byte {
	return binary.BigEndian.AppendUint64(queueKey(queue), uint64(offset))
}

func offsetOf(key []byte) int64 { return int64(binary.BigEndian.Uint64(key[queueKeyBytes:])) }

type queues struct {
	settings
	db     *pebble.DB
	queues []queueState
}

type queueState struct {
	// Held from choosing offsets until they are in Pebble's log, so that a crash leaves no hole.
	sync.Mutex
	encoded  []byte
	low, end atomic.Int64
}

func open(config store.Config) (store.Store, error) {
	s, err := configure(config)
	if err != nil {
		return nil, err
	}
	db, err := pebble.Open(config.Dir, s.options)
	if err != nil {
		return nil, err
	}
	q := &queues{settings: s, db: db, queues: make([]queueState, config.Queues())}
	for queue := range q.queues {
		if err := q.findBounds(queue); err != nil {
			return nil, errors.Join(fmt.Errorf("queue %d: %w", queue, err), db.Close())
		}
	}
	return q, nil
}

func (q *queues) findBounds(queue int) error {
	iter, err := q.db.NewIter(&pebble.IterOptions{LowerBound: queueKey(queue), UpperBound: queueKey(queue + 1)})
	if err != nil {
		return err
	}
	var low, end int64
	if iter.First() && len(iter.Key()) == queueKeyBytes {
		low, _ = binary.Varint(iter.Value())
		end = low
	}
	if iter.Error() == nil && iter.SeekGE(messageKey(queue, 0)) {
		low = offsetOf(iter.Key())
		if iter.Last() {
			end = offsetOf(iter.Key()) + 1
		}
	}
	q.queues[queue].low.Store(low)
	q.queues[queue].end.Store(end)
	return iter.Close()
}

func (q *queues) Append(queue int, messages []store.Message) (int64, error) {
	return q.StartAppend(queue, messages)()
}

// StartAppend leaves the wait for the sync outside the queue's lock, so that its appends share one.
func (q *queues) StartAppend(queue int, messages []store.Message) func() (int64, error) {
	batch := q.db.NewBatch()
	first, err := q.apply(batch, queue, messages)
	return func() (int64, error) {
		defer batch.Close()
		if err != nil || !q.sync {
			return first, err
		}
		err = batch.SyncWait()
		if err != nil {
			q.options.Logger.Fatalf("pebble: fatal commit error: %v", err) // as DB.Apply does
		}
		return first, err
	}
}

func (q *queues) apply(batch *pebble.Batch, queue int, messages []store.Message) (first int64, err error) {
	state := &q.queues[queue]
	state.Lock()
	defer state.Unlock()
	first = state.end.Load()
	for i, m := range messages {
		state.encoded = m.Encode(state.encoded[:0])
		if err := batch.Set(messageKey(queue, first+int64(i)), state.encoded, nil); err != nil {
			return 0, err
		}
	}
	if q.sync {
		err = q.db.ApplyNoSyncWait(batch, pebble.Sync)
	} else {
		err = q.db.Apply(batch, pebble.NoSync)
	}
	if err == nil {
		state.end.Add(int64(len(messages)))
	}
	return first, err
}

func (q *queues) Read(queue int, from int64, visit func(int64, store.Message)) (err error) {
	if from >= q.queues[queue].end.Load() {
		return nil
	}
	iter, err := q.db.NewIter(&pebble.IterOptions{
		LowerBound: messageKey(queue, from), UpperBound: messageKey(queue, from+messagesPerRead),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, iter.Close()) }()
	for iter.First(); iter.Valid(); iter.Next() {
		value, err := iter.ValueAndErr()
		if err != nil {
			return err
		}
		m, err := store.DecodeMessage(value)
		if err != nil {
			return err
		}
		visit(offsetOf(iter.Key()), m)
	}
	return nil
}

func (q *queues) Bounds(queue int) (low, end int64, err error) {
	return q.queues[queue].low.Load(), q.queues[queue].end.Load(), nil
}

func (q *queues) Expire(before []int64) error {
	for queue := range q.queues {
		state := &q.queues[queue]
		limit := min(before[queue], state.end.Load())
		if limit <= state.low.Load() {
			continue
		}
		batch := q.db.NewBatch()
		err := errors.Join(
			batch.DeleteRange(messageKey(queue, 0), messageKey(queue, limit), nil),
			batch.Set(queueKey(queue), binary.AppendVarint(nil, limit), nil))
		if err == nil {
			err = batch.Commit(&pebble.WriteOptions{Sync: q.sync})
		}
		err = errors.Join(err, batch.Close())
		if err != nil {
			return err
		}
		state.low.Store(limit)
	}
	return nil
}

func (q *queues) Truncate(queue int, end int64) error {
	if err := q.db.DeleteRange(messageKey(queue, end), queueKey(queue+1), pebble.NoSync); err != nil {
		return err
	}
	q.queues[queue].end.Store(end)
	return q.Sync()
}

func (q *queues) Sync() error {
	if q.options.DisableWAL {
		return q.db.Flush()
	}
	return q.db.LogData(nil, pebble.Sync)
}

func (q *queues) Close() (err error) {
	if q.options.DisableWAL {
		err = q.db.Flush() // Close saves only what is in the log
	}
	return errors.Join(err, q.db.Close())
}

func (q *queues) Abandon() error { return q.db.Close() }

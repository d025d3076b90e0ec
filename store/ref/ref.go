// Package ref adapts refstore to the contract in package store.
package ref

import (
	"context"
	"slices"
	"sync"
	"unsafe"

	"example.com/commitlab/refstore"
	"example.com/commitlab/store"
)

// Driver describes refstore to the harness.
func Driver() store.Driver {
	return store.Driver{
		Name:     "refstore",
		Promises: []store.Promise{store.Power, store.Kill},
		Describe: describe,
		Open:     open,
	}
}

type queue struct {
	topic string
	id    int32
	batch bool
}

type adapter struct {
	*refstore.Store
	queues []queue
}

// buffers are reused, so that the adapter adds no allocation to the store's.
type buffers struct {
	messages []refstore.Message
	page     refstore.Page
	items    []refstore.Item
}

var spare = sync.Pool{New: func() any { return new(buffers) }}

func open(config store.Config) (store.Store, error) {
	options, err := optionsFor(config)
	if err != nil {
		return nil, err
	}
	a := &adapter{queues: make([]queue, 0, config.Queues())}
	options.Topics = make(map[string]refstore.QueueType, len(config.Topics))
	for _, topic := range config.Topics {
		options.Topics[topic.Name] = refstore.SimpleQueue
		if topic.Batch {
			options.Topics[topic.Name] = refstore.BatchQueue
		}
		for id := range topic.Queues {
			a.queues = append(a.queues, queue{topic.Name, int32(id), topic.Batch})
		}
	}
	a.Store, err = refstore.Open(config.Dir, options)
	if err != nil {
		return nil, err
	}
	return a, nil
}

// borrow views bytes as a string, for a call that keeps no reference to it.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func convert(to *refstore.Message, from *store.Message) {
	to.Body, to.Tag, to.Keys = from.Body, borrow(from.Tag), borrow(from.Key)
}

func (a *adapter) Append(index int, messages []store.Message) (int64, error) {
	q := &a.queues[index]
	if len(messages) == 1 {
		var single [1]refstore.Message
		convert(&single[0], &messages[0])
		receipt, err := a.AppendBatch(q.topic, q.id, single[:])
		return receipt.Offset, err
	}
	b := spare.Get().(*buffers)
	defer spare.Put(b)
	b.messages = slices.Grow(b.messages[:0], len(messages))[:len(messages)]
	for i := range messages {
		convert(&b.messages[i], &messages[i])
	}
	appendAll := a.AppendBatch
	if q.batch {
		appendAll = a.AppendInnerBatch
	}
	receipt, err := appendAll(q.topic, q.id, b.messages)
	return receipt.Offset, err
}

func (a *adapter) Read(index int, from int64, visit func(int64, store.Message)) error {
	q := a.queues[index]
	b := spare.Get().(*buffers)
	defer spare.Put(b)
	readErr := a.Store.Read(refstore.Query{Topic: q.topic, QueueID: q.id, Offset: from, MaxMessages: 256}, &b.page)
	for i := range b.page.Records {
		var err error
		b.items, err = b.page.Records[i].Unwrap(b.items[:0])
		if err != nil {
			return err
		}
		for _, item := range b.items {
			if item.Offset >= from {
				visit(item.Offset, store.Message{Body: item.Body, Tag: item.Properties.Tag(), Key: item.Properties.Keys()})
			}
		}
	}
	return readErr
}

func (a *adapter) Bounds(index int) (low, end int64, err error) {
	return a.Offsets(a.queues[index].topic, a.queues[index].id)
}

func (a *adapter) Quiesce() error { return a.CatchUp() }

func (a *adapter) Wait(ctx context.Context, index int, offset int64) error {
	return a.Store.Wait(ctx, a.queues[index].topic, a.queues[index].id, offset)
}

// Expire keeps the log from the oldest record that any queue still wants.
func (a *adapter) Expire(before []int64) error {
	// Appends may go on meanwhile. Records become readable in the order of the log, so
	// one that the second loop misses lies above the newest that the first one found.
	var keep refstore.Position
	for index := range a.queues {
		low, end, err := a.Bounds(index)
		if err != nil {
			return err
		}
		if low < end {
			newest, err := a.position(index, end-1)
			if err != nil {
				return err
			}
			keep = max(keep, newest)
		}
	}
	for index := range a.queues {
		low, end, err := a.Bounds(index)
		if err != nil {
			return err
		}
		if wanted := max(before[index], low); wanted < end {
			oldest, err := a.position(index, wanted)
			if err != nil {
				return err
			}
			keep = min(keep, oldest)
		}
	}
	return a.Store.Expire(keep)
}

// position returns where in the log the record with a readable offset lies.
func (a *adapter) position(index int, offset int64) (refstore.Position, error) {
	var page refstore.Page
	q := a.queues[index]
	if err := a.Store.Read(refstore.Query{Topic: q.topic, QueueID: q.id, Offset: offset, MaxMessages: 1}, &page); err != nil {
		return 0, err
	}
	return page.Records[0].Position, nil
}

func (a *adapter) Abandon() error {
	a.Store.Abandon()
	return nil
}

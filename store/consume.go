package store

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"sync"

	"example.com/commitlab/store/protocol"
)

// consume is one consumer. Each of its queues has a goroutine that waits for
// messages, but only one of them reads at a time, as a single thread would.
func (r *runner) consume(producing context.Context, consumer protocol.Consumer, log *timings) {
	var reading sync.Mutex
	var queues sync.WaitGroup
	for i, queue := range consumer.Queues {
		queues.Go(func() {
			if err := r.follow(producing, queue, consumer.From[i], &reading, log); err != nil {
				r.fail(fmt.Errorf("consuming queue %d: %w", queue, err))
			}
		})
	}
	queues.Wait()
}

func (r *runner) follow(producing context.Context, queue int, next int64, reading *sync.Mutex, log *timings) error {
	visit := func(offset int64, m Message) {
		next = max(next, offset+1)
		r.received(queue, offset, m, log)
	}
	dispatcher, dispatches := r.store.(Dispatcher)
	if !dispatches {
		_, end, err := r.store.Bounds(queue)
		if err != nil {
			return err
		}
		r.arrivals.announce(queue, end)
		defer context.AfterFunc(producing, func() { r.arrivals.announce(queue, math.MaxInt64) })()
	}
	for {
		from := next
		// This is taken before the read. If producing had ended by then, a read that
		// finds nothing shows that nothing more will come.
		last := producing.Err() != nil
		reading.Lock()
		err := r.store.Read(queue, from, visit)
		reading.Unlock()
		if err != nil || next == from {
			if low, overtaken := r.expiredPast(queue, next); overtaken {
				next = low
				continue
			}
		}
		if err != nil || last && next == from {
			return err
		}
		if !dispatches {
			r.arrivals.wait(queue, next)
		} else if err := dispatcher.Wait(producing, queue, next); err != nil && producing.Err() == nil {
			if _, overtaken := r.expiredPast(queue, next); !overtaken {
				return err
			}
		}
	}
}

func (r *runner) received(queue int, offset int64, m Message, log *timings) {
	if r.Stream {
		r.fail(writeLine(r.events, protocol.Event{
			Kind: protocol.EventSeen, Queue: queue, Offset: offset, CRC: crc32.ChecksumIEEE(m.Body),
		}))
	}
	var stamp int64
	if r.Stamp && len(m.Body) >= protocol.StampSize {
		stamp = int64(binary.LittleEndian.Uint64(m.Body))
	}
	log.add(stamp, now())
}

// arrivals wakes the consumers of a store whose messages are readable as soon
// as they are acknowledged.
type arrivals struct{ queues []queueArrivals }

type queueArrivals struct {
	sync.Mutex
	end   int64
	grown sync.Cond
}

func newArrivals(queues int) *arrivals {
	a := &arrivals{make([]queueArrivals, queues)}
	for i := range a.queues {
		a.queues[i].grown.L = &a.queues[i]
	}
	return a
}

func (a *arrivals) announce(queue int, end int64) {
	q := &a.queues[queue]
	q.Lock()
	q.end = max(q.end, end)
	q.Unlock()
	q.grown.Broadcast()
}

func (a *arrivals) wait(queue int, offset int64) {
	q := &a.queues[queue]
	q.Lock()
	defer q.Unlock()
	for offset >= q.end {
		q.grown.Wait()
	}
}

package store

import (
	"encoding/binary"
	"fmt"
	"math"

	"example.com/commitlab/store/protocol"
)

func (r *runner) produce(index int, log *timings) error {
	p := r.Producers[index]
	deadline := int64(math.MaxInt64)
	if r.DurationNS > 0 {
		deadline = r.startNS + r.DurationNS
	}
	pace := pacer{spinNS: r.SpinNS}
	defer pace.alarm.close()
	var window *window
	if p.InFlight > 1 {
		window = r.openWindow(index, log)
		defer window.close()
	}
	var stamped stampedBatch
	at, sent := p.First, int64(0)
	// One reading of the clock ends an append and starts the next.
	clock := now()
	for range p.Appends {
		due := r.startNS + p.DelayNS + int64(p.IntervalNS*float64(sent))
		if due >= deadline || clock >= deadline || r.failure.Load() != nil {
			break
		}
		if clock < due {
			clock = pace.waitUntil(due)
			if clock >= deadline {
				break
			}
		}
		if p.IntervalNS == 0 {
			due = clock
		}
		queue, count := int(r.records[at].Queue), int(r.records[at].Count)
		batch := r.messages[at : at+count]
		if r.Stamp {
			batch = stamped.copyOf(batch, due)
		}
		started := clock
		if window != nil {
			window.send(queue, batch, started)
			clock = now()
		} else {
			first, refusal := r.store.Append(queue, batch)
			clock = now()
			if err := r.answered(index, queue, count, first, refusal); err != nil {
				return err
			}
			if log.add(started, clock) {
				clock = now() // handing a buffer over is not the store's time
			}
		}
		sent += int64(count)
		at += count
		if at == p.First+p.Records {
			at = p.First
		}
	}
	return nil
}

// answered tells all who wait for it of an append's outcome. Its error ends the run.
func (r *runner) answered(producer, queue, count int, first int64, refusal error) error {
	if r.Stream {
		if err := r.acknowledge(producer, first, refusal); err != nil {
			return err
		}
	} else if refusal != nil {
		return fmt.Errorf("append to queue %d: %w", queue, refusal)
	}
	if len(r.Maintenance) > 0 {
		r.tasks.countAnswer()
	}
	if r.arrivals != nil && refusal == nil {
		r.arrivals.announce(queue, first+int64(count))
	}
	return nil
}

func (r *runner) acknowledge(producer int, first int64, refusal error) error {
	event := protocol.Event{Kind: protocol.EventAck, Producer: producer, Offset: first}
	if refusal != nil {
		event.Offset, event.Error = 0, errorText(refusal)
	}
	return writeLine(r.events, event)
}

// stampedBatch is one producer's space for bodies that carry their due time.
type stampedBatch struct {
	messages []Message
	bodies   []byte
}

func (b *stampedBatch) copyOf(batch []Message, due int64) []Message {
	b.messages, b.bodies = b.messages[:0], b.bodies[:0]
	for _, m := range batch {
		start := len(b.bodies)
		b.bodies = append(b.bodies, m.Body...)
		m.Body = b.bodies[start:]
		binary.LittleEndian.PutUint64(m.Body, uint64(due))
		b.messages = append(b.messages, m)
	}
	return b.messages
}

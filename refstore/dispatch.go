package refstore

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"example.com/commitlab/refstore/internal/format"
)

const (
	// dispatchBurst is how many waiting entries cut the dispatcher's pause short.
	dispatchBurst = 2048
	// maxTouched is how many queues may keep a file pinned, and entries unshown.
	maxTouched = 64
	// maxHandoffs is how many make writers stop and dispatch.
	maxHandoffs = 16384
	// maxLagFiles is how many log files' worth do the same. After a kill,
	// RocketMQ 5.5 writes missing entries only for the last ten.
	maxLagFiles = 2
)

// A handoff is a record's entry, as its writer already knows it. Only recovery
// has to read records back to derive their entries.
type handoff struct {
	queue *queue
	entry format.Entry
}

// A dispatcher follows the log and writes each record's entry: RocketMQ's
// ReputMessageService.
type dispatcher struct {
	_ cpu.CacheLinePad // these fields change with every entry, and must not share a line with the writer's

	sync.Mutex
	taken   []handoff // from the writer, in log order
	done    int       // how many of them have their entry
	scratch []byte
	touched []*queue // have entries to show

	_ cpu.CacheLinePad

	reached atomic.Int64 // every record below has its entry
	overrun atomic.Bool  // the writers are too far ahead
}

// CatchUp returns once every acknowledged message has its queue entry. Reads do
// this as they need to; what CatchUp adds is the error, if the disk is full.
func (s *Store) CatchUp() error {
	if s.closed.Load() {
		return ErrClosed
	}
	return s.dispatch()
}

// visible returns the end of what readers may see.
func (s *Store) visible() int64 {
	if s.options.Flush == SyncFlush {
		return s.log.synced.Load()
	}
	return s.log.end.Load()
}

// dispatch writes the entries of all that is visible. After an error it can be
// called again, and goes on where it stopped.
func (s *Store) dispatch() error {
	d, visible := &s.dispatcher, s.visible()
	if d.reached.Load() >= visible {
		return nil
	}
	d.Lock()
	defer d.Unlock()
	if err := s.disk.Err(); err != nil {
		return err
	}
	if err := d.writeEntries(visible); err != nil {
		return err
	}
	if d.done == len(d.taken) {
		s.writer.Lock()
		d.taken, s.writer.handoffs = s.writer.handoffs, d.taken[:0]
		d.overrun.Store(false)
		s.writer.Unlock()
		d.done = 0
		return d.writeEntries(visible)
	}
	return nil
}

func (d *dispatcher) writeEntries(visible int64) error {
	reached := d.reached.Load()
	defer func() {
		d.show()
		d.reached.Store(reached)
	}()
	for ; d.done < len(d.taken); d.done++ {
		h := &d.taken[d.done]
		q, e := h.queue, &h.entry
		if e.End() > visible {
			break
		}
		if q.unshown.file == nil {
			if len(d.touched) == maxTouched {
				d.show()
			}
			d.touched = append(d.touched, q)
		}
		d.scratch = q.layout.Append(d.scratch[:0], *e)
		if err := q.put(e, d.scratch); err != nil {
			return err
		}
		reached = e.End()
	}
	return nil
}

func (d *dispatcher) show() {
	for _, q := range d.touched {
		q.show()
	}
	d.touched = d.touched[:0]
}

// wakeDispatcher lets entries gather briefly, since waking a thread costs several
// appends. If a consumer waits for the record, the writer dispatches it itself.
func (s *Store) wakeDispatcher(q *queue, handoffs int) {
	if q.awaited.Load() > 0 {
		_ = s.dispatch() // the background task tries again
	}
	if handoffs >= dispatchBurst {
		s.background.dispatch.hurry()
	} else {
		s.background.dispatch.kick()
	}
}

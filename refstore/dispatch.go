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
	holders []*queue // have entries that are held in memory

	_ cpu.CacheLinePad

	reached atomic.Int64 // every record below has its entry
	overrun atomic.Bool  // the writers are too far ahead
	holding atomic.Bool  // there are holders
}

// CatchUp returns once every acknowledged message has its entry in a queue file.
// Reads need no call to it, since they also see the entries that the store holds in
// memory. What it adds is the error that keeps those from being written.
func (s *Store) CatchUp() error {
	if s.closed.Load() {
		return ErrClosed
	}
	return s.catchUp()
}

func (s *Store) catchUp() error {
	// Entries that were held before get another try. Any that are held only now
	// have just had theirs.
	d := &s.dispatcher
	err := d.writeAllHeld()
	s.dispatch()
	if err != nil || !d.holding.Load() {
		return err
	}
	d.Lock()
	defer d.Unlock()
	return d.whyHeld()
}

// visible returns the end of what readers may see.
func (s *Store) visible() int64 {
	if s.options.Flush == SyncFlush {
		return s.log.synced.Load()
	}
	return s.log.end.Load()
}

// dispatch gives all that is visible its entries. It cannot fail, since an entry that
// cannot be written is held in memory; see held.go.
func (s *Store) dispatch() {
	d, visible := &s.dispatcher, s.visible()
	if d.reached.Load() >= visible {
		return
	}
	d.Lock()
	defer d.Unlock()
	d.writeEntries(visible)
	if d.done == len(d.taken) {
		s.writer.Lock()
		d.taken, s.writer.handoffs = s.writer.handoffs, d.taken[:0]
		d.overrun.Store(false)
		s.writer.Unlock()
		d.done = 0
		d.writeEntries(visible)
	}
}

func (d *dispatcher) writeEntries(visible int64) {
	reached := d.reached.Load()
	for ; d.done < len(d.taken); d.done++ {
		h := &d.taken[d.done]
		if h.entry.End() > visible {
			break
		}
		d.writeEntry(h.queue, &h.entry)
		reached = h.entry.End()
	}
	d.show()
	d.reached.Store(reached)
}

func (d *dispatcher) writeEntry(q *queue, e *format.Entry) {
	d.scratch = q.layout.Append(d.scratch[:0], *e)
	if q.held.Load() != nil {
		d.holdEntry(q, e, nil)
		return
	}
	if q.unshown.file == nil {
		if len(d.touched) == maxTouched {
			d.show()
		}
		d.touched = append(d.touched, q)
	}
	if err := q.put(e, d.scratch); err != nil {
		d.holdEntry(q, e, err)
	}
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
		s.dispatch()
	}
	if handoffs >= dispatchBurst {
		s.background.dispatch.hurry()
	} else {
		s.background.dispatch.kick()
	}
}

package store

// A window holds the appends that one producer has in flight. A goroutine of its own
// waits for their answers, so that each is timed when it comes, whatever the producer is doing.
type window struct {
	store    Pipeliner
	slots    chan struct{} // has an element for each append in flight
	inFlight chan pendingAppend
	drained  chan struct{}
}

type pendingAppend struct {
	queue, count int
	startedNS    int64
	wait         func() (first int64, err error)
}

func (r *runner) openWindow(producer int, log *timings) *window {
	size := r.Producers[producer].InFlight
	w := &window{
		store: r.store.(Pipeliner), // load has checked it
		slots: make(chan struct{}, size), inFlight: make(chan pendingAppend, size), drained: make(chan struct{}),
	}
	go func() {
		defer close(w.drained)
		for pending := range w.inFlight {
			first, refusal := pending.wait()
			endedNS := now()
			if err := r.answered(producer, pending.queue, pending.count, first, refusal); err != nil {
				r.fail(err)
			} else {
				log.add(pending.startedNS, endedNS)
			}
			<-w.slots
		}
	}()
	// The slot is taken ahead of each append, so that waiting for one is not part of its service time.
	w.slots <- struct{}{}
	return w
}

// send starts an append, and returns once there is room for the next.
func (w *window) send(queue int, batch []Message, startedNS int64) {
	w.inFlight <- pendingAppend{queue, len(batch), startedNS, w.store.StartAppend(queue, batch)}
	w.slots <- struct{}{}
}

// close waits for the answers that are still to come.
func (w *window) close() {
	close(w.inFlight)
	<-w.drained
}

package session

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
)

// watcher stands between a store and the file system for one session. It puts each
// call that the supervisor holds to the injector and to the sampler.
type watcher struct {
	supervisor *supervisor.Supervisor
	syncDelay  time.Duration
	faults     *faultLog
	history    *historyBuilder

	// drain returns once every answer that the driver has written is in the history.
	drain func()

	// The store's threads make calls at once, and the lock puts those in one order.
	mu       sync.Mutex
	injector Injector
	sampler  Sampler
	opened   bool
	trace    []Call
	moments  []Moment
	err      error // The first failure to take a moment.
}

// maxTrace bounds the memory of a session whose store never stops making calls.
const maxTrace = 1 << 16

func (w *watcher) decide(held supervisor.Call) supervisor.Answer {
	if held.Op == supervisor.Sync {
		time.Sleep(w.syncDelay) // Other threads get ahead meanwhile, so the lock is not yet held.
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	call := Call{Op: held.Op, Path: held.Path, Offset: held.Offset, Length: held.Length, Opening: !w.opened}
	if len(w.trace) < maxTrace {
		w.trace = append(w.trace, call)
	}
	fault := w.injector.Inject(call)
	if fault.Answer == supervisor.Kill {
		w.faults.killing(fault.Event.Detail)
		return fault.Answer
	}
	// The moment comes before the call, so its history must not yet have the call's failure.
	if w.sampler.AtCall(call) {
		w.keep(w.observe(held.Observe, "on entering "+call.String()))
	}
	if fault.Answer != supervisor.Proceed {
		w.faults.ioError()
		w.history.add(fault.Event)
	}
	return fault.Answer
}

// observe takes a moment, and the history that belongs to it.
//
// The two must match, or the judge would hold the store to an acknowledgement that
// came after the cut. While every thread of the driver is stopped, all that it has
// answered is in the pipe, so draining the pipe then gives exactly that history.
func (w *watcher) observe(stopAndObserve func(whileStopped func()) (*disk.Moment, error), where string) (Moment, error) {
	var history History
	onDisk, err := stopAndObserve(func() {
		w.drain()
		history = w.history.current()
	})
	return Moment{Disk: onDisk, History: history, Where: where}, err
}

// keep needs the lock.
func (w *watcher) keep(moment Moment, err error) {
	if err != nil {
		w.err = cmp.Or(w.err, err)
		return
	}
	w.moments = append(w.moments, moment)
}

// betweenSteps offers the sampler a moment at which the harness is making no request.
func (w *watcher) betweenSteps(where string) {
	w.mu.Lock()
	wanted := w.sampler.BetweenSteps()
	w.mu.Unlock()
	if !wanted {
		return
	}
	// Observing waits for the calls that are being decided, and they need the lock.
	moment, err := w.observe(w.supervisor.Observe, where)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.keep(moment, err)
}

func (w *watcher) storeOpened() {
	w.mu.Lock()
	w.opened = true
	w.mu.Unlock()
	w.betweenSteps("just after it opened")
}

// stop returns the moments in the order of the history, and the trace. An error
// means that the recorder lost track of the folder, so that they prove nothing.
func (w *watcher) stop() ([]Moment, []Call, error) {
	w.supervisor.Watch(nil, nil)
	slices.SortStableFunc(w.moments, func(a, b Moment) int { return len(a.History.Events) - len(b.History.Events) })
	return w.moments, w.trace, errors.Join(w.err, w.supervisor.Err())
}

// faultLog notes what has been done to the store, so that the session can tell a
// failure that it caused from one that it did not. It is safe for concurrent use.
type faultLog struct {
	mu       sync.Mutex
	killedAt string
	ioErrors int
}

// killing must come before the signal, or the death could be seen before its cause.
func (l *faultLog) killing(where string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.killedAt = cmp.Or(l.killedAt, where)
}

// killed says where the plan's trigger killed the process, or is empty.
func (l *faultLog) killed() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.killedAt
}

func (l *faultLog) ioError() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ioErrors++
}

func (l *faultLog) countIOErrors() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ioErrors
}

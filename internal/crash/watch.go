package crash

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/property"
)

// watch stands between a session's store and the file system. It injects the
// session's faults, and collects the moments at which the power could go.
type watch struct {
	*sitting
	supervisor *supervisor.Supervisor
	recorder   *disk.Recorder
	faulted    atomic.Bool
	isOpen     atomic.Bool

	mu        sync.Mutex
	rng       *rand.Rand
	calls     int // of any kind
	candidate int // calls that could have been a moment
	failable  int // calls of the kind that is to fail
	taken     []moment
	killCall  string
	err       error
}

func newWatch(s *sitting, recorder *disk.Recorder) *watch {
	w := &watch{sitting: s, supervisor: s.rig.supervisor, recorder: recorder, rng: rand.New(rand.NewPCG(s.Seed, 0))}
	w.supervisor.Watch(recorder, w.decide)
	return w
}

var callNames = map[supervisor.Op]string{
	supervisor.Sync: "a sync of", supervisor.Write: "a write to", supervisor.Create: "the creation of", supervisor.Mkdir: "the creation of",
	supervisor.Rename: "the renaming of", supervisor.Remove: "the removal of", supervisor.Truncate: "the truncation of", supervisor.Allocate: "an allocation in",
}

func nameOf(call supervisor.Call) string { return callNames[call.Op] + " " + call.Path }

func (w *watch) decide(call supervisor.Call) supervisor.Answer {
	if call.Op == supervisor.Sync && w.SyncMicros > 0 {
		time.Sleep(time.Duration(w.SyncMicros) * time.Microsecond)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.calls++; w.Kill != nil && w.calls == w.Kill.Call {
		w.killCall = "on entering " + nameOf(call)
		w.killed.Store(true)
		return supervisor.Kill
	}
	w.sample(call)
	return w.inject(call)
}

// sample takes a moment at some calls. That stops the store and reads its folder,
// so the chance falls as a session goes on, and a long one costs little more.
func (w *watch) sample(call supervisor.Call) {
	if w.subject.disk == DiskKernel || call.Op == supervisor.Write && w.rng.IntN(4) > 0 {
		return
	}
	const head = 20 // keeps the first calls from taking every moment
	if w.candidate++; w.rng.IntN(head+w.candidate) >= w.density {
		return
	}
	m, err := w.observe(call.Observe, "on entering "+nameOf(call))
	if w.err = cmp.Or(w.err, err); err == nil {
		w.taken = append(w.taken, m)
	}
}

// observe takes a moment. While every thread is stopped, all that the store has
// answered is in the pipe, and all that it may have been sent is in the journal.
func (w *watch) observe(stopAndLook func(whileStopped func()) (*disk.Moment, error), where string) (moment, error) {
	m := moment{where: where}
	var err error
	m.Moment, err = stopAndLook(func() {
		w.driver.Drain()
		m.past = w.journal.now()
	})
	return m, err
}

func (w *watch) inject(call supervisor.Call) supervisor.Answer {
	e := w.Error
	if e == nil || !e.InOpen && !w.isOpen.Load() {
		return supervisor.Proceed
	}
	event, answer := property.Event{Kind: property.WriteFailed, Detail: nameOf(call) + " failed with ENOSPC"}, supervisor.Fail
	switch {
	case e.Call == scenario.FailedSync && call.Op == supervisor.Sync:
		event = property.Event{Kind: property.SyncFailed, Detail: nameOf(call) + " failed with EIO"}
	case e.Call == scenario.ShortWrite && call.Op == supervisor.Write && call.Length > 1 && w.failable == e.Skip:
		event.Detail, answer = nameOf(call)+" was cut short", supervisor.Short
	case e.Call != scenario.FailedSync && (call.Op == supervisor.Write || call.Op == supervisor.Allocate):
	default:
		return supervisor.Proceed
	}
	count := e.Count
	if e.Call == scenario.ShortWrite {
		count++ // most programs retry the rest at once
	}
	if w.failable++; w.failable <= e.Skip || w.failable > e.Skip+count {
		return supervisor.Proceed
	}
	w.faulted.Store(true)
	w.tally.hit(FaultIO)
	w.journal.add(event)
	return answer
}

func (w *watch) opened() {
	w.isOpen.Store(true)
	w.look("just after it opened")
}

// look takes a moment between two steps.
func (w *watch) look(where string) {
	if w.subject.disk == DiskKernel {
		return
	}
	// The lock is taken only afterwards, as a call that is being decided may have to finish first.
	m, err := w.observe(w.supervisor.Observe, where)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err = cmp.Or(w.err, err); err == nil {
		w.taken = append(w.taken, m)
	}
}

// stop ends the watch. The error says why its moments cannot be trusted.
func (w *watch) stop() error {
	if !w.driver.Alive() {
		w.look("before it could start again")
	}
	w.supervisor.Watch(nil, nil)
	if err := errors.Join(w.err, w.supervisor.Err()); err != nil {
		return fmt.Errorf("%s: the disk model lost track of the store: %w", w.subject.spec.Name, err)
	}
	return nil
}

// moments lists the moments in the order of the history.
func (w *watch) moments() []moment {
	slices.SortStableFunc(w.taken, func(a, b moment) int { return len(a.past.history) - len(b.past.history) })
	return w.taken
}

func (w *watch) killedAt() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.killCall
}

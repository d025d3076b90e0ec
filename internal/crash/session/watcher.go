package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/callsite"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/property"
)

// watcher stands between a store and the file system for one session. It puts each
// call that the supervisor holds to the injector and to the sampler.
type watcher struct {
	supervisor *supervisor.Supervisor
	syncDelay  time.Duration
	stall      *scenario.Trigger
	faults     *faultLog
	history    *historyBuilder
	session    int // It is the session's place in the history.
	hold       *Hold
	stacks     callsite.Taker

	// drain returns once every answer that the driver has written is in the history.
	drain func()

	// The store's threads make calls at once, and the lock puts those in one order.
	mu             sync.Mutex
	counts         map[string]int // It has the calls of each kind so far.
	latest         map[int]*Call  // It has each thread's.
	injector       Injector
	sampler        Sampler
	step           int
	phase          string
	answeredBefore int    // So many appends were answered before the step.
	lastKind       string // That of the latest call which changed the folder.
	trace          []*Call
	moments        []Moment
	err            error // The first failure to take a moment.
}

// newWatcher returns a watcher that still lacks its supervisor.
func newWatcher(ctx context.Context, d Description, history *historyBuilder, faults *faultLog, drain func()) *watcher {
	w := &watcher{
		syncDelay: time.Duration(d.Plan.SyncMicros) * time.Microsecond,
		stall:     d.Plan.Stall, faults: faults, history: history, drain: drain,
		injector: InjectorFor(d.Plan), sampler: d.Sampler, step: -1, phase: FirstOpen,
		session: d.History.Sessions, counts: map[string]int{}, latest: map[int]*Call{},
	}
	if hold, wanted := ctx.Value(holdKey{}).(Hold); wanted && hold.Session == d.History.Sessions {
		w.hold, w.sampler = &hold, NoMoments{} // Taking a moment would set the store going again.
	}
	if len(d.History.Events) > 0 {
		w.phase = Recovery
	}
	return w
}

func (w *watcher) callbacks(recorder *disk.Recorder) supervisor.Watcher {
	return supervisor.Watcher{Recorder: recorder, Decide: w.decide, Delivered: w.delivered}
}

// OnEntering begins the words for a crash that came at a system call.
const OnEntering = "on entering "

// maxTrace bounds the memory of a session whose store never stops making calls.
const maxTrace = 1 << 16

func (w *watcher) decide(held supervisor.Call) supervisor.Answer {
	call, answer, delay := w.enter(held)
	if w.hold != nil && w.hold.Kind == call.Kind && w.hold.Number == call.Number {
		process, err := held.Suspend()
		w.hold.Held(process, call, err)
		return answer
	}
	time.Sleep(delay) // Other threads get ahead meanwhile, so the lock is not held.
	if answer == supervisor.Kill {
		w.faults.killing(OnEntering + call.String())
		return answer
	}
	if !call.Changes() {
		return answer
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	kind := w.lastKind + ", " + call.Kind
	w.lastKind = call.Kind
	if w.sampler.AtCall(*call, kind) {
		moment, err := w.observe(held.Observe, OnEntering+call.String())
		w.keep(moment, kind, err)
	}
	if call.Op == supervisor.Sync && answer == supervisor.Proceed {
		w.history.addCall(call, Returned)
	}
	return answer
}

// stallTime is long enough for a store's other threads to roll a file or finish a sync.
const stallTime = 15 * time.Millisecond

// enter gives a call its place in the trace, and says what becomes of it and how late.
func (w *watcher) enter(held supervisor.Call) (call *Call, answer supervisor.Answer, delay time.Duration) {
	stack := w.stacks.Take(held.Thread)
	w.drain() // An answer that the store gave before this call must come before it in the history.
	w.mu.Lock()
	defer w.mu.Unlock()
	call = new(callOf(held, w.phase))
	w.counts[call.Kind]++
	call.Step, call.AfterError, call.Stack = w.step, w.faults.sawIOError(), stack
	call.Session, call.Number, call.Answered = w.session, w.counts[call.Kind], w.history.answered()-w.answeredBefore
	w.latest[call.Thread] = call
	w.history.addCall(call, Entered)
	if len(w.trace) < maxTrace {
		w.trace = append(w.trace, call)
	}
	if call.Op == supervisor.Sync {
		delay = w.syncDelay
	}
	if w.stall != nil && w.stall.At == call.Kind && w.stall.Call == call.Number {
		delay = stallTime
	}
	return call, w.injector.Inject(*call), delay
}

// delivered records a fault just before the store sees it, so that it comes before
// whatever the store does about it.
func (w *watcher) delivered(fault supervisor.Fault) {
	call := callOf(fault.Call, "")
	event := property.Event{Kind: property.CallFailed, Detail: call.String() + " failed with " + unix.ErrnoName(fault.Errno)}
	switch call.Failure() {
	case scenario.FailedSync:
		event.Kind = property.SyncFailed
	case scenario.FailedWrite:
		event.Kind = property.WriteFailed
	}
	if fault.Errno == 0 {
		event.Detail = call.String() + " was cut short"
	}
	if call.Infallible {
		event.Detail = "the disk failed the writes of a sync(2), which cannot report an error and returned as usual"
	}
	// Linux reports one failed writeback to every open file, but it is one fault.
	if fault.Repeat {
		event.Detail += ", which reports the earlier failure to an open file that had not been told"
	}
	w.faults.ioError(processOf(call.Thread), fault.Repeat)
	var failed *Call
	if !fault.Repeat {
		w.mu.Lock()
		failed = w.latest[call.Thread]
		w.mu.Unlock()
	}
	w.history.addFailure(failed, event, fault)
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
	return Moment{Disk: onDisk, History: history, Where: where, time: time.Now()}, err
}

// keep needs the lock.
func (w *watcher) keep(moment Moment, kind string, err error) {
	if err != nil {
		w.err = cmp.Or(w.err, err)
		return
	}
	moment.Kind = kind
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
	w.keep(moment, w.lastKind+", "+where, err)
}

func (w *watcher) begin(step int, phase string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.step, w.phase, w.answeredBefore = step, phase, w.history.answered()
}

func (w *watcher) storeOpened() {
	w.begin(-1, string(scenario.Pause))
	w.betweenSteps("just after it opened")
}

// stop returns the moments in the order of the history, and the trace. An error
// means that the recorder lost track of the folder, so that they prove nothing.
func (w *watcher) stop() ([]Moment, []*Call, error) {
	w.supervisor.Attach(supervisor.Watcher{})
	w.stacks.Close()
	slices.SortStableFunc(w.moments, func(a, b Moment) int { return len(a.History.Events) - len(b.History.Events) })
	return w.moments, w.trace, errors.Join(w.err, w.supervisor.Err())
}

package session

import (
	"slices"
	"sync"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/property"
)

// History is how a folder came to be as it is. It is never changed, only extended,
// so the many crash states that branch off one session can share its beginning.
type History struct {
	Events  []property.Event
	Effects []FaultEffect // There is one for each PowerCut and Damaged event.

	// Unrealistic says, for each I/O error that ext4 and XFS would not have given, why not.
	Unrealistic []string

	// Calls has the system calls of those sessions that were supervised.
	Calls []Record
	// Sessions counts the sessions that have begun.
	Sessions int

	// Output is what a command's program has printed.
	Output []byte

	acknowledgedAt []time.Time // There is one for each Acknowledged event.
	cutAt          time.Time   // It is the time of the latest PowerCut or Damaged event.
}

// Record is a step in the life of a system call, which came after so many Events.
type Record struct {
	*Call
	Stage  Stage
	Events int
	Short  bool // It failed by writing only some of its bytes.
}

// Stage is how far a call has come.
type Stage uint8

// The stages. Only a sync is recorded as it returns, since only a sync takes long.
const (
	Entered Stage = iota
	Returned
	Failed // The next event says how.
)

// FaultEffect is what a power cut or an act of damage did to the folder.
type FaultEffect struct {
	// A modelled cut keeps its State and the Live folder, from which its losses
	// are worked out only if it leads to a violation. Other faults list their Losses.
	State  *disk.State
	Live   *disk.Folder
	Losses []crashresult.Loss
}

// With returns the history followed by a fault that changed the folder.
func (h History) With(event property.Event, effect FaultEffect) History {
	h.cutAt = time.Now()
	h.Events = append(slices.Clip(h.Events), event)
	h.Effects = append(slices.Clip(h.Effects), effect)
	return h
}

// Has reports whether there is an event of one of these kinds.
func (h History) Has(kinds ...property.Kind) bool {
	return slices.ContainsFunc(h.Events, func(e property.Event) bool { return slices.Contains(kinds, e.Kind) })
}

// EndsIn reports whether the last event is of this kind.
func (h History) EndsIn(kind property.Kind) bool {
	return len(h.Events) > 0 && h.Events[len(h.Events)-1].Kind == kind
}

// HasIOError reports whether a system call was made to fail.
func (h History) HasIOError() bool { return slices.ContainsFunc(h.Events, IsIOError) }

// IsIOError reports whether an event is a call that was made to fail.
func IsIOError(e property.Event) bool {
	return e.Kind == property.SyncFailed || e.Kind == property.WriteFailed || e.Kind == property.CallFailed
}

// FullySynced reports whether the store has synced or closed since it last wrote,
// with no I/O error on the way. Only then is it fair to damage the folder: at any
// other time the store could not tell the damage from what a crash leaves.
func (h History) FullySynced() bool {
	if h.HasIOError() {
		return false
	}
	for _, event := range slices.Backward(h.Events) {
		if event.Kind != property.Killed {
			return event.Kind == property.Synced || event.Kind == property.Closed
		}
	}
	return false
}

// Losses lists what each power cut and act of damage took.
func (h History) Losses() [][]crashresult.Loss {
	all := make([][]crashresult.Loss, len(h.Effects))
	for i, effect := range h.Effects {
		all[i] = effect.losses()
	}
	return all
}

func (e FaultEffect) losses() []crashresult.Loss {
	if e.State == nil {
		return e.Losses
	}
	var losses []crashresult.Loss
	for _, loss := range e.State.Losses() {
		file, _ := e.Live.File(loss.File) // A lost name may have no file, whose size is then 0.
		losses = append(losses, crashresult.Loss{
			Kind: loss.Kind, File: loss.File, Offset: loss.Offset, Length: loss.Length, FileBytes: file.Size(), Text: loss.String(),
		})
	}
	return losses
}

// historyBuilder extends a history from several goroutines: the session's own, the
// one that reads the driver's acknowledgements, and the supervisor's.
type historyBuilder struct {
	mu      sync.Mutex
	history History
	answers int // It counts the appends that have been answered.
}

func newHistoryBuilder(start History) *historyBuilder {
	// Other sessions extend the same beginning, so the first append must copy it.
	start.Events, start.Calls, start.acknowledgedAt = slices.Clip(start.Events), slices.Clip(start.Calls), slices.Clip(start.acknowledgedAt)
	start.Sessions++
	return &historyBuilder{history: start}
}

func (b *historyBuilder) add(events ...property.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.history.Events = append(b.history.Events, events...)
	for _, event := range events {
		if event.Kind == property.Acknowledged || event.Kind == property.Refused {
			b.answers++
		}
		if event.Kind == property.Acknowledged {
			b.history.acknowledgedAt = append(b.history.acknowledgedAt, time.Now())
		}
	}
}

// addOutput takes all that has been printed, and the event that tells of its end.
func (b *historyBuilder) addOutput(output []byte, event property.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.history.Output, b.history.Events = output, append(b.history.Events, event)
}

func (b *historyBuilder) addCall(call *Call, stage Stage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.history.Calls) < maxTrace {
		b.history.Calls = append(b.history.Calls, Record{Call: call, Stage: stage, Events: len(b.history.Events)})
	}
}

// addFailure takes a nil call for the report of an earlier call's failure.
func (b *historyBuilder) addFailure(call *Call, event property.Event, fault supervisor.Fault) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if call != nil {
		b.history.Calls = append(b.history.Calls, Record{Call: call, Stage: Failed, Events: len(b.history.Events), Short: fault.Errno == 0})
	}
	b.history.Events = append(b.history.Events, event)
	if fault.Unrealistic != "" {
		b.history.Unrealistic = append(slices.Clip(b.history.Unrealistic), fault.Unrealistic)
	}
}

func (b *historyBuilder) current() History {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.history
}

func (b *historyBuilder) answered() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.answers
}

// Package session runs one life of a store: it opens a folder, judges what was
// recovered, carries out some steps under faults, and ends.
//
// [Runner.Run] takes a [Description] and returns an [Outcome], and keeps nothing
// else from one session to the next but an idle driver process. While a session is
// supervised, an [Injector] says what becomes of each system call, and a [Sampler]
// says at which of them to take a [Moment].
package session

import (
	"errors"
	"slices"
	"time"

	"example.com/commitlab/faults/disk"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/property"
)

// ErrCannotRun marks an error that makes the whole campaign pointless. Any other
// error only means that nothing can be said about one session.
var ErrCannotRun = errors.New("cannot run")

// Description is all that a session needs to know.
type Description struct {
	Scenario *scenario.Scenario // It gives the topics, the file sizes and the messages' seed.
	Plan     scenario.Session   // It gives the steps, the faults and the intended end.

	Dir     string  // The store's folder.
	History History // How that folder came to be.

	// With a Recorder that follows Dir, the session runs under the supervisor.
	// Only then are the plan's faults at system calls injected, and Sampler asked.
	Recorder *disk.Recorder
	Sampler  Sampler
}

// Ending says how a session ended.
type Ending uint8

// The endings.
const (
	// running is what the parts of a session return while it goes on.
	running Ending = iota
	// Completed means that every step ran, and the store was then closed or let go.
	Completed
	// Killed means that the process is dead, by the plan or after an injected error.
	Killed
	// Copied means that every step ran, and Outcome.Copy is the idle store's folder.
	Copied
	// Violated means that the history broke an invariant.
	Violated
	// Stopped means that the store gave up, and had a right to: its folder was
	// damaged, or a call had been made to fail.
	Stopped
	// Hung means that a call got no answer in time, and the process was killed.
	Hung
)

func (e Ending) String() string {
	return [...]string{"running", "completed", "killed", "copied", "violated", "stopped", "hung"}[e]
}

// Outcome is what happened in a session.
type Outcome struct {
	Ending Ending

	// History continues the description's. After a violation it ends at the
	// events that the judge had seen.
	History History

	// Recovered says that the store's handling of the folder that it was given has
	// been judged, and held. A violation is then one of the steps.
	Recovered bool

	Violation *property.Violation // It is set if the ending is Violated or Hung.
	Copy      *disk.Folder        // It is set if the ending is Copied.

	// A supervised session has its Moments, in the order of the history, and a
	// Trace of the system calls on its folder.
	Moments []Moment
	Trace   []*Call

	Delivered Delivered

	// Lost is what the power cut before this session cost, whatever the promise.
	Lost crashresult.Stake

	// SlowestCall is the longest that the driver took over a call which it answered.
	SlowestCall time.Duration

	// Withheld names what the store asked the kernel for, and the supervisor said
	// that there is none of, such as io_uring.
	Withheld []string

	// Acknowledged says that an append succeeded. Refusal describes the first
	// append that was refused with no fault to explain it.
	Acknowledged bool
	Refusal      string
}

// Delivered counts the faults that reached the store. A plan's fault may well not:
// its failpoint may never be hit, or there may be fewer calls than it skips.
type Delivered struct {
	Kill      bool   // The plan ended in a kill.
	Triggered bool   // Its trigger fired, so the kill came where it was aimed.
	Failpoint string // The process died here.
	IOErrors  int
}

// Moment is an instant of a session at which the power could go.
type Moment struct {
	Disk    *disk.Moment // What was durable, and what was at risk.
	History History      // What the store had been sent, and had answered.
	Kind    string       // Moments of one kind are at the same place in the store's code, as far as can be told.
	Where   string       // The instant in words, such as "on entering a sync of log".

	time time.Time
}

// AfterKill returns the history in which the process is killed at this moment. That
// leaves the live folder, so it can be tested with no process dying for it.
func (m Moment) AfterKill() History {
	history := m.History
	history.Events = append(slices.Clip(history.Events), property.Event{Kind: property.Killed, Detail: m.Where})
	return history
}

// After returns the history in which the power goes at this moment and leaves state.
func (m Moment) After(state *disk.State) History {
	event := property.Event{Kind: property.PowerCut, Detail: m.Where}
	if m.History.Has(property.SyncFailed) {
		event.LostFailedSync, _ = state.RestsOnFailedSync()
	}
	history := m.History.With(event, FaultEffect{State: state, Live: m.Disk.Live()})
	history.cutAt = m.time
	return history
}

package diagnosis

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/property"
)

// This file says whether an injected error is to blame.

// BlamesAnError reports whether the cause is an injected error.
func (d Diagnosis) BlamesAnError() bool { return d.torn || strings.HasPrefix(d.Cause, "error-") }

// KillInPlaceOfError returns the call at which a kill stops the store where the error did, or nil.
// A kill cannot aim at a read or an open, so for those it is the change before.
func (d Diagnosis) KillInPlaceOfError(history session.History) *session.Call {
	if d.Failed == nil || d.Failed.Changes() {
		return d.Failed
	}
	calls := history.Calls
	if end := slices.IndexFunc(calls, func(r session.Record) bool { return r.Call == d.Failed }); end >= 0 {
		calls = calls[:end]
	}
	return callAt(calls, lastEntered(calls, func(call *session.Call) bool { return call.Session == d.Failed.Session && call.Changes() }))
}

// isIncidental reports whether the violation is better named by plain, its diagnosis with
// the error left aside.
//
// An error changes all that a store does next, so a rare state seldom returns without it,
// and running the operations again would blame any error that came first. Each such
// cause is one more that no list has, and one that could hide a real mistake with that error.
func (c *caseFile) isIncidental(failed int, plain Diagnosis) bool {
	record := c.History.Calls[failed]
	lostFailedSync := slices.ContainsFunc(c.History.Events, func(e property.Event) bool { return e.LostFailedSync })
	switch {
	case c.isCommand():
		return false
	case c.isLikeACutAtTheSync(failed):
		return true
	case c.leftATornWrite(failed):
		return plain.Cause != c.nothingLost().Cause // A power cut that tore the write would be given that cause too.
	case lostFailedSync:
		return false
	case slices.ContainsFunc(c.losses, func(loss disk.Loss) bool { return wasToSave(record.Call, loss) }):
		return false
	case c.wentOnAfter(record) && c.Violation.Lost == (property.Message{}) && c.complainsOf(record.Path):
		return false
	case len(c.losses) > 0 && c.cut.State == c.Shrunk && record.Events < c.cutAt:
		// The store relied on something that it had not synced, unless a failed write left that behind.
		return record.Op != supervisor.Write || record.Path != c.losses[0].File || !strings.HasPrefix(plain.Cause, "unsynced:")
	}
	return c.stoppedAt(failed) || c.recoveredBeforeTheMessage(record)
}

// isLikeACutAtTheSync reports whether the power could as well have gone as a failed sync, or the
// open for one, began: the store changed nothing between that and the cut, and already owed what it lost.
func (c *caseFile) isLikeACutAtTheSync(failed int) bool {
	record := c.History.Calls[failed]
	rest, _ := c.untilCrash(record)
	isForASync := record.Op == supervisor.Sync || record.Op == supervisor.Open
	if !isForASync || len(c.losses) == 0 || record.Events+len(rest.Events) != c.cutAt || c.changedAfter(failed) {
		return false
	}
	return !c.wentOnAfter(record) || record.Op == supervisor.Sync && c.owedBeforeError()
}

// wasToSave reports whether a call may be the sync that would have prevented a loss, or the open for that sync.
func wasToSave(call *session.Call, loss disk.Loss) bool {
	if call.Op != supervisor.Sync && call.Op != supervisor.Open {
		return false
	}
	if losesData(loss) {
		return call.Path == loss.File
	}
	return call.Op == supervisor.Sync || call.Path == path.Dir(loss.File) // On ext4 any sync can save a name.
}

// despite returns a diagnosis in which an error plays no part, with a word about that error.
func (c *caseFile) despite(failure session.Record, plain Diagnosis) Diagnosis {
	plain.Failed = failure.Call
	plain.Explanation += fmt.Sprintf(" An injected error came first, and may have led to this: %s.", c.detailOf(failure))
	return plain
}

func (c *caseFile) detailOf(failure session.Record) string {
	return c.History.Events[failure.Events].Detail
}

// leftATornWrite reports whether a failure left just what a power cut does that tears a
// write: the store wrote a part, touched no other file, promised nothing more, and crashed.
func (c *caseFile) leftATornWrite(failed int) bool {
	record := c.History.Calls[failed]
	elsewhere := func(later session.Record) bool {
		sameJob := later.Path == record.Path && (later.Op == supervisor.Write || later.Op == supervisor.Sync)
		return later.Session == record.Session && later.Changes() && !sameJob
	}
	if !record.Short || c.isCommand() || len(c.losses) > 0 || slices.ContainsFunc(c.History.Calls[failed:], elsewhere) {
		return false
	}
	rest, crashed := c.untilCrash(record)
	answers := 0
	for _, event := range rest.Events {
		if event.Kind != property.Scanned && slices.Contains(vouching, event.Kind) {
			answers++
		}
	}
	// The answers to appends that had been written whole before may still have been on their way.
	return crashed && answers == len(c.acknowledgedInFlight(record)) && !c.acknowledgedWhatFailed(record)
}

// stoppedAt reports whether a failure left just what a kill at that call would have: the
// call did nothing, and the store changed nothing more and vouched for nothing.
func (c *caseFile) stoppedAt(failed int) bool {
	record := c.History.Calls[failed]
	return !record.Short && !c.wentOnAfter(record) && !c.changedAfter(failed)
}

// changedAfter reports whether the store tried any change between a failure and its next crash.
func (c *caseFile) changedAfter(failed int) bool {
	return slices.ContainsFunc(c.History.Calls[failed:], func(later session.Record) bool {
		return later.Session == c.History.Calls[failed].Session && later.Stage == session.Entered && later.Changes()
	})
}

// wentOnAfter reports whether the store said that all was well between a failure and its next crash.
func (c *caseFile) wentOnAfter(failure session.Record) bool {
	rest, _ := c.untilCrash(failure)
	return rest.Has(vouching...)
}

// untilCrash returns the events from a failure up to the next crash, and whether there was one.
func (c *caseFile) untilCrash(failure session.Record) (rest session.History, crashed bool) {
	events := c.History.Events[failure.Events:]
	end := slices.IndexFunc(events, func(e property.Event) bool { return e.Kind == property.Killed || e.Kind == property.PowerCut })
	if end < 0 {
		return session.History{Events: events}, false
	}
	return session.History{Events: events[:end]}, true
}

// recoveredBeforeTheMessage reports whether the lost message was sent only after the store
// had crashed and recovered well from a failure.
func (c *caseFile) recoveredBeforeTheMessage(failure session.Record) bool {
	crashed, recovered := false, false
	for _, event := range c.History.Events[failure.Events:] {
		crashed = crashed || event.Kind == property.Killed || event.Kind == property.PowerCut
		recovered = recovered || crashed && event.Kind == property.Recovered
		if slices.Contains(event.Messages, c.Violation.Lost) {
			return recovered
		}
	}
	return false
}

// restsOnFailedSync reports whether the store vouched for bytes after their sync had
// failed, and the shrunk cut still takes them. That is proof that the error played a part.
func (c *caseFile) restsOnFailedSync() bool {
	stillTakesThem := c.hadCut() && c.cut.State == c.Shrunk && c.History.Events[c.cutAt].LostFailedSync
	return c.Violation.Invariant == property.Honest && !c.owedBeforeError() && stillTakesThem
}

// owedBeforeError reports whether the lost message's acknowledgement bound the store, and
// came before any error. The store was then at fault already, whatever it made of the error.
func (c *caseFile) owedBeforeError() bool {
	if !strings.Contains(c.Violation.Signature, "/acknowledged-lost") {
		return false
	}
	id := -1
	for _, event := range c.History.Events {
		switch {
		case slices.Contains(event.Messages, c.Violation.Lost):
			id = event.Append
		case event.Kind == property.Acknowledged && event.Append == id:
			return true
		case event.Kind == property.SyncFailed:
			return false
		}
	}
	return false
}

// vouching has the events in which a store says that all is well.
var vouching = []property.Kind{
	property.Acknowledged, property.Synced, property.SyncEnded, property.Truncated, property.Closed, property.Recovered, property.Scanned,
}

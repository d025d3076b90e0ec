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
func (d Diagnosis) BlamesAnError() bool { return strings.HasPrefix(d.Cause, "error-") }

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
	case c.isCommand(), lostFailedSync:
		return false
	case slices.ContainsFunc(c.losses, func(loss disk.Loss) bool { return wasToSave(record.Call, loss) }):
		return false
	case c.wentOnAfter(record) && c.Violation.Lost == (property.Message{}) && strings.Contains(c.Violation.Message, record.Path+" "):
		return false // The store itself complains of the file on which the call failed.
	case len(c.losses) > 0 && c.cut.State == c.Shrunk && record.Events < c.cutAt:
		// The store relied on something that it had not synced, unless a failed write left that behind.
		return record.Op != supervisor.Write || record.Path != c.losses[0].File || !strings.HasPrefix(plain.Cause, "unsynced:")
	}
	return c.stoppedAt(failed) || c.recoveredBeforeTheMessage(record)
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

// stoppedAt reports whether a failure left just what a kill at that call would have: the
// call did nothing, and the store changed nothing more and vouched for nothing.
func (c *caseFile) stoppedAt(failed int) bool {
	record := c.History.Calls[failed]
	changes := func(later session.Record) bool {
		return later.Session == record.Session && later.Stage == session.Entered && later.Changes()
	}
	return !record.Short && !c.wentOnAfter(record) && !slices.ContainsFunc(c.History.Calls[failed:], changes)
}

// wentOnAfter reports whether the store said that all was well between a failure and its next crash.
func (c *caseFile) wentOnAfter(failure session.Record) bool {
	for _, event := range c.History.Events[failure.Events:] {
		if event.Kind == property.Killed || event.Kind == property.PowerCut {
			break
		}
		if slices.Contains(vouching, event.Kind) {
			return true
		}
	}
	return false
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
	if !strings.HasSuffix(c.Violation.Signature, "/acknowledged-lost") {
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

// failedCall returns the first failure of the last session that had one, or -1.
func (c *caseFile) failedCall() int {
	first := -1
	for i, record := range c.History.Calls {
		if record.Stage == session.Failed && (first < 0 || c.History.Calls[first].Session < record.Session) {
			first = i
		}
	}
	return first
}

func (c *caseFile) afterError(failed int) Diagnosis {
	record := c.History.Calls[failed]
	sequel := "The store gave up, but its next recovery did not allow for what the failure had left behind."
	if c.wentOnAfter(record) {
		sequel = "The store ignored the error or did not undo its effect, and went on answering."
	}
	if c.isCommand() {
		sequel = "The program left a folder that the check refuses."
		if c.History.Has(session.Succeeded) {
			sequel = "The program ignored it, and exited with 0."
		}
	}
	mistake := "error-mishandled"
	if record.Phase == session.Recovery {
		mistake = "error-in-recovery"
	}
	return Diagnosis{
		Cause:       cause(mistake, string(record.Failure()), session.FileKind(record.Path)),
		Explanation: fmt.Sprintf("An error was injected: %s. %s", c.History.Events[record.Events].Detail, sequel),
		Guilty:      record.Call, Failed: record.Call, files: []string{record.Path},
	}
}

// vouching has the events in which a store says that all is well.
var vouching = []property.Kind{
	property.Acknowledged, property.Synced, property.SyncEnded, property.Truncated, property.Closed, property.Recovered, property.Scanned,
}

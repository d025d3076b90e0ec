package diagnosis

import (
	"path"
	"slices"
	"strings"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/property"
)

// This file has the evidence that can tie a violation to one failed call.

// isTiedTo reports whether the failure was about the very thing that the violation is about.
func (c *caseFile) isTiedTo(failed int) bool {
	failure := c.History.Calls[failed]
	switch {
	case c.isCommand(), slices.ContainsFunc(c.losses, func(loss disk.Loss) bool { return wasMeantFor(failure.Call, loss) }):
		return true
	case !c.isAboutAFilesBytes(failure.Call):
		return false
	}
	return c.lostPagesOf(failure) >= 0 || c.complainsOf(failure.Path) || c.acknowledgedWhatFailed(failure)
}

// wasPassedOver reports whether the store went on as if the call had worked.
func (c *caseFile) wasPassedOver(failed int) bool {
	failure := c.History.Calls[failed]
	return c.requestSucceededDespite(failure) || c.recoverySucceededDespite(failed) ||
		c.isAboutAFilesBytes(failure.Call) && c.wentOnAfter(failure) && c.wentOnUsingTheFile(failed)
}

// cleanUpAfter returns the removal or truncation with which the store answered a failure, or nil.
// Of several in a row, one whose file the store later complains of comes first.
func (c *caseFile) cleanUpAfter(failed int) (first *session.Call) {
	failure := c.History.Calls[failed]
	if failure.Phase == session.Recovery && c.wentOnAfter(failure) {
		return nil // Every recovery tidies up, so that says nothing about this one.
	}
	for _, later := range c.History.Calls[failed:] {
		switch {
		case later.Session != failure.Session || later.Step != failure.Step:
			return first
		case later.Stage != session.Entered || !later.Changes():
		case later.Op != supervisor.Remove && later.Op != supervisor.Truncate:
			return first
		case c.complainsOf(later.Path):
			return later.Call
		case first == nil:
			first = later.Call
		}
	}
	return first
}

// wasMeantFor reports whether a call was to write or save what a cut took. It leaves out the
// syncs that save a name only by the way.
func wasMeantFor(call *session.Call, loss disk.Loss) bool {
	if losesData(loss) {
		return wasToSave(call, loss) || is(supervisor.Write, loss.File)(call)
	}
	return wasToSave(call, loss) && call.Path == path.Dir(loss.File)
}

// successOf has the event with which a store answers each request that runs alone.
var successOf = map[string]property.Kind{
	string(scenario.Sync): property.Synced, string(scenario.Truncate): property.Truncated, string(scenario.Close): property.Closed,
}

func (c *caseFile) requestSucceededDespite(failure session.Record) bool {
	for _, event := range c.History.Events[failure.Events:] {
		if !session.IsIOError(event) {
			return event.Kind == successOf[failure.Phase]
		}
	}
	return false
}

// recoverySucceededDespite leaves out a failed change if the failures went on after the
// store had opened. Those are the likelier to matter, since a recovery may leave tidying for later.
func (c *caseFile) recoverySucceededDespite(failed int) bool {
	failure := c.History.Calls[failed]
	afterOpening := func(later session.Record) bool {
		return later.Stage == session.Failed && later.Phase != session.Recovery
	}
	return failure.Phase == session.Recovery && c.wentOnAfter(failure) &&
		(!failure.Changes() || !slices.ContainsFunc(c.History.Calls[failed:], afterOpening))
}

func (c *caseFile) isAboutAFilesBytes(call *session.Call) bool {
	if call.Op != supervisor.Sync {
		return call.Op == supervisor.Write || call.Op == supervisor.Allocate || call.Op == supervisor.Truncate
	}
	// A sync may be that of a folder.
	if _, isFile := c.Folder.File(call.Path); isFile {
		return true
	}
	return lastEntered(c.History.Calls, func(other *session.Call) bool {
		return other.Path == call.Path && (other.Op == supervisor.Create || other.Op == supervisor.Write)
	}) >= 0
}

// lostPagesOf returns the index of the cut that took pages which a failed sync had left behind, or -1.
func (c *caseFile) lostPagesOf(failure session.Record) int {
	i := slices.IndexFunc(c.History.Events[failure.Events:], func(e property.Event) bool { return e.LostFailedSync })
	if failure.Op != supervisor.Sync || i < 0 {
		return -1
	}
	return failure.Events + i
}

func (c *caseFile) acknowledgedTheLostMessageAfter(failure session.Record) bool {
	sent := slices.IndexFunc(c.History.Events, c.hasLostMessage)
	rest, _ := c.untilCrash(failure)
	return sent >= 0 && acknowledges(rest, c.History.Events[sent])
}

func acknowledges(history session.History, sent property.Event) bool {
	return slices.ContainsFunc(history.Events, func(e property.Event) bool { return e.Kind == property.Acknowledged && e.Append == sent.Append })
}

// recoveredFromTheCache reports whether a new process opened the folder between a failed sync and the loss of its pages.
func (c *caseFile) recoveredFromTheCache(failure session.Record) bool {
	rest, _ := c.untilCrash(failure)
	end, cut := failure.Events+len(rest.Events), c.lostPagesOf(failure)
	return cut > end && slices.ContainsFunc(c.History.Calls, func(later session.Record) bool { return later.Session > failure.Session && later.Events <= cut })
}

// complainsOf reports whether the store's own error names a file.
func (c *caseFile) complainsOf(file string) bool {
	return strings.Contains(c.Violation.Message, file+" ") || strings.Contains(c.Violation.Message, file+":")
}

// acknowledgedInFlight returns the appends that were sent before a failure, and acknowledged after it.
func (c *caseFile) acknowledgedInFlight(failure session.Record) (appends []property.Event) {
	rest, _ := c.untilCrash(failure)
	for _, sent := range c.History.Events[:failure.Events] {
		if sent.Kind == property.Sent && acknowledges(rest, sent) {
			appends = append(appends, sent)
		}
	}
	return appends
}

func (c *caseFile) hasLostMessage(sent property.Event) bool {
	return slices.Contains(sent.Messages, c.Violation.Lost)
}

// acknowledgedWhatFailed reports whether the store acknowledged an append that a failed call
// was to write or sync. An answer for another append may just have been on its way.
func (c *caseFile) acknowledgedWhatFailed(failure session.Record) bool {
	return slices.ContainsFunc(c.acknowledgedInFlight(failure), func(sent property.Event) bool {
		places := lostMessage{}.lastOf(sent, c.Folder)
		unsynced := failure.Op == supervisor.Sync && slices.ContainsFunc(places, func(m lostMessage) bool { return m.file == failure.Path })
		return c.hasLostMessage(sent) || len(places) == 0 || unsynced
	})
}

// wentOnUsingTheFile reports whether the store later wrote, synced or renamed the file on which a call had failed.
func (c *caseFile) wentOnUsingTheFile(failed int) bool {
	failure, later := c.History.Calls[failed], c.History.Calls[failed:]
	return lastEntered(later, func(call *session.Call) bool {
		uses := call.Op == supervisor.Write || call.Op == supervisor.Sync || call.Op == supervisor.Rename
		return uses && call.Session == failure.Session && call.Path == failure.Path &&
			!slices.ContainsFunc(later, func(r session.Record) bool { return r.Call == call && r.Stage == session.Failed })
	}) >= 0
}

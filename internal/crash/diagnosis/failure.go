package diagnosis

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/property"
)

// This file names the mistake, once an injected error is blamed.
//
// Some bugs are in the handling of one call. Others are in what the store does after any
// failure, such as a checkpoint that was given up, and a dozen calls can bring those out.
// So a call is part of the cause only if something ties the violation to it.

// failedCall returns the first failure of the last session that had one, or -1. But one after which
// the lost message was acknowledged comes before later ones that only stopped the store.
func (c *caseFile) failedCall() int {
	first := -1
	for i, record := range c.History.Calls {
		if record.Stage != session.Failed || first >= 0 && c.History.Calls[first].Session == record.Session {
			continue
		}
		first = i
		if c.acknowledgedTheLostMessageAfter(record) && c.stoppedAtLaterFailures(i) {
			break
		}
	}
	return first
}

func (c *caseFile) acknowledgedTheLostMessageAfter(failure session.Record) bool {
	sent := slices.IndexFunc(c.History.Events, c.hasLostMessage)
	rest, _ := c.untilCrash(failure)
	return sent >= 0 && acknowledges(rest, c.History.Events[sent])
}

func acknowledges(history session.History, sent property.Event) bool {
	return slices.ContainsFunc(history.Events, func(e property.Event) bool { return e.Kind == property.Acknowledged && e.Append == sent.Append })
}

func (c *caseFile) stoppedAtLaterFailures(failed int) bool {
	for i, record := range c.History.Calls {
		if record.Stage == session.Failed && record.Session > c.History.Calls[failed].Session && !c.stoppedAt(i) {
			return false
		}
	}
	return true
}

// afterError is given the first failure. Of several in a row, it blames the first that has a tie.
func (c *caseFile) afterError(first int) Diagnosis {
	for i := first; i < len(c.History.Calls); i++ {
		if c.History.Calls[i].Stage == session.Failed && c.isTiedTo(i) {
			return c.blameCall(c.History.Calls[i])
		}
	}
	failure := c.History.Calls[first]
	sequel := "The store gave up, but it or its next recovery did not allow for the work that was left half done."
	if c.wentOnAfter(failure) {
		sequel = "The store went on answering, but did not allow for the work that was left half done."
	}
	return c.blame(failure, cause("error-aftermath", c.symptom()), sequel)
}

func (c *caseFile) blameCall(failure session.Record) Diagnosis {
	mistake, sequel := "error-mishandled", "The store gave up, but its next recovery did not allow for what the failure had left behind."
	if failure.Phase == session.Recovery {
		mistake = "error-in-recovery"
	}
	switch {
	case c.isCommand() && c.History.Has(session.Succeeded):
		sequel = "The program ignored it, and exited with 0."
	case c.isCommand():
		sequel = "The program left a folder that the check refuses."
	case c.recoveredFromTheCache(failure) && !c.acknowledgedTheLostMessageAfter(failure):
		mistake = "error-forgotten"
		sequel = "That left bytes in the page cache alone, marked as clean. The next recovery read them there and relied on them. " +
			"No later sync writes such bytes, unless they are written again first."
	case c.wentOnAfter(failure):
		sequel = "The store ignored the error or did not undo its effect, and went on answering."
	}
	return c.blame(failure, cause(mistake, string(failure.Failure()), session.FileKind(failure.Path)), sequel)
}

func (c *caseFile) blame(failure session.Record, name, sequel string) Diagnosis {
	return Diagnosis{
		Cause: name, Explanation: fmt.Sprintf("An error was injected: %s. %s", c.detailOf(failure), sequel),
		Guilty: failure.Call, Failed: failure.Call, files: []string{failure.Path},
	}
}

// isTiedTo reports whether there is evidence that the store mishandled this very failure.
func (c *caseFile) isTiedTo(failed int) bool {
	failure := c.History.Calls[failed]
	switch {
	case c.isCommand(), c.requestSucceededDespite(failure), c.recoverySucceededDespite(failed):
		return true
	case slices.ContainsFunc(c.losses, func(loss disk.Loss) bool { return wasMeantFor(failure.Call, loss) }):
		return true
	case !c.isAboutAFilesBytes(failure.Call):
		return false
	}
	return c.lostPagesOf(failure) >= 0 || c.complainsOf(failure.Path) ||
		c.wentOnAfter(failure) && c.wentOnUsingTheFile(failed) || c.acknowledgedWhatFailed(failure)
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
		if !(session.History{Events: []property.Event{event}}).HasIOError() {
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
		last := len(sent.Messages) - 1
		places := lostMessage{}.in(c.Folder, scenario.Marker(sent.Append+last, sent.Messages[last].Size))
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

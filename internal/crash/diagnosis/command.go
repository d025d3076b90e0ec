package diagnosis

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/property"
)

// This file diagnoses a command. Its check does not say what it misses, so there is no
// message to follow. What the program had printed, and its exit, stand for acknowledgements.

func (c *caseFile) isCommand() bool { return c.Violation.Invariant == session.PassesCheck }

// commandLoss is for a loss that the check could not bear.
func (c *caseFile) commandLoss(loss disk.Loss) Diagnosis {
	calls, file := c.beforeCut(), cmp.Or(loss.To, loss.File)
	made := c.madeBy(loss)
	if made < 0 { // The bytes came through a mapping, or under another name.
		made = lastEntered(calls, func(call *session.Call) bool {
			return call.Op != supervisor.Sync && call.Changes() && (call.Path == file || call.To == file)
		})
	}
	d := Diagnosis{
		Cause:       cause("unsynced", session.FileKind(file), c.symptom()),
		Explanation: fmt.Sprintf("The cut took a change that was not yet synced (%s), and the check fails without it.", loss),
		Guilty:      callAt(calls, made), files: []string{loss.File, file},
	}
	since := 0
	if made >= 0 {
		since = calls[made].Events
	}
	if !(session.History{Events: c.History.Events[since:c.cutAt]}).Has(session.Succeeded, session.Printed) {
		return d
	}
	d.Explanation = fmt.Sprintf("The change to %s was never synced, yet the program had reported its progress or exited. The cut took it (%s).", file, loss)
	if slices.Contains([]string{disk.LostName, disk.LostRename, disk.LostRemoval}, loss.Kind) {
		d.Cause = cause("folder-never-synced", session.FileKind(file))
		d.Explanation = fmt.Sprintf("The folder %q was never synced after its change, yet the program had reported its progress or exited. The cut took the change (%s).",
			path.Dir(file), loss)
	}
	return d
}

// halfDone is for a folder that the check refuses just as the program had it.
func (c *caseFile) halfDone() Diagnosis {
	calls := c.History.Calls
	// A crash on entering a call comes before that call has had any effect.
	if slices.ContainsFunc(c.History.Events, func(e property.Event) bool { return strings.HasPrefix(e.Detail, session.OnEntering) }) {
		calls = calls[:max(0, lastEntered(calls, (*session.Call).Changes))]
	}
	last := callAt(calls, lastEntered(calls, func(call *session.Call) bool { return call.Changes() && call.Op != supervisor.Sync }))
	if last == nil {
		return Diagnosis{Cause: cause("nothing-lost", c.symptom()), Explanation: "The disk lost nothing, and no call had changed the folder."}
	}
	file := cmp.Or(last.To, last.Path)
	return Diagnosis{
		Cause:       cause("half-done", session.FileKind(file)),
		Explanation: fmt.Sprintf("The disk lost nothing. The program's change takes several calls, and the check fails on what there is after %s.", last),
		Guilty:      last, files: []string{last.Path, file},
	}
}

package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
)

// This file names the mistake, once an injected error is blamed.
//
// Some bugs are in the handling of one call. Others are in what the store does after any
// failure, such as a checkpoint that was given up, and a dozen calls can bring those out.
// So a call is part of the cause only if something ties the violation to it.

const aftermath = "error-aftermath"

// failures returns the indexes of the calls that failed, those of the latest session first.
func (c *caseFile) failures() (indexes []int) {
	for i, record := range c.History.Calls {
		if record.Stage == session.Failed {
			indexes = append(indexes, i)
		}
	}
	slices.SortStableFunc(indexes, func(a, b int) int { return c.History.Calls[b].Session - c.History.Calls[a].Session })
	return indexes
}

// afterError picks the failure to blame, by the strongest evidence that there is for any.
func (c *caseFile) afterError(suspects []int) Diagnosis {
	if c.leftATornWrite(suspects[0]) {
		return c.tornWrite(c.History.Calls[suspects[0]])
	}
	for _, evidence := range []struct {
		holds    func(failed int) bool
		diagnose func(failed int) Diagnosis
	}{
		{c.isTiedTo, c.blameCall},
		{func(failed int) bool { return c.cleanUpAfter(failed) != nil }, c.blameCleanUp},
		{c.wasPassedOver, c.blameCall},
	} {
		if i := slices.IndexFunc(suspects, evidence.holds); i >= 0 {
			return evidence.diagnose(suspects[i])
		}
	}
	failure := c.History.Calls[suspects[0]]
	sequel := "The store gave up, but it or its next recovery did not allow for the work that was left half done."
	if c.wentOnAfter(failure) {
		sequel = "The store went on answering, but did not allow for the work that was left half done."
	}
	return c.blame(failure, cause(aftermath, c.symptom()), sequel)
}

// otherMishandlings lists the causes that a diagnosis would have if it named another of the
// failures. That can be any, if the evidence points at none. Otherwise it can only be one on
// another kind of file in the same step, as when a full disk fails the log and its index at once.
func (c *caseFile) otherMishandlings(d Diagnosis, suspects []int) (causes []string) {
	for _, failed := range suspects {
		failure := c.History.Calls[failed]
		calls := []scenario.FailingCall{failure.Failure()}
		together := failure.Session == d.Failed.Session && failure.Step == d.Failed.Step
		switch {
		case !strings.HasPrefix(d.Cause, aftermath) && (!together || session.FileKind(failure.Path) == session.FileKind(d.Failed.Path)):
			continue
		case failure.Op == supervisor.Open:
			// A store opens a file to use it, and its caller mostly gets one error for both.
			calls = append(calls, scenario.FailedRead, scenario.FailedWrite, scenario.FailedSync)
		}
		for _, call := range calls {
			other := cause(mistakeAt(failure), string(call), session.FileKind(failure.Path))
			if !slices.Contains(causes, other) {
				causes = append(causes, other)
			}
		}
	}
	return causes
}

func mistakeAt(failure session.Record) string {
	if failure.Phase == session.Recovery {
		return "error-in-recovery"
	}
	return "error-mishandled"
}

// mentionOthers adds the failures on other files, since the evidence for one is seldom proof.
func (c *caseFile) mentionOthers(d *Diagnosis, suspects []int) {
	const most = 3
	var details []string
	for _, i := range suspects {
		if other := c.History.Calls[i]; !slices.Contains(d.files, other.Path) && len(details) < most {
			details, d.files = append(details, c.detailOf(other)), append(d.files, other.Path)
		}
	}
	if len(details) > 0 {
		d.Explanation += fmt.Sprintf(" It may also have been another error: %s.", strings.Join(details, "; "))
	}
}

// tornWrite gives the cause that the same bytes have when a power cut leaves them.
func (c *caseFile) tornWrite(failure session.Record) Diagnosis {
	d := c.blame(failure, cause("unsynced", session.FileKind(failure.Path), c.symptom()),
		"The store stopped there, as it should. That leaves what a power cut leaves of a write that it tears, and the recovery does not allow for it.")
	d.torn = true
	return d
}

func (c *caseFile) blameCleanUp(failed int) Diagnosis {
	call := c.cleanUpAfter(failed)
	d := c.blame(c.History.Calls[failed], cause("error-cleanup", string(call.Failure()), session.FileKind(call.Path)),
		fmt.Sprintf("The store answered it with %s, which may have taken too much or too little.", call))
	d.Guilty, d.files = call, append(d.files, call.Path)
	return d
}

func (c *caseFile) blameCall(failed int) Diagnosis {
	failure := c.History.Calls[failed]
	mistake, sequel := mistakeAt(failure), "The store gave up, but its next recovery did not allow for what the failure had left behind."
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

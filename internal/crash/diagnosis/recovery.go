package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/property"
)

// This file is for a store that recovers well, unless it crashes again while it does so.

const interruptedRecovery = "interrupted-recovery"

// BlamesAnInterruption reports whether the cause is a recovery that was cut short.
func (d Diagnosis) BlamesAnInterruption() bool {
	return strings.HasPrefix(d.Cause, interruptedRecovery+":")
}

// interruptedRecovery returns the changes of recoveries that never ended, since the last that did.
func (c *caseFile) interruptedRecovery() (calls []session.Record) {
	events := c.History.Events
	if !c.History.EndsIn(property.Recovered) {
		return nil // A refusal has the store's own words to tell it from others.
	}
	since := len(events) - 1
	for since > 0 && events[since-1].Kind != property.Recovered {
		since--
	}
	if since == 0 {
		return nil // The store has never been open, so it is its first start that was cut short.
	}
	for _, record := range c.History.Calls {
		if record.Events >= since && record.Phase == session.Recovery && record.Changes() && record.Session < c.History.Sessions-1 {
			calls = append(calls, record)
		}
	}
	return calls
}

func (c *caseFile) interrupted(calls []session.Record) Diagnosis {
	d := Diagnosis{
		Cause:       cause(interruptedRecovery, c.symptom()),
		Explanation: "The disk lost nothing, but a recovery was cut short, and the next one did not allow for what that had left half done.",
	}
	destructive := []supervisor.Op{supervisor.Remove, supervisor.Truncate}
	if i := lastEntered(calls, func(call *session.Call) bool { return slices.Contains(destructive, call.Op) }); i >= 0 {
		d.Guilty, d.files = calls[i].Call, []string{calls[i].Path}
		d.Explanation += fmt.Sprintf(" It had come as far as %s.", calls[len(calls)-1].Call)
	}
	return d
}

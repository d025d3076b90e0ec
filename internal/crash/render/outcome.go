package render

import (
	"fmt"
	"slices"
	"strings"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/text/units"
)

// This file says in plain words what became of a store under each fault class.

// FaultName returns a fault class as a plural noun.
func FaultName(class string) string {
	names := map[string]string{"kill": "kills", "power": "power cuts", "io": "I/O errors", "damage": "damage"}
	if name, known := names[class]; known {
		return name
	}
	return class
}

// UnderFault says what the store does under a fault class: "held", "undecided", "not
// tested", or the harm, such as "loses acknowledged messages".
func UnderFault(target crashresult.Target, class string) string {
	under, tested := target.ByFault[class]
	switch {
	case !tested:
		return "not tested"
	case under.Verdict == crashresult.Violated:
		return strings.Join(crashresult.Harms(target.Under(class)), ", ")
	}
	return string(under.Verdict)
}

// WorstLoss says what the worst power cuts cost. It is empty if the power was never cut.
func WorstLoss(target crashresult.Target) string {
	loss := target.WorstLoss
	switch {
	case loss == nil:
		return ""
	case loss.Messages == 0:
		return "no acknowledged message"
	}
	return fmt.Sprintf("up to %s, %s, or the last %.2g s", units.Counted(loss.Messages, "acknowledged message"), units.Bytes(float64(loss.Bytes)), loss.Seconds)
}

// Outcome has a line for each fault class that applied, and the worst loss.
func Outcome(target crashresult.Target) []Fact {
	var lines []string
	for _, class := range crashresult.FaultClasses() {
		if under, tested := target.ByFault[class]; tested {
			lines = append(lines, fmt.Sprintf("%s under %s (%s)", UnderFault(target, class), FaultName(class), units.Counted(under.States, "state")))
		}
	}
	facts := []Fact{{"Outcome", lines}}
	if loss := WorstLoss(target); loss != "" {
		facts = append(facts, Fact{"Worst loss", []string{loss + ", in the worst of the power cuts that were tried"}})
	}
	return withoutEmpty(facts)
}

func withoutEmpty(facts []Fact) []Fact {
	return slices.DeleteFunc(facts, func(fact Fact) bool { return len(fact.Lines) == 0 })
}

// Gravity says how bad a violation is, what brings it on and where.
func Gravity(v crashresult.Violation) []Fact {
	if v.Cause == "" {
		return nil
	}
	harm := "the store " + v.Harm()
	if v.AtStake > 0 {
		harm += fmt.Sprintf("; up to %s at stake", units.Counted(v.AtStake, "acknowledged message"))
	}
	faults := []string{"none"}
	for i, class := range v.Faults {
		faults = append(faults[:i], FaultName(class))
	}
	var facts []Fact
	if v.Severity != "" {
		facts = append(facts, Fact{"Severity", []string{fmt.Sprintf("%s: %s", v.Severity, harm)}})
	}
	facts = append(facts, Fact{"Faults", []string{strings.Join(faults, " and ")}})
	for _, line := range v.Trace {
		if line.Guilty {
			facts = append(facts, Fact{"Site", line.Stack})
		}
	}
	return withoutEmpty(facts)
}

package result

import (
	"cmp"
	"slices"
	"strings"
)

// Severity says what a violation means for the store's users.
type Severity string

// The severities.
const (
	LosesAcknowledged Severity = "loses-acknowledged"
	ServesWrong       Severity = "serves-wrong"
	Unavailable       Severity = "unavailable"
	Offsets           Severity = "offsets"
)

var gravestFirst = []Severity{LosesAcknowledged, ServesWrong, Unavailable, Offsets}

// IsGraverThan orders the severities as they are listed.
func (s Severity) IsGraverThan(other Severity) bool {
	return slices.Index(gravestFirst, s) < slices.Index(gravestFirst, other)
}

// checkInvariant is the one invariant of a command.
const checkInvariant = "check"

// SeverityOf returns the severity of a signature. A failed check has none, since only its author knows what it means.
func SeverityOf(signature string) Severity {
	invariant, symptom, _ := strings.Cut(signature, "/")
	switch invariant {
	case checkInvariant:
		return ""
	case "opens", "live":
		return Unavailable
	case "durable", "seen-stays":
		return LosesAcknowledged
	case "intact", "atomic":
		return ServesWrong
	}
	switch symptom {
	case "acknowledged-lost", "synced-lost", "recovered-lost", "dropped-in-silence":
		return LosesAcknowledged
	case "served", "dropped-returned", "truncated-returned", "duplicate", "out-of-order":
		return ServesWrong
	}
	return Offsets
}

// Harm says in plain words what the violation does, as a clause whose subject is the store.
func (v Violation) Harm() string {
	switch severity := SeverityOf(v.Signature); {
	case v.Invariant == checkInvariant:
		return "fails its check"
	case v.Invariant == "seen-stays":
		return "loses messages that a consumer had read"
	case severity == LosesAcknowledged:
		return "loses acknowledged messages"
	case severity == ServesWrong:
		return "serves wrong messages"
	case severity == Offsets:
		return "gets its offsets wrong"
	}
	harm := "does not open"
	if v.Invariant == "live" {
		harm = "opens but does not work"
	}
	// A result from before causes has no count of what is at stake.
	if v.AtStake == 0 && v.Cause != "" {
		harm += " (while still empty)"
	}
	return harm
}

// Class returns the fault class whose verdict the violation decides. It is empty if the
// violation needs no fault, and so counts against every class.
func (v Violation) Class() string {
	if len(v.Faults) == 0 {
		return ""
	}
	return v.Faults[len(v.Faults)-1]
}

// Under returns the violations that count against a fault class, the gravest first.
func (c Target) Under(class string) []Violation {
	return slices.DeleteFunc(c.gravestFirst(), func(v Violation) bool { return !c.countsAgainst(v, class) })
}

func (c Target) countsAgainst(v Violation, class string) bool {
	if _, tested := c.ByFault[v.Class()]; !tested {
		// It came up among the faults of a class that asks more, as a cut does after an I/O error.
		asksMore := FaultClasses()[1+slices.Index(FaultClasses(), v.Class()):]
		return slices.Contains(asksMore, class) || !slices.ContainsFunc(asksMore, func(class string) bool { return c.ByFault[class] != FaultVerdict{} })
	}
	// A power cut that happens to lose nothing is a kill, though a weak promise owes less after it.
	if v.Class() == "kill" && class == "power" {
		return c.Promise == "power" || v.Invariant != "durable"
	}
	return v.Class() == class
}

// ByCause groups the violations by cause. Both the groups and their members come gravest first.
func (c Target) ByCause() [][]Violation {
	var groups [][]Violation
	for _, v := range c.gravestFirst() {
		i := slices.IndexFunc(groups, func(group []Violation) bool { return v.Cause != "" && group[0].Cause == v.Cause })
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], v)
	}
	return groups
}

// gravestFirst puts new violations before known ones, and of equally grave ones the shortest first.
func (c Target) gravestFirst() []Violation {
	rank := func(v Violation) int {
		rank := slices.Index(gravestFirst, SeverityOf(v.Signature))
		if v.Known {
			rank += len(gravestFirst)
		}
		return rank
	}
	return slices.SortedStableFunc(slices.Values(c.Violations), func(a, b Violation) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Operations, b.Operations))
	})
}

// Harms lists what the violations do, each once.
func Harms(violations []Violation) []string {
	var harms []string
	for _, v := range violations {
		harms = appendNew(harms, []string{v.Harm()})
	}
	return harms
}

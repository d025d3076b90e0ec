package result

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/commitlab/internal/text/units"
)

// Decide marks the known violations, and sets each campaign's verdicts and reason
// from its findings, its doubts and what it covered.
func (c *Crash) Decide() {
	c.KnownUnseen = slices.Clone(c.Known)
	for i := range c.Stores {
		target := &c.Stores[i]
		for j := range target.Violations {
			v := &target.Violations[j]
			v.Known = v.IsAmong(c.Known)
			c.KnownUnseen = slices.DeleteFunc(c.KnownUnseen, func(entry string) bool { return v.IsAmong([]string{entry}) })
		}
		target.Verdict, target.Reason = target.decide()
		for class, under := range target.ByFault {
			under.Verdict = target.decideUnder(class)
			target.ByFault[class] = under
		}
	}
}

// IsAmong reports whether a list of known findings has the violation's cause or signature.
func (v Violation) IsAmong(known []string) bool {
	return slices.Contains(known, v.Signature) || slices.Contains(known, v.Cause)
}

// decideUnder says what the store does under a fault class, so a known violation counts too.
func (c Target) decideUnder(class string) Verdict {
	switch {
	case len(c.Under(class)) > 0:
		return Violated
	case len(c.Doubts) > 0, c.ByFault[class].States == 0:
		return Undecided
	}
	return Held
}

func (c Target) decide() (Verdict, string) {
	fresh := slices.DeleteFunc(c.gravestFirst(), func(v Violation) bool { return v.Known })
	if len(fresh) > 0 && c.Check != "" {
		return Violated, "the check fails after a crash"
	}
	if len(fresh) > 0 {
		var broken []string
		for _, v := range fresh {
			broken = appendNew(broken, []string{v.Invariant})
		}
		return Violated, fmt.Sprintf("broke %s: %s", strings.Join(broken, ", "), strings.Join(Harms(fresh), ", "))
	}
	if len(c.Doubts) > 0 {
		return Undecided, c.Doubts[0]
	}
	if c.States == 0 {
		return Undecided, "no crash state was checked"
	}
	for _, class := range slices.Sorted(maps.Keys(c.Hits)) {
		if c.Hits[class] == 0 {
			return Undecided, fmt.Sprintf("no %s fault fired", class)
		}
	}
	reason := "no violation in " + units.Counted(c.States, "state")
	if len(c.Violations) > 0 {
		reason = fmt.Sprintf("nothing new in %s, beside %s", units.Counted(c.States, "state"), units.Counted(len(c.ByCause()), "known finding"))
	}
	switch {
	case len(c.Warnings) > 0:
		return Held, reason + "; but " + c.Warnings[0]
	case c.Exhausted:
		return Held, reason + ", and new ones had stopped coming"
	}
	return Held, reason + Caveat(c.States)
}

// fewStates is the number of states below which a pass says little.
const fewStates = 1000

// Caveat is what to add to a statement that the store held: nothing, unless few
// states were checked.
func Caveat(states int64) string {
	if states >= fewStates {
		return ""
	}
	return "; that is thin evidence, so run for longer"
}

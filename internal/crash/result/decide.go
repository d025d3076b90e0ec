package result

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/commitlab/internal/text/units"
)

// Decide marks the known violations, and sets each campaign's verdict and reason
// from its findings, its doubts and what it covered.
func (c *Crash) Decide() {
	c.KnownUnseen = slices.Clone(c.Known)
	for i := range c.Stores {
		target := &c.Stores[i]
		for j := range target.Violations {
			v := &target.Violations[j]
			v.Known = slices.Contains(c.Known, v.Signature)
			c.KnownUnseen = slices.DeleteFunc(c.KnownUnseen, func(signature string) bool { return signature == v.Signature })
		}
		target.Verdict, target.Reason = target.decide()
	}
}

func (c Target) decide() (Verdict, string) {
	var broken []string
	for _, v := range c.Violations {
		if !v.Known && !slices.Contains(broken, v.Invariant) {
			broken = append(broken, v.Invariant)
		}
	}
	if len(broken) > 0 {
		return Violated, "broke " + strings.Join(broken, ", ")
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
		reason = fmt.Sprintf("nothing new in %s, beside %s", units.Counted(c.States, "state"), units.Counted(len(c.Violations), "known finding"))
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

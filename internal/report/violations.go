package report

import (
	"slices"

	crashrender "example.com/commitlab/internal/crash/render"
	crashresult "example.com/commitlab/internal/crash/result"
)

// Findings returns the target's violations, the gravest first and those of one cause together.
func (t Target) Findings() []crashresult.Violation { return slices.Concat(t.ByCause()...) }

// diagnosis says what the store did wrong, how bad that is, what brings it on and where.
func diagnosis(v crashresult.Violation) []crashrender.Fact {
	var facts []crashrender.Fact
	add := func(label, text string) {
		if text != "" && !slices.ContainsFunc(facts, func(fact crashrender.Fact) bool { return fact.Label == label }) {
			facts = append(facts, crashrender.Fact{Label: label, Lines: []string{text}})
		}
	}
	add("Cause", v.Cause)
	add("Why", v.Explanation)
	facts = append(facts, crashrender.Gravity(v)...)
	add("Site", v.Site)
	return facts
}

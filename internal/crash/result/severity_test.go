package result

import (
	"slices"
	"strings"
	"testing"
)

func TestAViolationCountsAgainstTheClassesThatLeadToIt(t *testing.T) {
	for _, c := range []struct{ tested, needs, want string }{
		{"kill power io", "power", "power"},
		{"kill power io", "power io", "io"},
		{"kill power io", "kill", "kill power"},
		{"kill power io", "", "kill power io"},
		{"kill io", "power", "io"},
		{"power", "kill", "power"},
	} {
		target := Target{Promise: "power", ByFault: map[string]FaultVerdict{}, Violations: []Violation{{Faults: strings.Fields(c.needs)}}}
		for class := range strings.FieldsSeq(c.tested) {
			target.ByFault[class] = FaultVerdict{States: 1}
		}
		got := slices.DeleteFunc(strings.Fields(c.tested), func(class string) bool { return len(target.Under(class)) == 0 })
		if strings.Join(got, " ") != c.want {
			t.Errorf("under %q, one that needs %q counts against %q, want %q", c.tested, c.needs, got, c.want)
		}
	}
}

package repro

import (
	"testing"

	crashresult "example.com/commitlab/internal/crash/result"
)

func TestOperationsOutweighTheStateOnlyIfTheyUsedToFail(t *testing.T) {
	fails := func(signature string) Outcome { return violated(crashresult.Violation{Signature: signature}, "") }
	for name, c := range map[string]struct {
		state, operations Outcome
		usedToRepeat      bool
		want              crashresult.Verdict
		shown             string
	}{
		"both hold":                  {held(""), held(""), false, crashresult.Held, ""},
		"the operations fail":        {held(""), fails("new"), true, crashresult.Violated, "new"},
		"both fail":                  {fails("old"), fails("new"), true, crashresult.Violated, "new"},
		"the write side was fixed":   {fails("old"), held(""), true, crashresult.Held, ""},
		"it may be luck":             {fails("old"), held(""), false, crashresult.Undecided, "old"},
		"another store's folder":     {undecided(""), held(""), false, crashresult.Undecided, ""},
		"the operations are unclear": {held(""), undecided(""), true, crashresult.Undecided, ""},
	} {
		got := weigh(c.state, c.operations, c.usedToRepeat)
		shown := ""
		for _, violation := range got.Violations {
			shown += violation.Signature
		}
		if got.Verdict != c.want || shown != c.shown {
			t.Errorf("%s: got %s showing %q, want %s showing %q", name, got.Verdict, shown, c.want, c.shown)
		}
	}
}

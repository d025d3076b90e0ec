package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/target"
)

func TestEveryEditStillFitsItsStore(t *testing.T) {
	for _, set := range append(blindSets(), "") {
		bugs, err := loadBugs(set, nil)
		if err != nil || len(bugs) == 0 {
			t.Fatalf("%d bugs, %v", len(bugs), err)
		}
		source := "refstore/"
		if set != "" {
			source = "internal/tools/mutants/sets/" + set + "/"
		}
		for i, b := range bugs {
			if b.number != i+1 {
				t.Errorf("%s is number %d in the folder: numbers must not repeat or skip", b.name(), i+1)
			}
			if _, err := b.apply("../../.."); err != nil {
				t.Error(err)
			}
			for _, e := range b.edits {
				if !strings.HasPrefix(e.file, source) || e.old == e.new {
					t.Errorf("%s: the edit of %s must change %s, and nothing else", b.name(), e.file, source)
				}
			}
		}
	}
}

func TestAnEditMustMatchOnce(t *testing.T) {
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "a.go"), []byte("one two two"), 0o644); err != nil {
		t.Fatal(err)
	}
	for old, want := range map[string]string{"two": "2 times", "three": "0 times"} {
		if _, err := (bug{number: 1, edits: []edit{{"a.go", old, ""}}}).apply(root); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("replacing %q: got %v, want an error with %q", old, err, want)
		}
	}
	b, err := parseBug("7-x.txtar", []byte("Title\r\nA note\r\n-- a.go --\r\none\r\n-- becomes --\r\n1\r\n-- a.go --\r\n1 two\r\n-- becomes --\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	if edited, err := b.apply(root); err != nil || edited["a.go"] != " two" || b.title != "Title" || b.note != "A note" {
		t.Errorf("%+v gave %q, %v", b, edited, err)
	}
}

func TestMalformedBugsAreRefused(t *testing.T) {
	for name, text := range map[string]string{
		"unnumbered":  "Title\n-- a --\nx\n-- becomes --\n",
		"1-untitled":  "-- a --\nx\n-- becomes --\n",
		"1-no-edits":  "Title\n",
		"1-half":      "Title\n-- a --\nx\n",
		"1-unmatched": "Title\n-- a --\nx\n-- b --\ny\n",
	} {
		if _, err := parseBug(name, []byte(text)); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	if _, err := loadBugs("", []int{1, 999}); err == nil {
		t.Error("bug 999 was found")
	}
}

func TestOnlyAViolationCatchesAndOnlyHeldHolds(t *testing.T) {
	var (
		brief     = crashresult.Target{Verdict: crashresult.Undecided, Reason: "no io fault fired"}
		undecided = crashresult.Target{Verdict: crashresult.Undecided, States: 10, Reason: "the driver timed out", Doubts: []string{"the driver timed out"}}
		violated  = crashresult.Target{Verdict: crashresult.Violated, States: 5, Violations: []crashresult.Violation{{Invariant: "durable", Needs: "posix", FirstState: 3}}}
	)
	var held []crashresult.Target
	for i, s := range everything.settings {
		held = append(held, crashresult.Target{
			Verdict: crashresult.Held, Promise: string(s.promise), Disk: string(s.model), States: 1, Hits: map[string]int64{target.Classes()[i]: 1},
		})
	}
	rounds := func(number int, rows ...crashresult.Target) outcome {
		o := newOutcome(bug{number: number}, 1)
		for _, row := range rows {
			o.add(row)
		}
		return o
	}
	for _, c := range []struct {
		report report
		passed bool
		want   string
	}{
		{report{rounds(0, append(held, brief)...), rounds(1, undecided, violated)}, true, "| durable | - | posix | 13 |"},
		{report{rounds(0, held...), rounds(1, held[0], undecided)}, false, "MISSED: the driver timed out"},
		{report{rounds(1, violated), rounds(1, held...), rounds(2, violated)}, false, "Caught 1 of 2"},
		{report{rounds(0, held[1:]...), rounds(1, violated)}, false, "did NOT hold"},
		{report{rounds(0, append(held, undecided)...), rounds(1, violated)}, false, "did NOT hold"},
		{report{rounds(0, append(held, violated)...), rounds(1, violated)}, false, "did NOT hold"},
	} {
		if text := c.report.markdown(); c.report.passed(0) != c.passed || !strings.Contains(text, c.want) {
			t.Errorf("passed is %v; want %v, and %q in\n%s", c.report.passed(0), c.passed, c.want, text)
		}
	}
}

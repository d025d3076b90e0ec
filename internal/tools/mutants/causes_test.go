package main

import (
	"fmt"
	"slices"
	"testing"

	crashresult "example.com/commitlab/internal/crash/result"
)

func TestAListGrowsUntilARunFindsNothingNew(t *testing.T) {
	found := [][]crashresult.Violation{{{Cause: "c"}, {Cause: "b"}}, {{Cause: "a"}}, {{Cause: "b"}}, {{Cause: "too late"}}}
	var given [][]string
	list, err := listCauses("b", func(number int, known []string) ([]crashresult.Violation, error) {
		given = append(given, known)
		return found[number], nil
	})
	if got, want := fmt.Sprint(given), "[[b] [b c] [a b c]]"; got != want {
		t.Errorf("the runs were given %s, want %s", got, want)
	}
	if err != nil || !slices.Equal(list, []string{"a", "b", "c"}) {
		t.Errorf("got the list %v and the error %v", list, err)
	}
}

func TestAListThatKeepsGrowingEnds(t *testing.T) {
	list, err := listCauses("first", func(number int, _ []string) ([]crashresult.Violation, error) {
		return []crashresult.Violation{{Cause: fmt.Sprint(number)}}, nil
	})
	if err != nil || len(list) != 1+maxListRuns {
		t.Errorf("got the list %v and the error %v", list, err)
	}
}

func TestABugIsHiddenIfEachOfItsFindingsHasAnAcceptedReading(t *testing.T) {
	trial := func(number int, verdict crashresult.Verdict, accepted, seen []string, met ...[]string) outcome {
		return outcome{bug: bug{number: number}, causes: &causeTrial{accepted: accepted, seen: seen, verdict: verdict, met: met}}
	}
	a, b, c := []string{"a"}, []string{"b"}, []string{"c"}
	got := report{
		trial(1, crashresult.Held, a, a, a),
		trial(2, crashresult.Held, b, nil, []string{"b", "a"}), // Its gate did not meet it.
		trial(3, crashresult.Violated, c, []string{"a", "c"}, a, c),
	}.causeRemarks()
	want := []string{
		"The causes of bug-01 hide bug-02.",
		"bug-03 was violated with its own causes accepted.",
		"With one bug's causes accepted, it passed on a new seed in 1 of 2 cases, and another bug failed in 5 of 6.",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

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

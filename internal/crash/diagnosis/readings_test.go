package diagnosis

import (
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/faults/disk"
)

func TestOnlyABugThatCanGiveAFindingByChanceCoversIt(t *testing.T) {
	const refusal = "opens/log-is-missing"
	for _, c := range []struct {
		steps, signature string
		losses           []disk.Loss
		wider            []string
	}{
		{"sent, sync log-7, write log-7, return, acknowledged, power-cut", lost, page("log-7"), nil},

		{"create index, write log-7, power-cut", refusal, name("index"), []string{"nothing-lost:" + refusal}},
		{"create index, write log-7, power-cut", hole, name("index"), nil},
		{"write index, power-cut", refusal, page("index"), nil},

		{"write new, fail, write state, killed", hole, nil, []string{"error-mishandled:write:new"}},
		{"write index, fail, sync index, synced, killed", hole, nil, nil},
		{"write index, fail, write state, fail, sync index, synced, killed", hole, nil, []string{"error-mishandled:write:state"}},
		{
			"open new, fail, write state, killed", hole, nil,
			[]string{"error-mishandled:open:new", "error-mishandled:read:new", "error-mishandled:write:new", "error-mishandled:sync:new"},
		},
		{"write state, fail, killed, recovered, write index, fail, sync index, synced, killed", hole, nil, nil},
		{"sent, write log-7, sync log-6, fail, sync log-7, fail, killed, sync log-7, recovered, power-cut of-failed-pages", lost, page("log-7"), nil},
	} {
		if d := caseOf(t, c.steps, c.signature, c.losses).diagnose(); !slices.Equal(d.Wider, c.wider) {
			t.Errorf("%s: %s is covered by %q, want %q", c.steps, d.Cause, d.Wider, c.wider)
		}
	}
}

func TestAWiderReadingSaysWhatTheFindingWouldBeAlone(t *testing.T) {
	d := Diagnosis{Cause: "own", Wider: []string{"wide"}, Simpler: []Diagnosis{{Cause: "simple", Wider: []string{"simple-wide"}}}}
	if want := []string{"own", "wide", "simple", "simple-wide"}; !slices.Equal(d.Causes(), want) {
		t.Fatalf("got %q, want %q", d.Causes(), want)
	}
	if told := d.Readings()[1].Told(); !strings.Contains(told, "By itself that is own") {
		t.Errorf("got %q", told)
	}
}

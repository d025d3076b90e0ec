package report

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	benchresult "example.com/commitlab/internal/bench/result"
	crashresult "example.com/commitlab/internal/crash/result"
)

func TestOverviewSaysWhatEachFaultDoes(t *testing.T) {
	type row = crashresult.Target
	checksums := func(r *row) { r.Claims = []string{"body-checksums"} }
	for name, c := range map[string]struct {
		target row
		want   string
	}{
		"sound":  {tested("a", checksums), "held | held | not tested | not tested"},
		"broken": {tested("a", broken), "held | loses acknowledged messages | not tested | may go unnoticed"},
		"known":  {tested("a", broken, func(r *row) { r.Verdict, r.Violations[0].Known = crashresult.Held, true }), "held | loses acknowledged messages"},
		"weaker": {tested("a", met(map[string]int64{"kill": 5, "power": 5, "io": 0})), "held | held, for synced messages only | undecided"},
		"exempt": {tested("a", met(map[string]int64{"kill": 5}), func(r *row) { r.Claims = []string{"no-power-safety"} }), "held | may lose anything"},
		"doubt":  {tested("a", broken, func(r *row) { r.Doubts = []string{"hung"} }), "undecided | loses"},
		"shard":  {tested("a", func(r *row) { r.Shard = "1/2" }), "undecided | undecided"},
		"older":  {tested("a", broken, func(r *row) { r.ByFault = nil }), "undecided | undecided"},
	} {
		var texts []string
		for _, cell := range overview(nil, targetsOf(c.target))[0].Rows[0].Faults() {
			texts = append(texts, cell.Text)
		}
		if got := strings.Join(texts, " | "); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOverviewHasOneRowForEachSetting(t *testing.T) {
	async := map[string]string{"flush": "async"}
	bench := benchresult.Bench{Summaries: []summary{
		measured("safe", 10, func(s *summary) { s.LabelOf = "a" }),
		measured("fast", 90, func(s *summary) { s.LabelOf, s.Options = "a", async }),
		measured("raw", 99, func(s *summary) { s.Verdict = benchresult.BenchUnchecked }),
		measured("safe", 7, func(s *summary) { s.LabelOf, s.Workload = "a", "second" }),
	}}
	targets := targetsOf(tested("a"), tested("a", broken, func(r *crashresult.Target) { r.Options = async }), tested("b"), tested("b"))
	var got []string
	for _, group := range overview([]benchView{newBenchView("b", bench, targets, nil)}, targets) {
		for _, row := range group.Rows {
			speed := "unmeasured"
			if row.Speed != nil {
				speed = row.Speed.ScoreText
			}
			power := row.Faults()[1]
			got = append(got, strings.Join([]string{row.Store, speed, power.Text, power.Remark}, ", "))
		}
	}
	want := []string{"fast, 90.0/s, loses acknowledged messages, ", "safe, 10.0/s, held, only 900 states", "b, unmeasured, held, 1,800 states"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

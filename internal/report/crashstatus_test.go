package report

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	benchresult "example.com/commitlab/internal/bench/result"
	crashresult "example.com/commitlab/internal/crash/result"
)

func TestCrashStatus(t *testing.T) {
	type row = crashresult.Target
	one := func(changes ...func(*row)) []Target { return targetsOf(tested("a", changes...)) }
	plain := measured("a", 1)
	askedKill := measured("a", 1, func(s *summary) { s.Promise = "kill" })
	partial := one()
	partial[0].Result.Partial = "interrupted"
	for name, c := range map[string]struct {
		measured summary
		targets  []Target
		want     Verdict
		detail   string
	}{
		"smaller files":  {plain, one(), Held, "1,000 states (kill, power) on linux"},
		"two disks":      {plain, targetsOf(tested("a"), tested("a", func(r *row) { r.Disk = "posix" })), Held, "2,000 states (kill, power) on linux and posix"},
		"no target":      {plain, nil, Untested, ""},
		"other store":    {plain, targetsOf(tested("b")), Untested, ""},
		"a label":        {measured("x", 1, func(s *summary) { s.LabelOf = "a" }), one(), Held, ""},
		"same label":     {measured("a", 1, func(s *summary) { s.LabelOf = "b" }), one(func(r *row) { r.LabelOf = "c" }), Untested, ""},
		"other version":  {plain, one(func(r *row) { r.StoreVersion = "2.0" }), Untested, "another version"},
		"other options":  {plain, one(func(r *row) { r.Options = map[string]string{"flush": "async"} }), Untested, "other options"},
		"other settings": {plain, one(func(r *row) { r.Promise, r.RanUnder = "kill", "kill" }), Untested, ""},
		"weaker promise": {plain, one(func(r *row) { r.Promise = "kill" }), Untested, ""},
		"only kills":     {plain, one(func(r *row) { delete(r.Hits, "power") }), Undecided, "no fault"},
		"one shard":      {plain, one(func(r *row) { r.Shard = "1/3" }), Undecided, "shard 1/3"},
		"no states":      {plain, one(func(r *row) { r.States = 0 }), Undecided, "no crash state"},
		"no verdict":     {plain, one(func(r *row) { r.Verdict = "" }), Undecided, ""},
		"partial":        {plain, partial, Undecided, "interrupted"},
		"one in doubt":   {plain, targetsOf(tested("a"), tested("a", func(r *row) { r.Verdict, r.Reason = crashresult.Undecided, "hung" })), Undecided, "hung"},
		"one violated":   {plain, targetsOf(tested("a"), tested("a", broken)), Violated, "broke durable"},
		"known finding":  {plain, one(broken, func(r *row) { r.Verdict, r.Violations[0].Known = crashresult.Held, true }), Violated, "(known)"},
		"kept stronger":  {askedKill, one(), Held, "under power"},
		"broke stronger": {askedKill, one(broken), Undecided, "not tested under kill"},
		"kept its own":   {askedKill, targetsOf(tested("a", broken), tested("a", func(r *row) { r.Promise = "kill" })), Held, ""},
		"lost in bench":  {measured("a", 1, func(s *summary) { s.Verdict = benchresult.BenchViolated }), one(), Violated, "no crash"},
		"write-only":     {measured("a", 1, func(s *summary) { s.Verdict = benchresult.BenchUnchecked }), one(), WriteOnly, ""},
	} {
		if got := crashStatusOf(c.measured, benchresult.Bench{Summaries: []summary{c.measured}}, c.targets); got.Verdict != c.want || !strings.Contains(got.Detail, c.detail) {
			t.Errorf("%s: got %+v, want %s with %q", name, got, c.want, c.detail)
		}
	}
}

func TestAnswer(t *testing.T) {
	targets := targetsOf(tested("a"), tested("b"), tested("liar", broken))
	fixedRate := func(s *summary) { s.Shape.Rate = 50 }
	reopens := func(ns float64) func(*summary) { return func(s *summary) { s.OpenAfterKillNS = around(ns) } }
	for name, c := range map[string]struct {
		summaries []summary
		winner    string
		remark    string
		ahead     []string
	}{
		"the fastest do not count": {[]summary{
			measured("b", 100), measured("a", 200), measured("liar", 900), measured("new", 300), measured("slow", 1),
			measured("raw", 9999, func(s *summary) { s.Verdict = benchresult.BenchUnchecked }),
		}, "a", "2.00× ahead of b", []string{"liar", "new"}},
		"intervals overlap": {[]summary{measured("a", 100), measured("b", 104)}, "b", "too close to call against a", nil},
		"few runs":          {[]summary{measured("a", 100), measured("b", 104, func(s *summary) { s.MessagesPerSecond.Low = nil })}, "b", "too few runs", nil},
		"lost under another load": {[]summary{
			measured("a", 9), measured("b", 1), measured("a", 9, func(s *summary) { s.Workload, s.Verdict = "other", benchresult.BenchViolated }),
		}, "b", "the only one", []string{"a"}},
		"none held":    {[]summary{measured("liar", 9)}, "", "no store here", []string{"liar"}},
		"unscored":     {[]summary{measured("a", 1), measured("b", 9, func(s *summary) { s.Verdict = benchresult.BenchUndecided })}, "a", "the only one", nil},
		"fixed rate":   {[]summary{measured("a", 50, fixedRate), measured("b", 50, fixedRate, func(s *summary) { s.AppendNS.P99 = *around(1) })}, "b", "ahead of a", nil},
		"fell behind":  {[]summary{measured("a", 1, fixedRate), measured("b", 9, fixedRate, func(s *summary) { s.Saturated = true })}, "a", "the only one", nil},
		"time to open": {[]summary{measured("a", 9, reopens(30)), measured("b", 1, reopens(10))}, "b", "3.00× ahead of a", nil},
	} {
		answer := Comparisons(benchresult.Bench{Summaries: c.summaries}, targets)[0].Answer()
		var winner string
		if answer.Winner != nil {
			winner = answer.Winner.Store
		}
		var ahead []string
		for _, entry := range answer.Ahead {
			ahead = append(ahead, entry.Store)
		}
		if winner != c.winner || !strings.Contains(answer.Remark, c.remark) || !cmp.Equal(ahead, c.ahead) {
			t.Errorf("%s: got %q (%s) behind %q, want %q (%s) behind %q", name, winner, answer.Remark, ahead, c.winner, c.remark, c.ahead)
		}
	}
}

func TestLossesArePlacedInTheirFile(t *testing.T) {
	got := strips([]crashresult.Loss{
		{Kind: "lost-page", File: "log", Offset: 4096, Length: 4096, FileBytes: 16384},
		{Kind: "lost-name", File: "index", FileBytes: 20},
		{Kind: "lost-length", File: "log", Offset: 12288, Length: 1 << 62, FileBytes: 16384},
		{Kind: "lost-resize", File: "log", Length: 16384, FileBytes: 16384},
		{Kind: "lost-removal", File: "gone"},
	})
	var spans [][]span
	for _, file := range got {
		spans = append(spans, file.Spans)
	}
	if diff := cmp.Diff([][]span{{{25, 25}, {75, 25}}, {{0, 100}}, nil}, spans); diff != "" {
		t.Error(diff)
	}
}

package report

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	benchresult "example.com/commitlab/internal/bench/result"
	crashresult "example.com/commitlab/internal/crash/result"
)

func html(t *testing.T, in Input) string {
	t.Helper()
	var page strings.Builder
	if err := in.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestPageSays(t *testing.T) {
	slow := measured("slow", 10, func(s *summary) { s.Notes, s.AppendNS.Clamped = []string{"relies on replication"}, 7 })
	dead := measured("dead", 4321, func(s *summary) { s.Verdict, s.Reason = benchresult.BenchUndecided, "the driver died" })
	bench := benchresult.Bench{
		Partial: "interrupted", Machine: benchresult.Machine{CPU: "Z80", TimerNS: 21}, Summaries: []summary{slow, dead},
		Runs: []benchresult.BenchRun{{BenchCase: dead.BenchCase, Repetition: 2, Partial: true}, {BenchCase: slow.BenchCase, Unsent: 1500, Interference: 0.5}},
	}
	crash := CrashResult{crashresult.Crash{Stores: []crashresult.Target{tested("slow", broken)}}, "my results"}
	for name, c := range map[string]struct {
		input        Input
		says, spares []string
	}{
		"bench alone": {
			Input{Benches: []benchresult.Bench{bench}},
			[]string{
				"No crash results were given", "not crash-tested", "Partial result:</b> interrupted", "Busy machine", "Z80", "21.0 ns", "relies on replication",
				"7 clamped", "no score: the driver died", "run 2 is partial", "1,500 appends", "file-size=1073741824", ">99.999<",
			},
			[]string{Held.Label(), "4.32 k"},
		},
		"crash alone": {
			Input{Crashes: []CrashResult{crash}},
			[]string{Violated.Label(), "a page was lost", "never-synced:log/N:acknowledged", "The write was never synced.", "loses-acknowledged: the store",
				"<dt>Faults</dt><dd><p>power cuts", "log.go:41", `class="guilty"><code>=&gt; T1   pwrite log/0`, "30 messages", "2.0 KiB", "the last 250 ms", "crashtest replay &#39;my results/v.json&#39;"},
			[]string{"fastest"},
		},
		"nothing finished": {
			Input{Benches: []benchresult.Bench{{}}, Crashes: []CrashResult{{}}},
			[]string{"Nothing was measured", "No store was tested"}, []string{Held.Label()},
		},
		"markup": {awkwardInput(), []string{"&lt;script&gt;"}, []string{"<script", "<img", "ZgotmplZ", "NaN"}},
	} {
		page := html(t, c.input)
		for _, text := range c.says {
			if !strings.Contains(page, text) {
				t.Errorf("%s: no %q", name, text)
			}
		}
		for _, text := range c.spares {
			if strings.Contains(page, text) {
				t.Errorf("%s: has %q", name, text)
			}
		}
	}
}

func FuzzAnyResultIsDrawn(f *testing.F) {
	f.Add(`{"summaries":[{"verdict":"held","append_ns":{"curve":[{"percent":100,"ns":1},{"percent":0,"ns":0},{"percent":50,"ns":9223372036854775807}]}}]}`)
	f.Add(`{"summaries":[{"verdict":"held","knob":"size","value":-1,"messages_per_second":{"median":1e308}},{"verdict":"held","knob":"size","value":3,"messages_per_second":{"median":0}}]}`)
	f.Add(`{"stores":[{"violations":[{"timeline":[{"losses":[{"offset":-5,"length":9223372036854775807,"file_bytes":1}]}]}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		in := Input{Benches: make([]benchresult.Bench, 1), Crashes: make([]CrashResult, 1)}
		if json.Unmarshal([]byte(text), &in.Benches[0]) != nil || json.Unmarshal([]byte(text), &in.Crashes[0].Crash) != nil {
			t.Skip()
		}
		if err := in.WriteHTML(io.Discard); err != nil {
			t.Fatal(err)
		}
	})
}

func TestASpeedThatNeverSettledIsMarkedWhereItStands(t *testing.T) {
	for why, marked := range map[string]bool{"": false, "it expired nothing": true} {
		s := measured("a", 10)
		run := benchresult.BenchRun{BenchCase: s.BenchCase, Sustained: &benchresult.Sustained{Unsettled: why}}
		page := html(t, Input{Benches: []benchresult.Bench{{Summaries: []summary{s}, Runs: []benchresult.BenchRun{run}}}})
		for _, mark := range []string{"a run never settled, so this may not last</small>", `<span class="mark">a run never settled`} {
			if strings.Contains(page, mark) != marked {
				t.Errorf("for %q, the presence of %q should be %v", why, mark, marked)
			}
		}
	}
}

package verify_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/internal/rocketmq/verify"
)

func run(tb testing.TB, dir string, options verify.Options) *verify.Report {
	tb.Helper()
	report, err := verify.Run(tb.Context(), dir, options)
	fixture.Must(tb, err)
	return report
}

func wantNamed(t *testing.T, c fixture.Case, report *verify.Report) {
	t.Helper()
	if !slices.ContainsFunc(report.Findings, func(f verify.Finding) bool {
		return slices.Contains(c.Kinds, string(f.Kind)) && filepath.Join(c.Dir, f.File) == c.At.Path && f.Offset == c.At.Offset && f.Remedy != ""
	}) {
		t.Errorf("%s: want one of %q at %v, got\n%s", c.Label, c.Kinds, c.At, report)
	}
}

func TestEachHarmIsNamedWithItsPlace(t *testing.T) {
	t.Parallel()
	applied := map[string]bool{}
	for c := range fixture.MixedCases(t) {
		before := fixture.Fingerprint(t, c.Dir)
		wantNamed(t, c, run(t, c.Dir, verify.Options{}))
		if diff := cmp.Diff(before, fixture.Fingerprint(t, c.Dir)); diff != "" {
			t.Errorf("%s: verify changed the store:\n%s", c.Label, diff)
		}
		applied[c.Name] = true
	}
	if len(applied) != len(fixture.Harms()) {
		t.Errorf("only these harms applied: %v", applied)
	}
}

func TestGoldenFoldersAreConsistent(t *testing.T) {
	for _, name := range fixture.Goldens(t) {
		dir, expected := fixture.Golden(t, name)
		var want []verify.Queue
		for _, line := range fixture.Lines(t, expected) {
			if line.Count == 0 {
				want = append(want, verify.Queue{Topic: line.Topic, Queue: line.Queue, Min: line.Min, Max: line.Max})
			}
		}
		for _, quick := range []bool{false, true} {
			if report := run(t, dir, verify.Options{Quick: quick}); report.Verdict != verify.Consistent || len(report.Findings) > 0 || !slices.Equal(report.Queues, want) {
				t.Errorf("%s, quick=%t: %s%s", name, quick, report, cmp.Diff(want, report.Queues))
			}
		}
	}
}

func TestRocketMQBearsOutTheEffect(t *testing.T) {
	serve := fixture.RocketMQ(t)
	var cases []fixture.Case
	var reports []*verify.Report
	var dirs []string
	for c := range fixture.GoldenCases(t) {
		report := run(t, c.Dir, verify.Options{Facts: verify.Facts{Lost: c.Lost}})
		wantNamed(t, c, report)
		cases, reports, dirs = append(cases, c), append(reports, report), append(dirs, c.Dir)
	}
	seen := map[verify.Effect]int{}
	for i, served := range serve(dirs) {
		predicted := verify.SelfHeals
		if worst := reports[i].Findings; len(worst) > 0 && worst[0].Effect != verify.Harmless {
			predicted = worst[0].Effect
		}
		diff := cmp.Diff(withoutTornTail(fixture.Lines(t, cases[i].Expected), reports[i]), served.Lines)
		observed := verify.SelfHeals
		if served.Refusal != "" {
			observed = verify.BlocksStart
		} else if diff != "" {
			observed = verify.LosesData
		}
		seen[observed]++
		if observed != predicted {
			t.Errorf("%s: RocketMQ shows %s (%s), and verify said\n%s%.1500s", cases[i].Label, observed, served.Refusal, reports[i], diff)
		}
		wantDropped(t, cases[i].Label, reports[i], served)
	}
	t.Log(seen)
	if len(seen) != 3 {
		t.Errorf("not every effect was seen: %v", seen)
	}
}

// withoutTornTail takes out the message that a crash is taken to have cut short.
func withoutTornTail(lines []fixture.Line, report *verify.Report) []fixture.Line {
	for _, f := range report.Findings {
		for _, torn := range f.Damaged {
			for i, line := range lines {
				if f.Kind == "torn-tail" && line.Topic == torn.Topic && line.Queue == torn.Queue && line.Count == 0 {
					lines[i].Max = torn.Min
				}
			}
		}
	}
	return slices.DeleteFunc(lines, func(line fixture.Line) bool {
		return line.Position >= report.Log.End && slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return f.Kind == "torn-tail" })
	})
}

func wantDropped(t *testing.T, label string, report *verify.Report, served fixture.Served) {
	t.Helper()
	for _, f := range report.Findings {
		for _, dropped := range f.Dropped {
			for _, line := range served.Lines {
				if line.Count == 0 && line.Topic == dropped.Topic && line.Queue == dropped.Queue && line.Max > dropped.Min {
					t.Errorf("%s: RocketMQ serves %+v, and verify said that it drops %+v", label, line, dropped)
				}
			}
		}
	}
}

package render

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/kballard/go-shellquote"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/resultfile"
)

func violation() crashresult.Violation {
	return crashresult.Violation{
		Invariant: "durable", Signature: "durable/lost/power", Needs: "linux", SeenOnRealDisks: true, Message: "offset 3 is gone", Replay: "v.json",
		Occurrences: 1200, Operations: 1, FirstState: 4, FirstSecond: 0.5,
		Timeline: []crashresult.Event{
			{Kind: crashresult.EventWrite, Text: "offset 3 was acknowledged"},
			{Kind: crashresult.EventPowerCut, Text: "the power went", Losses: []crashresult.Loss{{Text: "log: bytes 0 to 99 were lost"}}},
		},
	}
}

// result has a violated campaign, one with a known finding, and an undecided one.
func result(store string) crashresult.Crash {
	old := violation()
	old.Signature, old.Message = "dense/hole", store
	crash := crashresult.Crash{Header: resultfile.NewHeader(crashresult.KindCrash), Known: []string{"dense/hole", "opens/refused"}}
	target := crashresult.Target{
		Store: store, Promise: "power", Disk: "linux", Shard: "1/1", States: 3000, Seconds: 2,
		Hits: map[string]int64{"power": 3000}, Failpoints: map[string]int64{"roll": 2, "expire": 0}, NotCovered: []string{"damage"},
	}
	crash.Stores = []crashresult.Target{target, target, target}
	crash.Stores[0].Violations = []crashresult.Violation{violation()}
	crash.Stores[1].Violations = []crashresult.Violation{old}
	crash.Stores[2].Doubts = []string{"timed out: " + store}
	crash.Decide()
	return crash
}

func TestViolationReadsLikeABugReport(t *testing.T) {
	want := `VIOLATION durable/lost/power
  durable: offset 3 is gone

   1. write      offset 3 was acknowledged
   2. power-cut  the power went
                 - log: bytes 0 to 99 were lost

  Needs: the linux disk model: ext4 and XFS can do this
  Seen:  1,200 times, first after 4 states (0.5 s); this example has 1 operation
  Replay it with:
    crashtest replay out/v.json
`
	if diff := cmp.Diff(want, violationText(violation(), "out")); diff != "" {
		t.Error(diff)
	}
}

func TestReplayCommand(t *testing.T) {
	for dir, file := range map[string]string{"it's $HOME; ok": "it's $HOME; ok/v.json", "-x": "./-x/v.json", "#1": "./#1/v.json"} {
		words, err := shellquote.Split(ReplayCommand(violation(), dir))
		if want := []string{"crashtest", "replay", file}; err != nil || !slices.Equal(words, want) {
			t.Errorf("got %q, %v; want %q", words, err, want)
		}
	}
	for _, name := range []string{"", "../v.json", "/v.json"} {
		if command := ReplayCommand(crashresult.Violation{Replay: name}, "out"); command != "" {
			t.Errorf("%q is replayed with %s", name, command)
		}
	}
}

// outputs returns the terminal's text, junit.xml and summary.md.
func outputs(t *testing.T, crash crashresult.Crash) (terminal, junit, markdown string) {
	dir := filepath.Join(t.TempDir(), "new")
	if err := Write(dir, crash); err != nil {
		t.Fatal(err)
	}
	if back, err := resultfile.Read[crashresult.Crash](resultfile.Locate(dir), crashresult.KindCrash); err != nil || !cmp.Equal(back, crash) {
		t.Errorf("result.json: %v\n%s", err, cmp.Diff(crash, back))
	}
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	var text strings.Builder
	Print(&text, crash, dir)
	return text.String(), read("junit.xml"), read("summary.md")
}

func TestReportsSayWhatWasCovered(t *testing.T) {
	terminal, _, markdown := outputs(t, result("mine"))
	for _, want := range []string{"1,500", "power×3,000", "roll×2", "never hit: expire", "damage", "timed out", "not seen in this run", "opens/refused", "KNOWN VIOLATION", "crashtest replay"} {
		if !strings.Contains(terminal, want) || !strings.Contains(markdown, want) {
			t.Errorf("%q is not in both:\n%s\n%s", want, terminal, markdown)
		}
	}
}

func TestJUnitFailsUnlessAllHeld(t *testing.T) {
	held := crashresult.Crash{Header: resultfile.NewHeader(crashresult.KindCrash), Stores: result("mine").Stores[1:2]}
	partial := held
	partial.Partial = "interrupted"
	for want, crash := range map[tally]crashresult.Crash{
		{Tests: 5, Failures: 2, Errors: 1, Skipped: 1}: result("]]></testsuite>\x00"),
		{Tests: 2, Skipped: 1}:                         held,
		{Tests: 3, Errors: 1, Skipped: 1}:              partial,
		{Tests: 1, Errors: 1}:                          {Header: held.Header},
	} {
		_, text, _ := outputs(t, crash)
		var got testSuites
		if err := xml.Unmarshal([]byte(text), &got); err != nil || got.tally != want {
			t.Errorf("got %+v, %v; want %+v", got.tally, err, want)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	terminal, junit, markdown := outputs(t, result("\x1b[2J\u202e|<b>[x](y)\n```"))
	if all := terminal + junit + markdown; strings.ContainsAny(all, "\x1b\u202e") {
		t.Errorf("control characters in %q", all)
	}
	for _, want := range []string{`| \\x1b\[2J\\u202e\|\<b\>\[x\](y)\\n` + "\\`\\`\\` |", "&lt;b&gt;", "\n````text\n"} {
		if !strings.Contains(markdown, want) {
			t.Errorf("no %s in:\n%s", want, markdown)
		}
	}
}

func TestSummaryFitsAJob(t *testing.T) {
	crash := result("mine")
	for i := range 300 {
		crash.Stores[0].Violations = append(crash.Stores[0].Violations, crashresult.Violation{Signature: fmt.Sprint(i), Message: strings.Repeat("x", 4000)})
	}
	if page := summary(crash, "out"); len(page) > 1<<20 || !strings.Contains(page, "Left out for lack of room") {
		t.Errorf("%d bytes, ending in %q", len(page), page[len(page)-80:])
	}
}

func TestThinEvidenceIsCalledThin(t *testing.T) {
	for states, thin := range map[int64]bool{1: true, 25: true, 999: true, 1000: false} {
		for _, findings := range [][]crashresult.Violation{nil, {violation()}} {
			crash := result("mine")
			crash.Known, crash.Stores = append(crash.Known, violation().Signature), crash.Stores[:1]
			crash.Stores[0].States, crash.Stores[0].Violations = states, findings
			crash.Decide()
			terminal, _, markdown := outputs(t, crash)
			if crash.Verdict() != crashresult.Held || strings.Contains(terminal, "thin evidence") != thin || strings.Contains(markdown, "thin evidence") != thin {
				t.Errorf("%d states: want held, and thin %v:\n%s\n%s", states, thin, terminal, markdown)
			}
		}
	}
}

func TestOnlyWhatRealDisksHaveShownIsSaidOfThem(t *testing.T) {
	v := violation()
	v.SeenOnRealDisks, v.Assumes = false, []string{"a power cut can tear a page"}
	text := violationText(v, "out")
	if strings.Contains(text, "ext4") || !strings.Contains(text, "Assumes: that a power cut can tear a page") {
		t.Errorf("got:\n%s", text)
	}
}

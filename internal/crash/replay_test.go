package crash

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/faults/disk"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/driver"
)

func TestABrokenPromiseIsFoundShrunkAndReplayed(t *testing.T) {
	c := config(t, driver.Refstore, 100_000, FaultPower)
	c.Options, c.FirstOnly, c.Jobs = asyncFlush, true, 1
	c.Known = []string{"seen-stays/read-lost"}
	row := runOne(t, c)
	at := slices.IndexFunc(row.Violations, func(v crashresult.Violation) bool { return v.Signature == "durable/acknowledged-lost/power" })
	if at < 0 {
		t.Fatalf("got %s: %+v", row.Reason, row.Violations)
	}
	v := row.Violations[at]
	cut := v.Timeline[slices.IndexFunc(v.Timeline, func(h crashresult.Event) bool { return h.Kind == crashresult.EventPowerCut })]
	// A lost name or length takes the later ones with it, so only pages are counted.
	pages := slices.DeleteFunc(slices.Clone(cut.Losses), func(l crashresult.Loss) bool { return !strings.HasSuffix(l.Kind, "-page") })
	if v.Operations > 3 || v.Needs != "linux" || len(cut.Losses) == 0 || len(pages) > 1 {
		t.Errorf("%d operations, needs %s, losses %v", v.Operations, v.Needs, cut.Losses)
	}
	saved, err := ReadReplay(filepath.Join(c.Out, v.Replay))
	if err != nil {
		t.Fatal(err)
	}

	replay := func(c ReplayConfig) Outcome {
		t.Helper()
		c.Store, c.OpTimeout = spec(t, driver.Refstore), DefaultOpTimeout
		outcome, err := saved.Run(t.Context(), c)
		if err != nil {
			t.Fatal(err)
		}
		return outcome
	}
	for range 20 {
		if o := replay(ReplayConfig{}); o.Verdict != crashresult.Violated || o.Violations[0].Message != v.Message {
			t.Fatalf("the saved state gave %+v", o)
		}
	}
	if o := replay(ReplayConfig{Rerun: true}); o.Verdict != crashresult.Violated {
		t.Errorf("the operations, on the same store, gave %+v", o)
	}
	fixed := ReplayConfig{Rerun: true, Options: map[string]string{"flush": "sync"}}
	for repeats, want := range map[bool]crashresult.Verdict{true: crashresult.Held, false: crashresult.Undecided} {
		if saved.Repeats = repeats; replay(fixed).Verdict != want {
			t.Errorf("after a fix, with repeats %v, want %s", repeats, want)
		}
	}

	kept := filepath.Join(t.TempDir(), "kept")
	if err := saved.Keep(kept); err != nil {
		t.Fatal(err)
	}
	if folder, err := disk.ReadFolder(kept); err != nil || folder.Hash() != saved.Folder.Hash() {
		t.Errorf("the kept folder differs from the saved one (%v)", err)
	}
	if err := saved.Keep(kept); err == nil {
		t.Error("Keep wrote into a folder that was not empty")
	}
}

const smallestReplay = `{"format":1,"kind":"replay","store":"refstore","promise":"kill","faults":["kill"],"disk":"linux",
"operations":{"topics":[{"name":"t","queues":1}],"sessions":[{"steps":[{"op":"write","producers":[[{"id":1,"queue":0,"count":1,"size":9}]]}]}]},
"history":[{"kind":"killed"}],"folder":{}}`

func readReplayText(t *testing.T, text string) (*Replay, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "r.json")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return ReadReplay(path)
}

func TestABadReplayFileIsRefusedWithItsCause(t *testing.T) {
	if _, err := readReplayText(t, "\uFEFF"+strings.ReplaceAll(smallestReplay, "\n", "\r\n")); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ old, bad, want string }{
		{`"format":1`, `"format":2`, "format 2 is newer"},
		{`"replay"`, `"bench"`, `a "bench" file`},
		{`"count":1`, `"count":"one"`, "r.json:2:"},
		{`"queue":0`, `"queue":1`, "append 1"},
		{`"size":9`, `"size":9000000000`, "append 1"},
		{`"name":"t"`, `"name":"../t"`, "safe folder name"},
		{`"killed"`, `"acknowledged"`, "was not sent"},
		{`"op":"write"`, `"op":"dance"`, "dance"},
		{`"linux"`, `"zfs"`, "zfs"},
		{`,"folder":{}`, ``, `"folder" is missing`},
	} {
		if _, err := readReplayText(t, strings.Replace(smallestReplay, c.old, c.bad, 1)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: got %v, want %q", c.bad, err, c.want)
		}
	}
}

// Whatever is accepted can be told as a story and turned into messages.
func FuzzReadReplay(f *testing.F) {
	f.Add(smallestReplay)
	f.Fuzz(func(t *testing.T, text string) {
		r, err := readReplayText(t, text)
		if err != nil {
			return
		}
		if story := tell(r.Operations.Topics, r.trial().past, "end"); story[len(story)-1].Text != "end" {
			t.Errorf("the story ends with %v", story[len(story)-1])
		}
		for smaller := range r.Operations.Smaller() {
			if smaller.Operations() > r.Operations.Operations() {
				t.Fatal("a smaller scenario has more operations")
			}
			break
		}
	})
}

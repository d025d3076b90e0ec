package repro

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/commitlab/internal/crash/target"
)

const smallestReplay = `{"format":1,"kind":"replay","store":"refstore","promise":"kill","faults":["kill"],"disk":"linux",
"operations":{"topics":[{"name":"t","queues":1}],"sessions":[{"steps":[{"op":"write","producers":[[{"id":1,"queue":0,"count":1,"size":9}]]}]}]},
"history":[{"kind":"killed"}],"folder":{}}`

func readReplayText(t *testing.T, text string) (*File, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "r.json")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Read(path)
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

// Whatever is accepted can be told as a timeline and turned into messages.
func FuzzReadReplay(f *testing.F) {
	f.Add(smallestReplay)
	f.Fuzz(func(t *testing.T, text string) {
		r, err := readReplayText(t, text)
		if err != nil {
			return
		}
		if events := timeline(&target.Target{}, r.Operations.Topics, r.testCase().History, "end"); events[len(events)-1].Text != "end" {
			t.Errorf("the timeline ends with %v", events[len(events)-1])
		}
		for smaller := range r.Operations.Smaller() {
			if smaller.Operations() > r.Operations.Operations() {
				t.Fatal("a smaller scenario has more operations")
			}
			break
		}
	})
}

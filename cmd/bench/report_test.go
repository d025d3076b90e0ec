package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/commitlab/internal/resultfile"
)

func TestReport(t *testing.T) {
	run := startRun(t, "name: <script>\ntopics: 1\npartitionsPerTopic: 1\nmessageSize: 100\nproducers: 1\nproducerRate: 1000\n", "--duration=100ms", "--warmup=0s")
	run.result(0)

	file := filepath.Join(run.out, "report.html")
	runBench(t, "report", run.out, resultfile.Locate(run.out)).expect(0, file+"\n")
	page, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]int{"<script": 0, `class="ranking"`: 1, "<figcaption>Append latency": 1} {
		if got := strings.Count(string(page), text); got != want {
			t.Errorf("%q occurs %d times, want %d", text, got, want)
		}
	}

	runBench(t, "report", run.out, "--out", resultfile.Locate(run.out)).expect(2, "would overwrite a result")
	runBench(t, "report", t.TempDir()).expect(2, "result.json: no such file")
}

func TestTwoSettingsOfOneStoreStandSideBySide(t *testing.T) {
	run := startRun(t, small+"producers: 1\nmessages: 20\n", "--store=plain=refstore", "--store=synced=refstore", "--opt=synced.flush=sync")
	result := run.result(0, "read back", "synced: with flush=sync", "the store is refstore")
	if output := run.stdout.String(); strings.Contains(output, "held") {
		t.Errorf("a benchmark that crashed nothing says held:\n%s", output)
	}
	for i, want := range [][2]string{{"plain", "async"}, {"synced", "sync"}} {
		if s := result.Summaries[i]; s.Store != want[0] || s.LabelOf != "refstore" || s.Settings["flush"] != want[1] {
			t.Errorf("got %s=%s with flush=%s, want %v", s.Store, s.LabelOf, s.Settings["flush"], want)
		}
	}
	runBench(t, "compare", run.out, run.out, "--old-store=plain", "--new-store=synced").expect(3, "plain → synced")
}

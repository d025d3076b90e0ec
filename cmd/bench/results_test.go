package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/commitlab/internal/resultfile"
)

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func requireContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s became %.100q, %v", path, got, err)
	}
}

// resultWith writes a result of a kind, with further keys given as JSON.
func resultWith(t *testing.T, kind, keys string) string {
	t.Helper()
	return writeFile(t, filepath.Join(t.TempDir(), resultfile.FileName), fmt.Sprintf(`{"format":1,"kind":%s,%s}`, quoted(t, kind), keys))
}

func TestARunOverwritesNoResultOfAnotherKind(t *testing.T) {
	const content = `{"format":1,"kind":"crash","stores":[]}`
	crash := writeFile(t, filepath.Join(t.TempDir(), resultfile.FileName), content)
	startRun(t, simple, "--out", filepath.Dir(crash)).wait().expect(2, `is a "crash" result`)
	requireContent(t, crash, content)
}

func TestAReportOverwritesNoResult(t *testing.T) {
	for name, content := range map[string]string{
		"saved.json":        `{"format":1,"kind":"crash"}`,
		resultfile.FileName: `{"format":99,"kind":"bench"}`,
	} {
		other := writeFile(t, filepath.Join(t.TempDir(), name), content)
		runBench(t, "report", resultWith(t, "bench", `"runs":[]`), "--out", other).expect(2, "would overwrite a result")
		requireContent(t, other, content)
	}
}

func TestTwoRunsCannotShareAFolder(t *testing.T) {
	pidfile := filepath.Join(t.TempDir(), "pid")
	first := startRun(t, simple, "--store", testStore(t, "fake"), "--opt=exec.fault=hang", "--opt=exec.pidfile="+pidfile)
	awaitPid(t, pidfile)
	startRun(t, simple, "--out", first.out).wait().expect(2, "another run")
	if err := first.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	first.result(3)
	startRun(t, simple, "--out", first.out).wait().expect(0)
}

// fullFolder returns a folder in which writing any of the named files finds no space.
func fullFolder(t *testing.T, names ...string) string {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("needs /dev/full")
	}
	dir := t.TempDir()
	for _, name := range names {
		if err := os.Symlink("/dev/full", filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestAFullFolderCostsNoScore(t *testing.T) {
	// The first write of result.json fails, and so do the first histogram and the CSV.
	out := fullFolder(t, "result.json.partial", "01-raw-test-kill-1.hlog", "result.csv")
	b := startRun(t, simple, "--store=raw", "--runs=2", "--out", out)
	b.out = out
	result := b.result(2, "messages/s", "no space left on device", "not every file")
	if result.Partial != "" || result.Summaries[0].Runs != 2 || result.Runs[0].Histogram != "" || result.Runs[1].Histogram == "" {
		t.Errorf("%+v", result)
	}
	if _, err := os.Lstat(filepath.Join(out, "result.csv")); err == nil {
		t.Error("a CSV that could not be written whole was left")
	}
}

func TestResultsArePrintedWhenNothingCanBeSaved(t *testing.T) {
	for fault, c := range map[string]struct {
		code int
		says string
	}{
		"none": {2, "append p50"},
		"drop": {1, "2501 messages were acknowledged, and 2500 read back"},
	} {
		out := t.TempDir()
		// A folder in the way fails every attempt, as a full disk does, on any system.
		if err := os.MkdirAll(filepath.Join(out, "result.json.partial", "in the way"), 0o755); err != nil {
			t.Fatal(err)
		}
		b := startRun(t, simple, "--store", testStore(t, "fake"), "--opt=exec.fault="+fault, "--out", out)
		b.wait().expect(c.code, c.says, "the result was not saved")
	}
}

func TestReportAndCompareObeyAnInterruption(t *testing.T) {
	for _, command := range [][]string{{"report"}, {"compare", resultWith(t, "bench", `"runs":[]`)}} {
		pipe := filepath.Join(t.TempDir(), "pipe")
		if err := syscall.Mkfifo(pipe, 0o600); err != nil {
			t.Fatal(err)
		}
		p := startBench(t, append(command, pipe)...)
		// This returns once the command has opened the other end, where it now waits.
		writer, err := os.OpenFile(pipe, os.O_WRONLY, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer writer.Close()
		if err := p.Process.Signal(os.Interrupt); err != nil {
			t.Fatal(err)
		}
		p.wait().expect(3, "interrupted")
	}
}

func TestTooManyRowsAreRefused(t *testing.T) {
	rows := func(n int) string { return "[" + strings.Join(slices.Repeat([]string{"{}"}, n), ",") + "]" }
	for keys, says := range map[string]string{
		`"summaries":` + rows(2001): "2001 cases",
		`"runs":` + rows(100_001):   "100001 runs",
	} {
		path := resultWith(t, "bench", keys)
		runBench(t, "report", path).expect(2, path, says, "limit")
		runBench(t, "compare", path, path).expect(2, path, says, "limit")
	}
	runBench(t, "report", resultWith(t, "crash", `"stores":`+rows(2001))).expect(2, "2001 crash targets")
	runBench(t, "report", resultWith(t, "crash", `"stores":[{"violations":`+rows(10_001)+`}]`)).expect(2, "10001 violations")
	half := `"summaries":` + rows(1001)
	runBench(t, "report", resultWith(t, "bench", half), resultWith(t, "bench", half)).expect(2, "with the results before it, 2002 cases")
}

func TestNoBenchmarkIsPlannedWhoseResultWouldBeRefused(t *testing.T) {
	sweep := "--sweep=batch=1"
	for size := 2; size <= 101; size++ {
		sweep += fmt.Sprint(",", size)
	}
	// The limit is checked before the store is looked for.
	startRun(t, simple, sweep, "--runs=1000", "--store=nothing").wait().expect(2, "101000 runs", "limit")
}

func TestAMistakeInAResultIsGivenWithItsLine(t *testing.T) {
	path := resultWith(t, "bench", "\n\n"+`"runs":[{"messages":"many"}]`)
	runBench(t, "compare", path, path).expect(2, path+":3:", "messages")
}

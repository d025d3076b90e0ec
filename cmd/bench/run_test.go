package main

import (
	"encoding/csv"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/bench/machine"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/rocketmq/fixture"
)

// Runs here end by their count of messages, so that a loaded machine changes nothing.
const (
	small  = "topics: 2\npartitionsPerTopic: 2\nmessageSize: {min: 30, max: 90}\nlogFileSize: 1MiB\nproducerRate: max\nwarmup: 0s\nduration: 1m\n"
	simple = small + "producers: 1\nmessages: 10000\n"
	read   = "subscriptionsPerTopic: 2\nconsumerPerSubscription: 1\n"
)

func TestStoresAreInterleavedReadBackAndSummarised(t *testing.T) {
	b := startRun(t, small+read+"producers: 3\nmessages: 3000\nbatchSize: [1, 5]\nbatchTopics: 1\ntags: ['', é]\nkeyDistributor: RANDOM_NANO",
		"--store=refstore", "--store=raw", "--runs=6", "--warmup=20ms")
	result := b.result(0, "refstore: latency of", "of raw", "end-to-end p50", "±")
	var order []string
	for _, run := range result.Runs {
		order = append(order, run.Store)
		if _, err := os.Stat(filepath.Join(b.out, run.Histogram)); err != nil || *run.MessagesPerSecond <= 0 || run.AppendNS.P99 <= 0 || len(run.Timeline) == 0 || run.CalibrationNS <= 0 {
			t.Errorf("%+v, %v", run, err)
		}
	}
	if want := slices.Repeat([]string{"refstore", "raw", "raw", "refstore"}, 3); !slices.Equal(order, want) {
		t.Errorf("the order was %v", order)
	}
	ours, raw := result.Summaries[0], result.Summaries[1]
	if ours.Verdict != benchresult.BenchHeld || raw.Verdict != benchresult.BenchUnchecked || result.Partial != "" || ours.RatioToRaw.Low == nil || len(ours.Settings) == 0 {
		t.Errorf("%+v\n%+v", ours, raw)
	}
	if first := result.Runs[0]; first.EndToEndNS.Count != 2*first.Messages || runtime.GOOS == "linux" && first.AnonRSSBytes == 0 {
		t.Errorf("%+v", first)
	}
	if text, err := os.ReadFile(filepath.Join(b.out, ours.Distribution)); err != nil || !strings.Contains(string(text), "Percentile") {
		t.Errorf("the distribution: %v", err)
	}
}

func TestAStoreThatLosesAMessageGetsNoScore(t *testing.T) {
	for _, c := range []struct{ fault, extra, says string }{
		{"drop", "", "2501 messages were acknowledged, and 2500 read back"},
		{"duplicate", "", "2501 messages were acknowledged, and 2502 read back"},
		{"duplicate", "subscriptionsPerTopic: 1\nconsumerPerSubscription: 2", "read 2501 messages, and 2500 were acknowledged"},
		{"corrupt", "", "not those that were sent"},
		{"retag", "", "not those that were sent"},
		{"swap", "", "in another order"},
	} {
		result := startRun(t, simple+c.extra, "--store", testStore(t, "fake"), "--opt=exec.fault="+c.fault).result(1, "no score", c.says)
		if run, summary := result.Runs[0], result.Summaries[0]; run.MessagesPerSecond != nil || summary.MessagesPerSecond != nil || run.Verdict != benchresult.BenchViolated {
			t.Errorf("%s: %+v", c.fault, run)
		}
	}
}

func TestAFailedDriverLeavesAPartialResultAndTheOthersGoOn(t *testing.T) {
	for fault, says := range map[string]string{"die": "last words", "full": "no space left on device"} {
		result := startRun(t, simple, "--store", testStore(t, "fake"), "--store=raw", "--opt=exec.fault="+fault, "--runs=2").result(3, "PARTIAL RESULT", says)
		failed := result.Runs[0]
		if failed.Verdict != benchresult.BenchUndecided || !failed.Partial || failed.MessagesPerSecond != nil || failed.AppendNS.Count == 0 || result.Summaries[1].Runs != 2 {
			t.Errorf("%s: %+v", fault, result)
		}
	}
}

func TestAHungDriverIsGivenUpOn(t *testing.T) {
	startRun(t, simple, "--store", testStore(t, "fake"), "--opt=exec.fault=hang", "--duration=1s", "--op-timeout=2s").result(3, "did not answer in time")
}

func TestAnInterruptionLeavesAPartialResultAndNoDriver(t *testing.T) {
	pidfile := filepath.Join(t.TempDir(), "pid")
	b := startRun(t, simple, "--store=raw", "--store", testStore(t, "fake"), "--opt=exec.fault=hang", "--opt=exec.pidfile="+pidfile, "--runs=2")
	pid := awaitPid(t, pidfile)
	if err := b.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	result := b.result(3, "PARTIAL RESULT: interrupted")
	if len(result.Runs) != 2 || result.Summaries[0].MessagesPerSecond == nil || !result.Runs[1].Partial || result.Runs[1].Messages == 0 {
		t.Errorf("%+v", result)
	}
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the driver is still there: %v", err)
	}
}

// Which rate is found depends on the machine, so this checks that the search, the
// summary and the runs agree with each other.
func TestRateZeroMeasuresAtTheRateThatASearchFound(t *testing.T) {
	// Each trial is one append. That of the flat-out trial is held up, so the rates that
	// are then tried are low enough for even a busy machine to sustain.
	b := startRun(t, small+"producers: 1\nmessages: 1", "--store", testStore(t, "fake"), "--opt=exec.first-delay=100ms", "--rate=0", "--runs=2")
	result := b.result(0, "rate found", "the highest sustainable rate")
	summary := result.Summaries[0]
	if !summary.Shape.FindRate || len(summary.Search) < 2 || summary.Search[0].Rate != 0 {
		t.Fatalf("%+v", summary)
	}
	var highest float64
	for _, trial := range summary.Search {
		if trial.Sustained {
			highest = max(highest, trial.Rate)
		}
	}
	if highest == 0 || highest > summary.Search[0].MessagesPerSecond || summary.Rate != highest {
		t.Errorf("the rate is %v after the trials %+v", summary.Rate, summary.Search)
	}
	for _, run := range result.Runs {
		if run.Rate != highest || run.PacerLateNS == nil {
			t.Errorf("not paced at %v: %+v", highest, run)
		}
	}
}

func TestARunIsBoundedInBytes(t *testing.T) {
	result := startRun(t, small+"producers: 2", "--max-bytes=1MiB", "--promise=none").result(0, "at the limit of 1.0 MiB", "ran under kill")
	if run := result.Runs[0]; run.PayloadBytes > 1<<20 || run.PayloadBytes < 1<<18 {
		t.Errorf("%d bytes", run.PayloadBytes)
	}
}

func TestBacklogColdReadAndReopen(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("a cold read needs Linux")
	}
	result := startRun(t, small+read+"producers: 1\nmessages: 500\nhistorySize: 60000\nconsumerBacklogSizeGB: 0.001\ncoldRead: true\nreopen: true",
		"--runs=2").result(0, "backlog read/s", "cold read/s", "open after kill", "open after close")
	run := result.Runs[1]
	if run.Backlog.Messages != 17_894 || run.EndToEndNS.Count != run.Backlog.Messages+2*run.Messages {
		t.Errorf("the consumers must read the backlog and what follows, not the history: %+v of %+v", run.EndToEndNS, run.Backlog)
	}
	if min(run.OpenAfterKillNS, run.OpenAfterCloseNS) <= 0 || run.ColdRead.MessagesPerSecond <= 0 {
		t.Errorf("%+v", run)
	}
}

func TestReopeningExposesAStoreThatKeepsNothing(t *testing.T) {
	startRun(t, simple+"reopen: true", "--store", testStore(t, "fake")).result(1, "acknowledged, and 0 read back")
}

func TestSyncsAreCountedByTheKernel(t *testing.T) {
	if m, err := machine.Describe(t.TempDir()); err != nil || machine.InMemory(m) {
		t.Skip("the temporary folder is not on a disk")
	}
	result := startRun(t, small+"producers: 1\nmessages: 200", "--store=raw", "--promise=kill", "--promise=power", "--count-syncs").result(0)
	kill, power := result.Summaries[0], result.Summaries[1]
	if kill.SyncsPerMessage == nil && strings.Contains(strings.Join(kill.Notes, " "), "not counted") && supervisor.Check() != nil {
		t.Skip(supervisor.Check())
	}
	if *kill.SyncsPerMessage != 0 || *power.SyncsPerMessage < 1 || *power.SyncsPerMessage > 2 {
		t.Errorf("%v under kill, and %v under power", *kill.SyncsPerMessage, *power.SyncsPerMessage)
	}
}

func TestNamesStayTextAndBenchstatReadsThem(t *testing.T) {
	b := startRun(t, simple+`name: "=1+1 ../\e[2J"`, "--store=raw", "--runs=6", "--sweep=batch=1,64")
	result := b.result(0, `=1+1 ../\x1b[2J`)
	if output := b.stdout.String() + b.stderr.String(); strings.Contains(output, "\x1b") || !filepath.IsLocal(result.Runs[0].Histogram) {
		t.Errorf("%q, %q", output, result.Runs[0].Histogram)
	}
	file, err := os.ReadFile(filepath.Join(b.out, "result.csv"))
	if err != nil {
		t.Fatal(err)
	}
	if rows, err := csv.NewReader(strings.NewReader(string(file))).ReadAll(); err != nil || len(rows) != 13 || !strings.HasPrefix(rows[1][1], "'=1+1") {
		t.Errorf("%q, %v", rows, err)
	}
	benchmarks := filepath.Join(b.out, "result.txt")
	table, err := exec.Command("go", "run", "golang.org/x/perf/cmd/benchstat", "old="+benchmarks, "new="+benchmarks).CombinedOutput()
	for _, want := range []string{"msgs/s", "append-p99-sec", "batch=64/promise=kill", "(p=1.000 n=6)"} {
		if err != nil || !strings.Contains(string(table), want) {
			t.Errorf("no %q from benchstat (%v):\n%s", want, err, table)
		}
	}
}

func TestBadUsageIsRefusedBeforeAnythingRuns(t *testing.T) {
	for flags, says := range map[string]string{
		"--store=nothing":              "no commitlab-driver-nothing",
		"--store=raw --store=raw":      "given twice",
		"--workload=nothing":           "neither a file nor one of",
		"--promise=always":             "must be power, kill or none",
		"--opt=refstore.colour=red":    "colour",
		"--rate=fast":                  `"fast" is not a rate`,
		"--rate=NaN":                   `"NaN" is not a rate`,
		"--rate=1k --sweep=rate=2k":    "contradict",
		"--sweep=colour=1":             "KNOB=V1,V2",
		"--sweep=producers=1,9999":     "9999 is not between 1 and 1024",
		"--sweep=size=1 --sweep=batch": "one knob at a time",
		"--runs=0":                     "--runs 0",
		"--duration=0s":                "--duration 0s",
		"--max-bytes=900TiB":           "free in",
	} {
		b := startRun(t, simple, strings.Fields(flags)...)
		b.wait().expect(2, says)
		for _, dir := range []string{b.dir, b.out} {
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				t.Errorf("%s left %v", flags, left)
			}
		}
	}
}

func TestOpenMessagingFilesRun(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(fixture.Testdata(t, "omb-workloads"), "*.yaml"))
	if len(files) == 0 {
		t.Fatal("no workload files")
	}
	for _, path := range files {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		startRun(t, string(text), "--duration=500ms", "--warmup=0", "--rate=5k").result(0, "read back", "duration scaled from")
	}
}

// Package released opens what each release stored. Its files are never
// rewritten: a new format adds a folder to testdata.
package released

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash"
	"example.com/commitlab/internal/crash/repro"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/driver/builtin"
	"example.com/commitlab/internal/report"
	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/property/replay"
	"example.com/commitlab/refstore"
	"example.com/commitlab/store"
)

func TestMain(m *testing.M) {
	driver.ServeBuiltin(map[string]func() store.Driver{driver.Refstore: builtin.Armed})
	os.Exit(m.Run())
}

func eachFormat(t *testing.T, test func(t *testing.T, dir string)) {
	for format := 1; format <= resultfile.Format; format++ {
		name := fmt.Sprint("format-", format)
		t.Run(name, func(t *testing.T) { test(t, filepath.Join("testdata", name)) })
	}
}

// Each folder holds "message 0" to "message 39" in queue 0 of both topics: singly
// in "simple", and in inner batches of four in "batch".
func TestStoreFoldersServeEveryMessage(t *testing.T) {
	eachFormat(t, func(t *testing.T, dir string) {
		for _, name := range []string{"closed", "killed"} {
			folder, err := disk.ReadFolder(filepath.Join(dir, name))
			if err != nil {
				t.Fatal(err)
			}
			copied := t.TempDir()
			if err := folder.WriteTo(copied); err != nil {
				t.Fatal(err)
			}
			s, err := refstore.Open(copied, refstore.Options{})
			if err != nil {
				t.Fatal(err)
			}
			for _, topic := range []string{"simple", "batch"} {
				checkQueue(t, s, topic)
			}
			if err := s.Close(); err != nil {
				t.Fatal(err)
			}
			if mismatches, err := replay.Compare(copied, nil); err != nil || len(mismatches) > 0 {
				t.Errorf("%s: %v, %v", name, mismatches, err)
			}
		}
	})
}

func checkQueue(t *testing.T, s *refstore.Store, topic string) {
	t.Helper()
	const stored = 40
	var page refstore.Page
	if err := s.Read(refstore.Query{Topic: topic, MaxMessages: stored}, &page); err != nil {
		t.Fatal(err)
	}
	var items []refstore.Item
	for _, record := range page.Records {
		var err error
		if items, err = record.Unwrap(items); err != nil {
			t.Fatal(err)
		}
	}
	for i, item := range items {
		if want := fmt.Sprint("message ", i); string(item.Body) != want || string(item.Properties.Tag()) != "tag" {
			t.Errorf("%s: offset %d holds %q, tagged %q", topic, i, item.Body, item.Properties.Tag())
		}
	}
	receipt, err := s.Append(topic, 0, refstore.Message{})
	if len(items) != stored || receipt.Offset != stored || err != nil {
		t.Errorf("%s: read %d messages, and appended at %d (%v)", topic, len(items), receipt.Offset, err)
	}
}

func TestResultsKeepTheirFigures(t *testing.T) {
	eachFormat(t, func(t *testing.T, dir string) {
		input, err := report.Load([]string{filepath.Join(dir, "bench"), filepath.Join(dir, "crash")})
		if err != nil {
			t.Fatal(err)
		}
		if run := input.Benches[0].Runs[0]; run.MessagesPerSecond == nil || run.AppendNS.P99 == 0 || run.Store != driver.Refstore {
			t.Errorf("the benchmark reads as %+v", run)
		}
		if row := input.Crashes[0].Stores[0]; row.Verdict != crashresult.Violated || row.States == 0 || len(row.Violations[0].Timeline) == 0 {
			t.Errorf("the campaign reads as %+v", row)
		}
	})
}

func TestReplayFilesStillFailInTheSameWay(t *testing.T) {
	eachFormat(t, func(t *testing.T, dir string) {
		result, err := resultfile.Read[crashresult.Crash](resultfile.Locate(filepath.Join(dir, "crash")), crashresult.KindCrash)
		if err != nil {
			t.Fatal(err)
		}
		spec, err := driver.Builtin(driver.Refstore)
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range result.Stores[0].Violations {
			saved, err := repro.Read(filepath.Join(dir, "crash", want.Replay))
			if err != nil {
				t.Fatal(err)
			}
			outcome, err := saved.Replay(t.Context(), repro.Config{Store: spec, OpTimeout: crash.DefaultOpTimeout})
			if err != nil || outcome.Verdict != crashresult.Violated || outcome.Violations[0].Signature != want.Signature {
				t.Errorf("%s: got %+v, %v", want.Replay, outcome, err)
			}
		}
	})
}

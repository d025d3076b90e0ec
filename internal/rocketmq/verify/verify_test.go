package verify_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/internal/rocketmq/ondisk"
	"example.com/commitlab/internal/rocketmq/verify"
)

func file(dir, stream string, start int64) string {
	return filepath.Join(dir, stream, fmt.Sprintf("%020d", start))
}

// want checks the verdict, and the findings as "effect kind".
func want(t *testing.T, report *verify.Report, verdict verify.Verdict, findings ...string) *verify.Report {
	t.Helper()
	if report.Verdict != verdict || !slices.EqualFunc(report.Findings, findings, func(f verify.Finding, want string) bool { return string(f.Effect)+" "+string(f.Kind) == want }) {
		t.Fatalf("want %s with %q, got\n%s", verdict, findings, report)
	}
	return report
}

func full(t *testing.T, dir string) *verify.Report { return run(t, dir, verify.Options{}) }

// series writes count messages of one size to queue 0 of topic T.
func series(t *testing.T, count int, recordCRC bool) (dir string, stored []fixture.Stored) {
	dir = t.TempDir()
	w := fixture.NewWriter(t, dir, 1024, 10)
	for range count {
		stored = append(stored, w.Append(fixture.Message{Topic: "T", Body: []byte("body"), Tag: "tag", RecordCRC: recordCRC}))
	}
	w.Close()
	return dir, stored
}

func patchLog(t *testing.T, dir string, position int64, data []byte) {
	fixture.Patch(t, file(dir, "commitlog", position/1024*1024), position%1024, data)
}

func abort(t *testing.T, dir string) { fixture.Put(t, filepath.Join(dir, "abort"), "") }

func TestSoundStore(t *testing.T) {
	report := want(t, full(t, fixture.Mixed(t, 2)), verify.Consistent)
	for _, expired := range []verify.Queue{{Topic: "retired", Min: 13, Max: 13}, {Topic: "retired-batch", Min: 26, Max: 26}} {
		if !slices.Contains(report.Queues, expired) {
			t.Errorf("%v lacks %v", report.Queues, expired)
		}
	}
}

func TestAnyChangedFieldOfACleanStoreIsInconsistent(t *testing.T) {
	t.Parallel()
	dir := fixture.Mixed(t, 2)
	for _, entry := range []struct {
		path           string
		offset, length int64
	}{
		{file(dir, "consumequeue/orders/0", 800), 80, 20},            // the last
		{file(dir, "batchconsumequeue/metrics/0", 460), 2 * 46, 38},  // the first live one
		{file(dir, "batchconsumequeue/metrics/0", 1840), 4 * 46, 38}, // the last
	} {
		for at := range entry.length {
			for _, mask := range []byte{0x01, 0x20, 0x80} {
				fixture.Flip(t, entry.path, entry.offset+at, mask)
				report := full(t, dir)
				if report.Verdict != verify.Inconsistent || filepath.Join(dir, report.Findings[0].File) != entry.path || report.Findings[0].Offset != entry.offset {
					t.Errorf("byte %d of %v, mask %#x:\n%s", at, entry, mask, report)
				}
				fixture.Flip(t, entry.path, entry.offset+at, mask)
			}
		}
	}
}

func TestLagHealsOnlyWhereRecoveryScans(t *testing.T) {
	dir, _ := series(t, 30, false) // nine to a log file
	fixture.Patch(t, file(dir, "consumequeue/T/0", 400), 8*20, make([]byte, 40))
	want(t, full(t, dir), verify.Inconsistent, "loses-data missing-entries")
	abort(t, dir)
	want(t, full(t, dir), verify.Consistent, "self-heals missing-entries")

	// The checkpoint sends recovery to the last log file, and the lag starts before it.
	fixture.Patch(t, file(dir, "consumequeue/T/0", 400), 5*20, make([]byte, 100))
	want(t, full(t, dir), verify.Inconsistent, "loses-data missing-entries")
	fixture.Must(t, os.Remove(filepath.Join(dir, "checkpoint")))
	want(t, full(t, dir), verify.Consistent, "self-heals missing-entries")
}

func TestRecoveryGoesBackTenFilesAtMost(t *testing.T) {
	for count, finding := range map[int]string{90: "self-heals missing-queue", 91: "loses-data missing-queue"} {
		dir, _ := series(t, count, false)
		abort(t, dir)
		fixture.Must(t, errors.Join(os.Remove(filepath.Join(dir, "checkpoint")), os.RemoveAll(filepath.Join(dir, "consumequeue"))))
		want(t, full(t, dir), map[int]verify.Verdict{90: verify.Consistent, 91: verify.Inconsistent}[count], finding)
	}
}

func TestTornTailNeedsAbortAndNoFlush(t *testing.T) {
	dir, stored := series(t, 5, false)
	patchLog(t, dir, stored[4].Position+50, make([]byte, 100))
	want(t, full(t, dir), verify.Inconsistent, "loses-data damaged-record")
	abort(t, dir)
	want(t, full(t, dir), verify.Inconsistent, "loses-data damaged-record")
	flushedTo(t, dir, stored[3])
	want(t, full(t, dir), verify.Consistent, "self-heals entries-past-log", "self-heals torn-tail")
}

func TestDamageNamesTheMessages(t *testing.T) {
	dir, stored := series(t, 8, false)
	patchLog(t, dir, stored[2].Position+88, []byte("B"))
	patchLog(t, dir, stored[3].Position, make([]byte, 8))
	for range 2 {
		f := full(t, dir).Findings[0]
		if f.Kind != "bad-checksum" || f.Offset != stored[2].Position ||
			!slices.Equal(f.Damaged, []verify.Queue{{Topic: "T", Min: 2, Max: 4}}) || !slices.Equal(f.Dropped, []verify.Queue{{Topic: "T", Min: 4, Max: 8}}) {
			t.Errorf("got %+v", f)
		}
		fixture.Must(t, os.RemoveAll(filepath.Join(dir, "consumequeue"))) // the log alone must tell as much
	}
}

func TestDamageThatRocketMQDoesNotCheck(t *testing.T) {
	for _, c := range []struct {
		recordCRC bool
		at        int64
		data      string
		finding   string
	}{
		{true, 16, "\x01", "bad-checksum"},
		{false, 35, "\x01", "misplaced-record"},
		{false, 27, "\x63", "offset-order"},
		{false, 20, "\xff", "damaged-record"},
		{false, 93, "/", "damaged-record"},
		{false, 101, strings.Repeat("\x00", 12), "damaged-record"},
	} {
		dir, stored := series(t, 6, c.recordCRC)
		patchLog(t, dir, stored[2].Position+c.at, []byte(c.data))
		if report := want(t, full(t, dir), verify.Inconsistent, "loses-data "+c.finding); report.Findings[0].Offset != stored[2].Position {
			t.Errorf("%+v:\n%s", c, report)
		}
	}
}

func TestRecordsThatARecoveryCutOffAreNoDamage(t *testing.T) {
	dir, stored := series(t, 6, false)
	// Recovery cut the log at the fourth record, and the third is now the newest.
	patchLog(t, dir, stored[3].Position, make([]byte, 20))
	patchLog(t, dir, stored[2].Position+56, []byte{0, 0, 2})
	fixture.Patch(t, file(dir, "consumequeue/T/0", 0), 60, make([]byte, 60))
	want(t, full(t, dir), verify.Consistent, "harmless stale-records")
}

func TestHoleAmongExpiredEntries(t *testing.T) {
	dir := fixture.Mixed(t, 2)
	fixture.Patch(t, file(dir, "consumequeue/retired/0", 200), 20, make([]byte, 20))
	want(t, full(t, dir), verify.Inconsistent, "loses-data queue-hole")
}

func TestManyQueuesWithOneCauseAreOneFinding(t *testing.T) {
	dir := t.TempDir()
	w := fixture.NewWriter(t, dir, 1024, 10)
	for i := range 400 {
		w.Append(fixture.Message{Topic: "T", Queue: i % 200})
	}
	w.Close()
	fixture.Must(t, os.RemoveAll(filepath.Join(dir, "consumequeue")))
	report := want(t, full(t, dir), verify.Inconsistent, "loses-data missing-queue")
	if f := report.Findings[0]; f.Count != 400 || len(f.Also) != 199 || strings.Count(report.String(), "\n") > 15 {
		t.Errorf("count %d, %d more places:\n%s", f.Count, len(f.Also), report)
	}
}

func TestLogInSeveralFolders(t *testing.T) {
	dir, other := fixture.Mixed(t, 0), t.TempDir()
	for _, start := range []int64{fixture.LogFileSize, 3 * fixture.LogFileSize} {
		fixture.Must(t, os.Rename(file(dir, "commitlog", start), file(other, "", start)))
	}
	want(t, full(t, dir), verify.Inconsistent, "loses-data file-gap", "loses-data file-gap")
	options := verify.Options{Settings: ondisk.Options{LogDirs: []string{other, filepath.Join(dir, "commitlog")}}}
	want(t, run(t, dir, options), verify.Consistent)
	fixture.Put(t, file(other, "", 0), string(fixture.Peek(t, file(dir, "commitlog", 0), 0, fixture.LogFileSize)))
	want(t, run(t, dir, options), verify.Inconsistent, "loses-data file-name")
}

func TestQuickReadsOnlyTheTailAndSaysSo(t *testing.T) {
	dir, stored := series(t, 30, false)
	quick := verify.Options{Quick: true}
	patchLog(t, dir, stored[1].Position+88, []byte("B"))
	if report := want(t, run(t, dir, quick), verify.Consistent); report.Records != 3 || !strings.Contains(report.String(), "quick check") {
		t.Errorf("got\n%s", report)
	}
	fixture.Flip(t, file(dir, "consumequeue/T/0", 400), 9*20+19, 1)
	want(t, run(t, dir, quick), verify.Inconsistent, "loses-data wrong-field")
	fixture.Must(t, errors.Join(os.Remove(file(dir, "commitlog", 1024)), os.Remove(file(dir, "consumequeue/T/0", 200))))
	want(t, run(t, dir, quick), verify.Inconsistent, "loses-data file-gap", "loses-data file-gap", "loses-data wrong-field")
}

func TestOwnDelayLevels(t *testing.T) {
	dir := fixture.Mixed(t, 0)
	want(t, run(t, dir, verify.Options{Settings: ondisk.Options{DelayLevels: []time.Duration{5 * time.Second}}}), verify.Consistent)
	want(t, run(t, dir, verify.Options{Settings: ondisk.Options{DelayLevels: []time.Duration{time.Second}}}), verify.Inconsistent, "loses-data wrong-field")
}

func TestOtherFormatsAreUndecided(t *testing.T) {
	for path, content := range map[string]string{
		"dledger-n0/data/00000000000000000000": "",
		"commitlog/00000000000000000000":       "\x00\x00\x00\x01" + strings.Repeat("\x00", 48) + "\xda\xa3\x20\xa7",
		"consumequeue/CURRENT":                 "MANIFEST-000005\n",
		"consumequeue_rocksdb/CURRENT":         "MANIFEST-000005\n",
	} {
		dir, _ := series(t, 3, false)
		fixture.Put(t, filepath.Join(dir, path), content)
		want(t, full(t, dir), verify.Undecided)
	}
}

func TestWrongFolderSaysWhatWasExpected(t *testing.T) {
	dir, _ := series(t, 3, false)
	for wrong, hint := range map[string]string{t.TempDir(): "commitlog/", filepath.Join(dir, "commitlog"): "did you mean " + dir, filepath.Join(dir, "lock"): "commitlog/"} {
		if _, err := verify.Run(t.Context(), wrong, verify.Options{}); err == nil || !strings.Contains(err.Error(), hint) {
			t.Errorf("%s: got %v, want %q in it", wrong, err, hint)
		}
	}
}

func TestCancellationGivesNoVerdict(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := verify.Run(ctx, fixture.Mixed(t, 0), verify.Options{Progress: func(int64, int64) { cancel() }})
	cancel()
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTopicCreatedAnew(t *testing.T) {
	dir, stored := series(t, 5, false)
	entries := fixture.Peek(t, file(dir, "consumequeue/T/0", 0), 60, 40)
	fixture.Patch(t, file(dir, "consumequeue/T/0", 0), 0, append(entries, make([]byte, 60)...))
	patchLog(t, dir, stored[3].Position+27, []byte{0})
	patchLog(t, dir, stored[4].Position+27, []byte{1})
	if report := want(t, full(t, dir), verify.Consistent, "harmless restarted-queue"); report.Queues[0].Max != 2 {
		t.Errorf("got %v", report.Queues)
	}
}

package verify_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/internal/rocketmq/verify"
	"example.com/commitlab/refstore"
)

// flushedTo makes the checkpoint call the log synced up to a record.
func flushedTo(t *testing.T, dir string, last fixture.Stored) {
	fixture.Patch(t, filepath.Join(dir, "checkpoint"), 0, binary.BigEndian.AppendUint64(nil, uint64(last.StoreTime)))
}

func wantStop(t *testing.T, report *verify.Report, damaged verify.Queue) {
	t.Helper()
	if report.Verdict != verify.Inconsistent || !slices.ContainsFunc(report.Problems, func(p verify.Problem) bool {
		return p.Fix == verify.Stop && slices.Equal(p.Damaged, []verify.Queue{damaged})
	}) {
		t.Errorf("want a stop for %v, got\n%s", damaged, report)
	}
}

func TestZeroedTailIsLostIfItWasFlushed(t *testing.T) {
	dir, stored := series(t, 8, false)
	abort(t, dir)
	patchLog(t, dir, stored[3].Position, make([]byte, 1024-stored[3].Position))
	wantStop(t, full(t, dir), verify.Queue{Topic: "T", Min: 3, Max: 8})
	flushedTo(t, dir, stored[2])
	want(t, full(t, dir), verify.Consistent, "self-heals entries-past-log")

	// The clock was set back before the last record that is left.
	flushedTo(t, dir, stored[1])
	patchLog(t, dir, stored[2].Position+56, []byte{0, 0, 0})
	want(t, full(t, dir), verify.Consistent, "self-heals entries-past-log")
}

func TestLastFileCutThroughIndexedRecords(t *testing.T) {
	for _, into := range []int64{0, 50} {
		dir, stored := series(t, 24, false)
		abort(t, dir)
		flushedTo(t, dir, stored[0])
		fixture.Must(t, os.Truncate(file(dir, "commitlog", 2048), stored[20].Position-2048+into))
		wantStop(t, full(t, dir), verify.Queue{Topic: "T", Min: 20, Max: 24})
		fixture.Must(t, os.Truncate(file(dir, "commitlog", 2048), 0)) // as a crash can leave it
		want(t, full(t, dir), verify.Consistent, "self-heals entries-past-log", "self-heals wrong-length")
	}
}

func TestQueueThatRestartedWithoutItsTopic(t *testing.T) {
	dir := t.TempDir()
	w := fixture.NewWriter(t, dir, 1024, 10)
	var last fixture.Stored
	for _, queue := range []int{0, 1, 0, 0} {
		last = w.Append(fixture.Message{Topic: "T", Queue: queue})
	}
	w.Close()
	queue := file(dir, "consumequeue/T/0", 0)
	fixture.Patch(t, queue, 0, fixture.Peek(t, queue, 40, 60))
	patchLog(t, dir, last.Position+27, []byte{0})
	want(t, full(t, dir), verify.Inconsistent, "loses-data restarted-queue")
}

// refstoreFolder has six records of one size, of which the marks cover the first synced.
func refstoreFolder(t *testing.T, synced int, killed bool) (dir string, size int64) {
	dir = t.TempDir()
	options := refstore.Options{LogFileSize: 1024, QueueFileEntries: 10}
	store, err := refstore.Open(dir, options)
	fixture.Must(t, err)
	var meta []byte
	for i := range 6 {
		_, err := store.Append("T", 0, refstore.Message{Body: []byte("body"), Tag: "tag"})
		fixture.Must(t, err)
		if i+1 == synced {
			fixture.Must(t, store.Close())
			store, err = refstore.Open(dir, options)
			fixture.Must(t, err)
			meta, err = os.ReadFile(filepath.Join(dir, "refstore.meta"))
			fixture.Must(t, err)
		}
	}
	fixture.Must(t, store.Close())
	if killed {
		fixture.Put(t, filepath.Join(dir, "refstore.meta"), string(meta))
		abort(t, dir)
	}
	return dir, int64(binary.BigEndian.Uint32(fixture.Peek(t, file(dir, "commitlog", 0), 0, 4)))
}

func TestRefstoreLossBelowItsMark(t *testing.T) {
	dir, size := refstoreFolder(t, 6, true)
	patchLog(t, dir, 5*size+88, []byte("B"))
	wantStop(t, full(t, dir), verify.Queue{Topic: "T", Min: 5, Max: 6})
	fixture.Flip(t, filepath.Join(dir, "refstore.meta"), 60, 0x80) // either slot will do
	wantStop(t, full(t, dir), verify.Queue{Topic: "T", Min: 5, Max: 6})
	fixture.Put(t, filepath.Join(dir, "lock"), "lock") // RocketMQ has run since
	want(t, full(t, dir), verify.Consistent, "self-heals entries-past-log", "self-heals torn-tail")

	dir, size = refstoreFolder(t, 6, false)
	patchLog(t, dir, 4*size, make([]byte, 2*size))
	wantStop(t, full(t, dir), verify.Queue{Topic: "T", Min: 4, Max: 6})
}

func TestRefstoreMendsWhatLiesAboveItsMarks(t *testing.T) {
	dir, size := refstoreFolder(t, 3, true)
	queue := file(dir, "consumequeue/T/0", 0)
	fixture.Patch(t, queue, 3*20+12, make([]byte, 8))
	want(t, full(t, dir), verify.Consistent, "self-heals torn-entries")
	for _, record := range []int64{6, 5} {
		patchLog(t, dir, record*size-5, make([]byte, 5))
		want(t, full(t, dir), verify.Consistent, "self-heals entries-past-log", "self-heals torn-entries", "self-heals torn-tail")
	}
	fixture.Patch(t, queue, 2*20+12, make([]byte, 8))
	if report := full(t, dir); report.Verdict != verify.Inconsistent {
		t.Errorf("a synced entry is torn:\n%s", report)
	}
}

package repair_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/internal/rocketmq/ondisk"
	"example.com/commitlab/internal/rocketmq/repair"
)

func TestOwnTimesOfDeliveryAreKept(t *testing.T) {
	dir := fixture.Mixed(t, 0)
	queue := file(dir, "consumequeue/SCHEDULE_TOPIC_XXXX/1", 0)
	sound := fixture.Peek(t, queue, 0, 100)
	own := bytes.Clone(sound)
	binary.BigEndian.PutUint64(own[12:], binary.BigEndian.Uint64(own[12:])+60_000)
	fixture.Patch(t, queue, 0, own)
	fixture.Patch(t, queue, 32, make([]byte, 8)) // no level gives this time
	left, err := apply(t, dir, t.TempDir(), repair.Options{})
	if err != nil || !bytes.Equal(fixture.Peek(t, queue, 0, 100), own) || !strings.Contains(left.String(), "--delay-levels") {
		t.Errorf("without levels: %v\n%v", err, left)
	}
	_, err = apply(t, dir, t.TempDir(), repair.Options{Settings: ondisk.Options{DelayLevels: []time.Duration{5 * time.Second}}})
	if err != nil || !bytes.Equal(fixture.Peek(t, queue, 0, 100), sound) {
		t.Errorf("with levels, the time was not mended: %v", err)
	}
}

func TestTheOnlyRecordOfAMaxOffsetStopsARepair(t *testing.T) {
	wantStop := func(label, dir string, settings ondisk.Options) {
		before := fixture.Fingerprint(t, dir)
		if left, err := apply(t, dir, t.TempDir(), repair.Options{Settings: settings}); err != nil || len(left.Blockers) == 0 {
			t.Errorf("%s: %v\n%v", label, err, left)
		}
		wantUnchanged(t, label, dir, before)
	}
	wantStop("wrong size", fixture.Mixed(t, 2), ondisk.Options{QueueFileSize: 40})
	for queue, start := range map[string]int64{"consumequeue/retired/0": 200, "batchconsumequeue/retired-batch/0": 460} {
		dir := fixture.Mixed(t, 2)
		queues, path := queuesOf(t, dir), file(dir, queue, start)
		fixture.Must(t, os.Rename(path, path+".bak"))
		wantStop(queue+" misnamed", dir, ondisk.Options{})
		fixture.Must(t, os.Link(path+".bak", path))
		mend(t, queue+" beside a copy", dir, t.TempDir(), queues)
	}
}

func TestUndoIsRefusedOnceAClosingBlankIsOverwritten(t *testing.T) {
	write := func(lastBody int) string {
		dir := t.TempDir()
		w := fixture.NewWriter(t, dir, 1024, 10)
		w.Append(fixture.Message{Topic: "T"})
		w.Append(fixture.Message{Topic: "U", Body: make([]byte, lastBody)})
		w.Close()
		return dir
	}
	dir, undo := write(900), t.TempDir()
	for _, path := range []string{file(dir, "commitlog", 1024), dir + "/consumequeue", dir + "/checkpoint"} {
		fixture.Must(t, os.RemoveAll(path))
	}
	before := fixture.Fingerprint(t, dir)
	_, err := apply(t, dir, undo, repair.Options{})
	fixture.Must(t, err)
	restore(t, "with the blank", dir, undo, before)
	fixture.Patch(t, file(dir, "commitlog", 0), 0, fixture.Peek(t, file(write(1), "commitlog", 0), 0, 1024))
	if _, err := repair.Restore(t.Context(), dir, undo); err == nil || !strings.Contains(err.Error(), "has grown") {
		t.Errorf("got %v", err)
	}
}

func TestManifestThatNamesNoFoldersIsRestored(t *testing.T) {
	dir, undo := fixture.Mixed(t, 0), t.TempDir()
	queues := queuesOf(t, dir)
	fixture.Flip(t, file(dir, "consumequeue/orders/0", 0), 19, 1)
	before := fixture.Fingerprint(t, dir)
	mend(t, "one entry", dir, undo, queues)
	path := filepath.Join(undo, "run-000001", "manifest.json")
	manifest, err := os.ReadFile(path)
	fixture.Must(t, err)
	older := regexp.MustCompile(`"folder": ".*",`).ReplaceAll(manifest, nil)
	if len(older) == len(manifest) {
		t.Fatalf("no folder in\n%s", manifest)
	}
	fixture.Put(t, path, string(older))
	restore(t, "as earlier releases wrote it", dir, undo, before)
}

package replay_test

import (
	"encoding/hex"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/property/replay"
)

const firstFile = "00000000000000000000"

// One message for queue 1 of topic T, with the body 123456789 and the tag TagA.
const sampleRecord = "0000006fdaa320a74bf4392600000001000000000000000000000000000000000000000000000000" +
	"0000018bcfe568007f0000010000c3500000018bcfe568017f00000100002a9f000000000000000000000000" +
	"000000093132333435363738390154000a54414753015461674102"

func ExampleCompare() {
	dir, _ := os.MkdirTemp("", "store")
	defer os.RemoveAll(dir)
	log := make([]byte, 4096)
	_, _ = hex.Decode(log, []byte(sampleRecord))
	_ = os.Mkdir(filepath.Join(dir, "commitlog"), 0o755)
	_ = os.WriteFile(filepath.Join(dir, "commitlog", "00000000000000000000"), log, 0o644)

	// The store claims to serve the message, but wrote no queue file.
	mismatches, err := replay.Compare(dir, []replay.Served{{Topic: "T", Queue: 1, Min: 0, Max: 1}})
	fmt.Println(mismatches[0].Kind, mismatches[0].File, err)
	// Output: missing consumequeue/T/1/00000000000000000000 <nil>
}

func wantKinds(t *testing.T, dir string, served []replay.Served, want ...string) []replay.Mismatch {
	t.Helper()
	mismatches, err := replay.Compare(dir, served)
	fixture.Must(t, err)
	if !slices.EqualFunc(mismatches, want, func(m replay.Mismatch, kind string) bool { return m.Kind == kind }) {
		t.Fatalf("got %+v, want the kinds %q", mismatches, want)
	}
	return mismatches
}

func TestSoundFoldersAgree(t *testing.T) {
	wantKinds(t, t.TempDir(), nil)
	for expired := range int64(5) {
		wantKinds(t, fixture.Mixed(t, expired), nil)
	}
}

func TestGoldenFoldersAgree(t *testing.T) {
	for _, name := range fixture.Goldens(t) {
		dir, _ := fixture.Golden(t, name)
		wantKinds(t, dir, nil)
	}
}

func TestEveryDerivedByteOfAnEntryCounts(t *testing.T) {
	dir := fixture.Mixed(t, 0)
	for _, queue := range []struct {
		served             replay.Served
		tree               string
		entrySize, derived int64
	}{
		{replay.Served{Topic: "orders", Max: 45}, "consumequeue", 20, 20},
		{replay.Served{Topic: "%LMQ%one", Max: 5}, "consumequeue", 20, 20},
		{replay.Served{Topic: "retired-batch", Max: 26}, "batchconsumequeue", 46, 38},
	} {
		served := []replay.Served{queue.served}
		wantKinds(t, dir, served)
		file := filepath.Join(queue.tree, queue.served.Topic, "0", firstFile)
		for _, entry := range []int64{0, 4 * queue.entrySize} {
			for at := entry; at < entry+queue.derived; at++ {
				for _, mask := range []byte{0x01, 0x80} {
					fixture.Flip(t, filepath.Join(dir, file), at, mask)
					if m := wantKinds(t, dir, served, "wrong-field")[0]; m.File != file || m.Offset != entry {
						t.Errorf("byte %d of %s: got %+v", at, file, m)
					}
					fixture.Flip(t, filepath.Join(dir, file), at, mask)
				}
			}
		}
	}
}

// threeRecords writes three records of one size to one queue.
func threeRecords(t *testing.T, count int) (dir, log string, last fixture.Stored) {
	dir = t.TempDir()
	w := fixture.NewWriter(t, dir, 4096, 10)
	for range 3 {
		last = w.Append(fixture.Message{Topic: "T", Body: []byte("body"), Tag: "tag", Count: count, RecordCRC: true})
	}
	w.Close()
	return dir, filepath.Join(dir, "commitlog", firstFile), last
}

func serves(first, end int64) []replay.Served {
	return []replay.Served{{Topic: "T", Min: first, Max: end}, {Topic: "empty", Min: -1}}
}

func TestServedRangeMustEqualTheReplay(t *testing.T) {
	for count := range 2 {
		dir, _, _ := threeRecords(t, count)
		wantKinds(t, dir, serves(0, 3))
		wantKinds(t, dir, serves(0, 2), "missing")
		wantKinds(t, dir, serves(1, 3), "missing")
		wantKinds(t, dir, serves(0, 4), "extra")
		wantKinds(t, dir, serves(0, math.MaxInt64), "extra")
		wantKinds(t, dir, []replay.Served{})
	}
	wantKinds(t, fixture.Mixed(t, 2), []replay.Served{{Topic: "retired", Min: 10, Max: 13}}, "expired")
}

func TestTornLastRecordEndsTheLogUnlessServed(t *testing.T) {
	for torn := int64(1); ; torn++ {
		dir, log, last := threeRecords(t, 0)
		if torn > last.Size {
			return
		}
		fixture.Patch(t, log, last.Position+last.Size-torn, make([]byte, torn))
		wantKinds(t, dir, serves(0, 2))
		if mismatches, _ := replay.Compare(dir, serves(0, 3)); len(mismatches) == 0 {
			t.Fatalf("serving a record without its last %d bytes passed", torn)
		}
	}
}

func TestFlawedAndRepeatedRecords(t *testing.T) {
	dir, log, last := threeRecords(t, 0)
	fixture.Flip(t, log, last.Position+16, 1) // the flag, which only __CRC32# covers
	wantKinds(t, dir, serves(0, 3), "bad-record")

	dir = t.TempDir()
	w := fixture.NewWriter(t, dir, 4096, 10)
	w.Append(fixture.Message{Topic: "T"})
	second := w.Append(fixture.Message{Topic: "T"})
	w.Close()
	fixture.Flip(t, filepath.Join(dir, "commitlog", firstFile), second.Position+27, 1)
	wantKinds(t, dir, serves(0, 1), "duplicate")
}

func TestFilesThatAStorePreparesAreNoMismatch(t *testing.T) {
	for _, length := range []int{0, 2048, 4096} {
		dir, _, _ := threeRecords(t, 0)
		fixture.Put(t, filepath.Join(dir, "commitlog", "00000000000000004096"), strings.Repeat("\x00", length))
		wantKinds(t, dir, serves(0, 3))
	}
}

func TestDeletedQueueIsMissing(t *testing.T) {
	for _, queue := range []string{"consumequeue/hosts", "batchconsumequeue/metrics/0", "consumequeue/%LMQ%all"} {
		dir := fixture.Mixed(t, 2)
		fixture.Must(t, os.RemoveAll(filepath.Join(dir, queue)))
		wantKinds(t, dir, nil, "missing")
	}
}

func TestExtAddressStandsForTheTagsCode(t *testing.T) {
	dir, _, last := threeRecords(t, 0)
	file, ext := filepath.Join(dir, "consumequeue/T/0", firstFile), filepath.Join(dir, "consumequeue_ext/T/0", firstFile)
	unit := slices.Concat([]byte{0, 20}, fixture.Peek(t, file, 52, 8), fixture.Peek(t, filepath.Join(dir, "commitlog", firstFile), last.Position+56, 8), make([]byte, 62))
	fixture.Patch(t, file, 52, []byte{0x80, 0, 0, 0, 0, 0, 0, 20})
	wantKinds(t, dir, nil, "wrong-field")
	fixture.Patch(t, ext, 20, unit)
	wantKinds(t, dir, nil)
	fixture.Flip(t, ext, 29, 1)
	wantKinds(t, dir, nil, "wrong-field")
}

func BenchmarkCompareTinyFolder(b *testing.B) {
	dir := b.TempDir()
	w := fixture.NewWriter(b, dir, 4096, 10)
	for i := range 60 {
		w.Append(fixture.Message{Topic: "T", Queue: i % 4, Body: make([]byte, 64), RecordCRC: true})
	}
	w.Close()
	b.ReportAllocs()
	for b.Loop() {
		if mismatches, err := replay.Compare(dir, nil); err != nil || mismatches != nil {
			b.Fatal(mismatches, err)
		}
	}
}

package ondisk_test

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/internal/rocketmq/ondisk"
)

const firstLogFile = "commitlog/00000000000000000000"

// oneRecord returns the bytes of a sound record, which states position 0.
func oneRecord(t *testing.T) []byte {
	dir := t.TempDir()
	w := fixture.NewWriter(t, dir, 4096, 10)
	stored := w.Append(fixture.Message{Topic: "T", Queue: 1, Body: []byte("123456789"), Tag: "TagA"})
	w.Close()
	return fixture.Peek(t, filepath.Join(dir, firstLogFile), stored.Position, stored.Size)
}

func TestScanFindsRecordsBeyondDamage(t *testing.T) {
	dir := t.TempDir()
	w := fixture.NewWriter(t, dir, 2<<20, 10)
	decoy := oneRecord(t)
	var stored []fixture.Stored
	for _, repeats := range []int{1, 7000, 1, 7000, 7000, 1} { // some are larger than a chunk
		stored = append(stored, w.Append(fixture.Message{Topic: "T", Body: bytes.Repeat(decoy, repeats)}))
	}
	w.Close()
	log := filepath.Join(dir, firstLogFile)
	fixture.Flip(t, log, stored[1].Position+5, 1)
	fixture.Patch(t, log, stored[3].Position, make([]byte, stored[3].Size))

	f, err := ondisk.Open(dir, ondisk.Options{})
	fixture.Must(t, err)
	var got []ondisk.Flaw
	fixture.Must(t, f.Scan(t.Context(), 0, func(r *ondisk.Record) (more bool, err error) {
		if i := len(got); i < len(stored) && r.Position != stored[i].Position {
			t.Errorf("stretch %d is at %d, want %d", i, r.Position, stored[i].Position)
		}
		got = append(got, r.Flaw)
		return true, nil
	}))
	// The second stretch of damage takes in the blank that ends the file.
	if want := []ondisk.Flaw{ondisk.Sound, ondisk.BadFrame, ondisk.Sound, ondisk.BadFrame, ondisk.Sound, ondisk.Sound, ondisk.Unwritten}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

package meta

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/disk"
)

func openFile(t *testing.T, path string) *File {
	d := disk.New(&iohook.Hooks{Perform: func(call iohook.Call, do func(iohook.Call) error) error {
		if call.Op == iohook.Sync {
			return nil
		}
		return do(call)
	}})
	file, err := d.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	f, err := New(d, file)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

func TestAReservationHoldsAnyRunOfTables(t *testing.T) {
	f := openFile(t, filepath.Join(t.TempDir(), "refstore.meta"))

	// These rows are as long as rows can be.
	var rows []Queue
	length := int64(MaxEmptyTableSize)
	for n := range 100 {
		topic := strings.Repeat("t", 200+n%2)
		extent := Extent{FirstSlot: MaxOffset, EndSlot: 2 * MaxOffset, Min: MaxOffset, Max: 2 * MaxOffset, Digest: math.MaxUint64}
		rows = append(rows, Queue{Topic: topic, ID: math.MaxInt32, Extent: extent})
		length += MaxRowSize(topic)
	}
	if got := int64(len(encodeTable(rows))); got > length {
		t.Fatalf("the table has %d bytes, and its bound is %d", got, length)
	}
	size := sizeFor(length)
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		if err := f.SaveTable(Marks{}, rows[:random.IntN(len(rows)+1)], false); err != nil {
			t.Fatal(err)
		}
		if f.size > size {
			t.Fatalf("the file grew to %d bytes, past the %d that are reserved", f.size, size)
		}
	}
}

func TestPaddingSparesATableThatEndsInAHole(t *testing.T) {
	// The table's last byte is the digest 0 of an expired queue, and is alone on its page.
	rows := []Queue{{Extent: Extent{FirstSlot: 1, EndSlot: 1, Min: 1, Max: 1}}}
	for len(encodeTable(rows)) <= disk.PageSize {
		rows[0].Topic += "t"
	}
	path := filepath.Join(t.TempDir(), "refstore.meta")
	marks := Marks{LogFileSize: 1, QueueFileSize: 1, BatchQueueFileSize: 1}
	if err := openFile(t, path).SaveTable(marks, rows, false); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(os.Truncate(path, tablesStart+disk.PageSize), os.Truncate(path, sizeFor(2*disk.PageSize))); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		f := openFile(t, path)
		if got, err := f.Load(); err != nil || !slices.Equal(got, rows) {
			t.Fatalf("loaded %d rows, %v", len(got), err)
		}
		if _, err := f.Reserve(2 * disk.PageSize); err != nil {
			t.Fatal(err)
		}
	}
}

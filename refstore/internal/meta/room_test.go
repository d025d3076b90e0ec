package meta

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/disk"
)

func TestAReservationHoldsAnyRunOfTables(t *testing.T) {
	d := disk.New(&iohook.Hooks{Perform: func(call iohook.Call, do func(iohook.Call) error) error {
		if call.Op == iohook.Sync {
			return nil
		}
		return do(call)
	}})
	file, err := d.Create(filepath.Join(t.TempDir(), "refstore.meta"))
	if err != nil {
		t.Fatal(err)
	}
	f, err := New(d, file)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()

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

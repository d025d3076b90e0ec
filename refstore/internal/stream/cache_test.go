package stream

import (
	"testing"

	"example.com/commitlab/refstore/internal/disk"
)

func TestAFullCacheMapsOnlyAFileThatIsUsedOften(t *testing.T) {
	cache := NewCache(new(disk.Disk), 1, disk.Pages)
	defer cache.Close()
	first, second := cache.Stream(t.TempDir(), disk.PageSize), cache.Stream(t.TempDir(), disk.PageSize)
	read := func(s *Stream, want byte) {
		t.Helper()
		var got [1]byte
		if err := s.ReadAt(got[:], 7); err != nil || got[0] != want {
			t.Fatalf("read %d, %v; want %d", got[0], err, want)
		}
	}
	for i, s := range []*Stream{first, second} {
		if err := s.Put([]byte{byte(i + 1)}, 7); err != nil {
			t.Fatal(err)
		}
		read(s, byte(i+1))
	}
	if len(first.mapped) != 1 || len(second.mapped) != 0 {
		t.Error("one read replaced a mapping")
	}
	for range missesPerMapping {
		read(second, 2)
	}
	if len(first.mapped) != 0 || len(second.mapped) != 1 {
		t.Error("a busy file stayed unmapped")
	}
}

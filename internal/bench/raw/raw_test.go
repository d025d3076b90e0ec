package raw

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"example.com/commitlab/store"
)

// A limit that skipped any of the work would make every ratio to it wrong.
func TestEveryAcknowledgedByteIsInTheFiles(t *testing.T) {
	const writers, appends, batch = 4, 20, 2
	for _, promise := range Driver().Promises {
		t.Run(string(promise), func(t *testing.T) {
			dir := t.TempDir()
			s, err := open(store.Config{Dir: dir, Promise: promise, Topics: []store.Topic{{Queues: writers}}})
			if err != nil {
				t.Fatal(err)
			}
			var all sync.WaitGroup
			for queue := range writers {
				m := store.Message{Body: bytes.Repeat([]byte{byte(queue)}, 120_001), Tag: []byte("tag"), Key: []byte("key")}
				all.Go(func() {
					for i := range int64(appends) {
						if first, err := s.Append(queue, []store.Message{m, m}); err != nil || first != i*batch {
							t.Errorf("append %d: offset %d, error %v", i, first, err)
						}
					}
				})
			}
			all.Wait()
			if got, want := countRecords(t, dir), [writers]int{40, 40, 40, 40}; got != want {
				t.Errorf("records for each writer: got %v, want %v", got, want)
			}
			if err := s.Close(); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func countRecords(t *testing.T, dir string) (counts [4]int) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	var log []byte
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		log = append(log, content...)
	}
	for len(log) > 0 && binary.LittleEndian.Uint32(log) > 0 {
		content := log[headerBytes:][:binary.LittleEndian.Uint32(log)]
		if crc32.ChecksumIEEE(content) != binary.LittleEndian.Uint32(log[4:]) || !bytes.HasSuffix(content, []byte("tagkey")) {
			t.Fatalf("a bad record after %v", counts)
		}
		counts[content[0]]++
		log = log[headerBytes+len(content):]
	}
	return counts
}

func TestAFailedFileFailsEveryLaterAppend(t *testing.T) {
	for _, promise := range Driver().Promises {
		s, err := open(store.Config{Dir: filepath.Join(t.TempDir(), "missing"), Promise: promise, Topics: []store.Topic{{Queues: 1}}})
		if err != nil {
			t.Fatal(err)
		}
		for range 2 {
			if _, err := s.Append(0, []store.Message{{Body: []byte("x")}}); err == nil {
				t.Errorf("%s: an append with no file was acknowledged", promise)
			}
		}
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestExpiryBoundsTheSpace(t *testing.T) {
	const rounds, keep = 200, 10
	m := store.Message{Body: make([]byte, 1<<20)}
	for _, promise := range Driver().Promises {
		dir := t.TempDir()
		s, err := open(store.Config{Dir: dir, Promise: promise, Topics: []store.Topic{{Queues: 1}}})
		if err != nil {
			t.Fatal(err)
		}
		for range rounds {
			_, appendErr := s.Append(0, []store.Message{m})
			_, end, _ := s.Bounds(0)
			if err := errors.Join(appendErr, s.(store.Expirer).Expire([]int64{max(end-keep, 0)})); err != nil {
				t.Fatal(err)
			}
		}
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
		files, _ := os.ReadDir(dir)
		fileMiB := map[store.Promise]int{store.Kill: mappedFileBytes >> 20, store.Power: syncedFileBytes >> 20}[promise]
		if written := (len(files) - filesAhead) * fileMiB; written < keep || written > keep+3*fileMiB {
			t.Errorf("%s: %d files are left, to keep %d MiB", promise, len(files), keep)
		}
	}
}

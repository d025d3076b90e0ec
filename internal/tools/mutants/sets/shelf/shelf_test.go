package main

import (
	"os"
	"path/filepath"
	"testing"

	"example.com/commitlab/store"
)

// reopen opens a store with one queue, whose segments hold three one-byte messages.
func reopen(t *testing.T, dir string) shelf {
	t.Helper()
	s, err := open(store.Config{Dir: dir, Promise: store.Kill, Topics: []store.Topic{{Name: "t", Queues: 1}}, LogFileBytes: 60})
	check(t, err)
	return s.(shelf)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// put appends one batch, with a message for each byte.
func put(t *testing.T, s shelf, bodies string) {
	t.Helper()
	var batch []store.Message
	for _, body := range []byte(bodies) {
		batch = append(batch, store.Message{Body: []byte{body}})
	}
	_, err := s.Append(0, batch)
	check(t, err)
}

func expect(t *testing.T, s shelf, wantLow int64, want string) {
	t.Helper()
	low, end, err := s.Bounds(0)
	check(t, err)
	var got []byte
	for offset := low; offset < end; offset++ {
		check(t, s.Read(0, offset, func(at int64, m store.Message) {
			if at == offset {
				got = append(got, m.Body...)
			}
		}))
	}
	if low != wantLow || string(got) != want {
		t.Fatalf("the queue holds %q from offset %d, want %q from %d", got, low, want, wantLow)
	}
}

func TestExpiryAndTruncationSurviveReopening(t *testing.T) {
	dir := t.TempDir()
	s := reopen(t, dir)
	put(t, s, "abcde")
	put(t, s, "fghij")
	check(t, s.Expire([]int64{4}))
	check(t, s.Truncate(0, 7))
	put(t, s, "XYZ")
	expect(t, s, 3, "defgXYZ")
	check(t, s.Close())

	s = reopen(t, dir)
	expect(t, s, 3, "defgXYZ")
	check(t, s.Expire([]int64{10}))
	check(t, s.Close())

	s = reopen(t, dir)
	expect(t, s, 10, "")
	check(t, s.Close())
}

func TestTornBatchIsDroppedWhole(t *testing.T) {
	dir := t.TempDir()
	s := reopen(t, dir)
	put(t, s, "a")
	put(t, s, "bc")
	check(t, s.Abandon())
	check(t, os.Truncate(segmentPath(filepath.Join(dir, "0"), 0, ".log"), 59))

	s = reopen(t, dir)
	put(t, s, "d")
	expect(t, s, 0, "ad")
	check(t, s.Close())
}

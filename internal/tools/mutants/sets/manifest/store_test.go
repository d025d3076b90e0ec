package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/commitlab/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t *testing.T, dir string, promise store.Promise) *logStore {
	t.Helper()
	s, err := open(store.Config{Dir: dir, Promise: promise, LogFileBytes: 256, Topics: []store.Topic{{Name: "t", Queues: 2}}})
	must(t, err)
	return s
}

func batch(bodies ...string) (messages []store.Message) {
	for _, body := range bodies {
		messages = append(messages, store.Message{Body: []byte(body)})
	}
	return messages
}

// expect checks a queue against all the bodies it was given, and returns its low.
func expect(t *testing.T, s *logStore, queue int, want []string) int64 {
	t.Helper()
	low, end, err := s.Bounds(queue)
	must(t, err)
	var got []string
	for from := low; from < end; from = low + int64(len(got)) {
		must(t, s.Read(queue, from, func(_ int64, m store.Message) { got = append(got, string(m.Body)) }))
	}
	if end != int64(len(want)) || !slices.Equal(got, want[low:]) {
		t.Fatalf("queue %d holds %q from %d to %d, want the end of %q", queue, got, low, end, want)
	}
	return low
}

func TestRandomOperationsMatchAModel(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	s := mustOpen(t, dir, store.Kill)
	var model [2][]string
	lows := make([]int64, 2)
	for step := range 400 {
		queue := random.IntN(2)
		point := lows[queue] + random.Int64N(int64(len(model[queue]))-lows[queue]+1)
		allowed := slices.Clone(lows)
		switch random.IntN(8) {
		case 0:
			must(t, s.Truncate(queue, point))
			model[queue] = model[queue][:point]
		case 1:
			allowed[queue] = point
			allowed[1-queue] = int64(len(model[1-queue]))
			must(t, s.Expire(allowed))
		case 2:
			must(t, os.RemoveAll(hintPath(dir, s.active().id-1)))
			must(t, s.Close())
			s = mustOpen(t, dir, store.Kill)
		default:
			bodies := []string{fmt.Sprint(step), "", strings.Repeat("x", random.IntN(300))}[:1+random.IntN(3)]
			_, err := s.Append(queue, batch(bodies...))
			must(t, err)
			model[queue] = append(model[queue], bodies...)
		}
		for i := range model {
			low := expect(t, s, i, model[i])
			if low < lows[i] || low > allowed[i] {
				t.Fatalf("step %d: queue %d starts at %d, want %d to %d", step, i, low, lows[i], allowed[i])
			}
			lows[i] = low
		}
	}
	if slices.Contains(lows, 0) {
		t.Errorf("a queue never expired: the lows are %v", lows)
	}
	must(t, s.Close())
}

func TestRecordsAfterAHoleStayDropped(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir, store.Kill)
	for _, body := range []string{"a", "b", "c"} {
		_, err := s.Append(0, batch(body))
		must(t, err)
	}
	_, err := s.active().file.WriteAt(make([]byte, headerBytes), s.unsealed[1].position)
	must(t, err)
	must(t, s.Close())

	s = mustOpen(t, dir, store.Kill)
	_, err = s.Append(0, batch("d"))
	must(t, err)
	must(t, s.Close())

	s = mustOpen(t, dir, store.Kill)
	expect(t, s, 0, []string{"a", "d"})
	must(t, s.Close())
}

func TestAppendsOverlapWithSyncAndExpire(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir, store.Power)
	want := make([]string, 80)
	var group sync.WaitGroup
	for producer := range 4 {
		group.Go(func() {
			for i := range 20 {
				body := fmt.Sprint(producer, i)
				offset, err := s.Append(0, batch(body))
				if err == nil {
					want[offset] = body
					err = s.Expire([]int64{offset / 2, 0})
				}
				if err == nil {
					err = s.Sync()
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	must(t, s.Close())
	s = mustOpen(t, dir, store.Power)
	if low := expect(t, s, 0, want); low == 0 || low > 39 {
		t.Errorf("the queue starts at %d, want 1 to 39", low)
	}
	must(t, s.Close())
}

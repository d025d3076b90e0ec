package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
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

// openIn opens dir without closing an earlier store in it, as after a kill.
func openIn(t *testing.T, dir string) *ledger {
	t.Helper()
	l, err := open(store.Config{Dir: dir, Promise: store.Kill, Topics: []store.Topic{{Queues: 2}}, LogFileBytes: 300})
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func send(l *ledger, queue int, bodies ...string) (int64, error) {
	var messages []store.Message
	for _, body := range bodies {
		messages = append(messages, store.Message{Body: []byte(body)})
	}
	return l.Append(queue, messages)
}

// expect checks that the queue ends as want does, which starts at offset 0.
func expect(t *testing.T, l *ledger, queue int, want []string) {
	t.Helper()
	low, end, err := l.Bounds(queue)
	must(t, err)
	var got []string
	for next := low; next < end; next = low + int64(len(got)) {
		must(t, l.Read(queue, next, func(_ int64, m store.Message) { got = append(got, string(m.Body)) }))
	}
	if end != int64(len(want)) || !slices.Equal(got, want[low:]) {
		t.Fatalf("queue %d holds %q from %d, want the end of %q", queue, got, low, want)
	}
}

func TestRandomOperationsMatchAModel(t *testing.T) {
	dir := t.TempDir()
	l := openIn(t, dir)
	random := rand.New(rand.NewPCG(1, 2))
	var model [2][]string
	for step := range 300 {
		q := random.IntN(2)
		low, end, err := l.Bounds(q)
		must(t, err)
		within := low + random.Int64N(end-low+1)
		switch random.IntN(12) {
		case 0:
			l = openIn(t, dir)
		case 1:
			must(t, l.Truncate(q, within))
			model[q] = model[q][:within]
		case 2:
			before := make([]int64, 2)
			before[q] = within
			must(t, l.Expire(before))
			low = within
		default:
			bodies := []string{fmt.Sprint(step), "", fmt.Sprint(-step)}[:1+random.IntN(3)]
			_, err := send(l, q, bodies...)
			must(t, err)
			model[q] = append(model[q], bodies...)
		}
		if got, _, _ := l.Bounds(q); got > low {
			t.Fatalf("step %d: queue %d starts at %d, above %d", step, q, got, low)
		}
		expect(t, l, q, model[q])
	}
}

func TestTornBatchIsDroppedWhole(t *testing.T) {
	dir := t.TempDir()
	l := openIn(t, dir)
	_, err := send(l, 0, "kept")
	must(t, err)
	_, err = send(l, 0, "torn", "apart")
	must(t, err)
	must(t, l.journal.file.Truncate(l.journal.size-1))
	expect(t, openIn(t, dir), 0, []string{"kept"})
}

func TestFailedFlushLosesNothing(t *testing.T) {
	dir := t.TempDir()
	l := openIn(t, dir)
	_, err := send(l, 0, "before")
	must(t, err)
	// A file in the way makes the flush fail after it has started a journal.
	must(t, os.WriteFile(l.dir.path(l.nextFile+1, tableSuffix), nil, 0o644))
	if l.flush() == nil {
		t.Fatal("the flush succeeded")
	}
	_, err = send(l, 0, "after")
	must(t, err)
	expect(t, openIn(t, dir), 0, []string{"before", "after"})
}

func TestOverlappingCalls(t *testing.T) {
	dir := t.TempDir()
	l := openIn(t, dir)
	want := make([]string, 4*30)
	var producers sync.WaitGroup
	for p := range 4 {
		producers.Go(func() {
			for i := range 30 {
				body := fmt.Sprint(p, i)
				offset, err := send(l, 0, body)
				if err != nil {
					t.Error(err)
					return
				}
				want[offset] = body
			}
		})
	}
	for i := range int64(10) {
		must(t, l.Sync())
		must(t, l.Expire([]int64{i, 0}))
	}
	producers.Wait()
	expect(t, openIn(t, dir), 0, want)
}

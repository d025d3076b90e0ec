package refstore_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore"
)

// follow reads a queue as it grows and expires, up to an offset.
func follow(t *testing.T, s *refstore.Store, id int32, end int64) error {
	var page refstore.Page
	for offset := int64(0); offset < end; offset = max(page.Next, page.Min) {
		if err := s.Wait(t.Context(), "orders", id, offset); err != nil {
			return err
		}
		err := s.Read(refstore.Query{Topic: "orders", QueueID: id, Offset: offset, Tags: []string{"t0", "t1"}}, &page)
		if err != nil && !errors.Is(err, refstore.ErrOutOfRange) {
			return err
		}
		for _, r := range page.Records {
			if string(r.Body) != string(message("orders", id, r.Offset).Body) {
				return fmt.Errorf("offset %d of queue %d holds %q", r.Offset, id, r.Body)
			}
		}
	}
	return nil
}

func TestEverythingAtOnce(t *testing.T) {
	const queues, each = 4, 150
	for _, mode := range []refstore.FlushMode{refstore.AsyncFlush, refstore.SyncFlush} {
		dir, options := t.TempDir(), tiny()
		options.Flush, options.FlushInterval, options.CheckpointInterval = mode, time.Millisecond, time.Millisecond
		s := open(t, dir, options)
		var all sync.WaitGroup
		run := func(work func() error) {
			all.Go(func() {
				if err := work(); err != nil {
					t.Error(err)
					s.Abandon()
				}
			})
		}
		for id := range int32(queues) {
			run(func() error { return follow(t, s, id, each) })
			run(func() (err error) {
				for offset := int64(0); offset < each && err == nil; offset++ {
					_, err = s.Append("orders", id, message("orders", id, offset))
					if offset%50 == 10*int64(id) {
						_, timeErr := s.OffsetAt("orders", (id+1)%queues, time.Now())
						err = errors.Join(err, timeErr, s.Sync(), s.Expire(math.MaxInt64))
					}
				}
				return err
			})
		}
		all.Wait()
		s.Abandon()
		s = open(t, dir, options)
		for id := range int32(queues) {
			if _, end, err := readAll(t, s, "orders", id); err != nil || end != each {
				t.Errorf("queue %d ends at %d, %v", id, end, err)
			}
		}
	}
}

func TestCloseAmidAppendsKeepsExactlyWhatWasAcknowledged(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, tiny())
	var writers sync.WaitGroup
	var acknowledged [4]int64
	for id := range int32(len(acknowledged)) {
		writers.Go(func() {
			for ; ; acknowledged[id]++ {
				if _, err := s.Append("orders", id, message("orders", id, acknowledged[id])); err != nil {
					return
				}
			}
		})
	}
	must(t, s.Wait(t.Context(), "orders", 0, 20))
	must(t, s.Close())
	writers.Wait()
	s = open(t, dir, tiny())
	for id, count := range acknowledged {
		wantQueue(t, s, "orders", int32(id), 0, count)
	}
}

func TestCheckpointSyncsEachOfManyQueues(t *testing.T) {
	const queues = 100
	dir := t.TempDir()
	var synced sync.Map
	t.Cleanup(iohook.Install(dir, &iohook.Hooks{Perform: func(call iohook.Call, do func(iohook.Call) error) error {
		if call.Op == iohook.Sync {
			synced.Store(call.Path, true)
		}
		return do(call)
	}}))
	s := open(t, dir, tiny())
	for id := range int32(queues) {
		fill(t, s, "orders", id, 0, 1)
	}
	must(t, s.Close())
	files := hashFiles(t, dir, "consumequeue/*/*/*")
	if len(files) != queues {
		t.Fatalf("there are %d queue files", len(files))
	}
	for path := range files {
		for ; path != dir; path = filepath.Dir(path) {
			if _, ok := synced.Load(path); !ok {
				t.Errorf("%s was not synced", path)
			}
		}
	}
}

func TestAReadThatOverlapsAbandonIsNotEmpty(t *testing.T) {
	dir := t.TempDir()
	var s *refstore.Store
	var abandoning sync.WaitGroup
	stepped(t, dir, iohook.Hooks{Reach: func(point iohook.Point) {
		if point == iohook.DispatchFileCreated {
			abandoning.Go(s.Abandon)
			// This ends once Abandon has stopped the disk.
			for s.Sync() == nil {
				runtime.Gosched()
			}
		}
	}})
	s = open(t, dir, tiny())
	fill(t, s, "orders", 0, 0, 1)
	var page refstore.Page
	err := s.Read(refstore.Query{Topic: "orders"}, &page)
	abandoning.Wait()
	wantError(t, err, refstore.ErrClosed)
}

func TestWaitSeesAQueueBeingMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		stepped(t, dir, iohook.Hooks{})
		s := open(t, dir, tiny())
		impatient, giveUp := context.WithCancel(t.Context())
		ended := make(chan error)
		for _, ctx := range []context.Context{impatient, t.Context()} {
			go func() { ended <- s.Wait(ctx, "orders", 0, 0) }()
		}
		synctest.Wait()
		giveUp()
		wantError(t, <-ended, context.Canceled)
		fill(t, s, "orders", 0, 0, 1)
		must(t, <-ended)
	})
}

func TestCallsThatStoreNothingKeepNoMemory(t *testing.T) {
	s := open(t, t.TempDir(), tiny())
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	tooLarge := refstore.Message{Body: make([]byte, logFileSize)}
	const calls = 20_000
	for name, call := range map[string]func(id int32) error{
		"a cancelled wait": func(id int32) error { return s.Wait(cancelled, "waited", id, 0) },
		"a refused append": func(id int32) error {
			_, err := s.Append("refused", id, tooLarge)
			return err
		},
		"a refused inner batch": func(id int32) error {
			_, err := s.AppendInnerBatch("simple", id, []refstore.Message{{}})
			return err
		},
	} {
		before := liveHeap()
		for id := range int32(calls) {
			if call(id) == nil {
				t.Fatalf("%s succeeded", name)
			}
		}
		if kept := (liveHeap() - before) / calls; kept > 100 {
			t.Errorf("%s on a new queue keeps %d bytes", name, kept)
		}
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

package refstore_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore"
)

func TestSteadyStateAllocatesNothing(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector empties pools at random")
	}
	for _, mode := range []refstore.FlushMode{refstore.AsyncFlush, refstore.SyncFlush} {
		dir := t.TempDir()
		stepped(t, dir, iohook.Hooks{})
		s := open(t, dir, refstore.Options{Flush: mode, Topics: tiny().Topics})
		batch := messages("orders", 0, 2)
		var page refstore.Page
		simple, bundled := refstore.Query{Topic: "orders", Tags: []string{"t0"}}, refstore.Query{Topic: "bundle"}
		allocations := testing.AllocsPerRun(50, func() {
			_, err := s.Append("orders", 0, batch[0])
			must(t, err)
			_, err = s.AppendInnerBatch("bundle", 0, batch)
			must(t, err)
			for _, query := range []*refstore.Query{&simple, &bundled} {
				must(t, s.Wait(t.Context(), query.Topic, 0, query.Offset))
				must(t, s.Read(*query, &page))
				query.Offset = page.Next
			}
		})
		if allocations != 0 || simple.Offset == 0 {
			t.Errorf("flush mode %d: %v allocations for each round of %d", mode, allocations, simple.Offset)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, c := range []struct {
		mode          refstore.FlushMode
		size, writers int
	}{
		{refstore.AsyncFlush, 100, 1}, {refstore.AsyncFlush, 1024, 1},
		{refstore.SyncFlush, 1024, 1}, {refstore.SyncFlush, 1024, 64},
	} {
		b.Run(fmt.Sprintf("sync=%v/size=%d/writers=%d", c.mode == refstore.SyncFlush, c.size, c.writers), func(b *testing.B) {
			s := open(b, b.TempDir(), refstore.Options{Flush: c.mode, LogFileSize: 128 << 20})
			m := refstore.Message{Body: make([]byte, c.size), Tag: "tag"}
			var sent atomic.Int64
			var writers sync.WaitGroup
			b.SetBytes(int64(c.size))
			b.ReportAllocs()
			b.ResetTimer()
			for range c.writers {
				writers.Go(func() {
					for n := sent.Add(1); n <= int64(b.N); n = sent.Add(1) {
						if _, err := s.Append("orders", int32(n%16), m); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			writers.Wait()
			must(b, s.CatchUp())
		})
	}
}

func BenchmarkRead(b *testing.B) {
	const stored = 32 << 10
	s := open(b, b.TempDir(), refstore.Options{})
	fill(b, s, "orders", 0, 0, stored)
	var page refstore.Page
	b.SetBytes(32 * 100)
	b.ReportAllocs()
	for b.Loop() {
		must(b, s.Read(refstore.Query{Topic: "orders", Offset: page.Next % stored}, &page))
	}
}

func BenchmarkOpenAfterKill(b *testing.B) {
	for _, queues := range []int32{4, 10_000} {
		b.Run(fmt.Sprint("queues=", queues), func(b *testing.B) {
			dir := b.TempDir()
			unhook := iohook.Install(dir, &iohook.Hooks{Step: func(iohook.Steps) {}})
			s := open(b, dir, refstore.Options{LogFileSize: 16 << 10 * int64(queues)})
			for id := range queues {
				fill(b, s, "orders", id, 0, 5)
			}
			must(b, s.CatchUp())
			unhook() // a stepped store recovers on one core
			for b.Loop() {
				b.StopTimer()
				s.Abandon()
				b.StartTimer()
				s = open(b, dir, refstore.Options{})
			}
		})
	}
}

// BenchmarkIdle reports the process's CPU time once the background work that an append causes is over.
func BenchmarkIdle(b *testing.B) {
	const interval = 10 * time.Millisecond
	s := open(b, b.TempDir(), refstore.Options{FlushInterval: interval, CheckpointInterval: interval})
	fill(b, s, "orders", 0, 0, 1000)
	time.Sleep(time.Second)
	used := func() time.Duration {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric(float64((used()-before).Microseconds())/float64(b.N), "cpu-µs/s")
	b.ReportMetric(0, "ns/op")
}

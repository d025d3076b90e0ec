package bench

import (
	"encoding/binary"
	"math"
	"os"
	"testing"
	"time"

	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/workloads"
)

// simulate writes the timings of a driver that offers 1,000 messages a second for
// five seconds to a store whose i-th append takes service(i), and reads them.
func simulate(t *testing.T, service func(i int) time.Duration) *recording {
	t.Helper()
	w, err := workloads.Load("max-100b")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	s, err := newScript(&load{Workload: w}, 1, dir)
	if err != nil {
		t.Fatal(err)
	}
	const startNS, pacerLateNS = 7e9, 500
	run := executed{Run: s.request(phase{rate: 1000, duration: 5 * time.Second, messages: 1e9}, dir), startNS: startNS, endNS: startNS}
	var file []byte
	for i := 0; i < 5000 && run.endNS < startNS+run.DurationNS; i++ {
		started := max(run.endNS, startNS+int64(i)*1e6+pacerLateNS)
		run.endNS = started + int64(service(i))
		file, _ = binary.Append(file, binary.LittleEndian, [2]int64{started, run.endNS})
	}
	r := newRecording()
	err = os.WriteFile(run.Producers[0].Timings, file, 0o644)
	if err == nil {
		err = r.readProducers(s, run, make(ledger, w.Queues()))
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func stallAt(at int, length time.Duration) func(int) time.Duration {
	return func(i int) time.Duration {
		if i == at {
			return length
		}
		return 10 * time.Microsecond
	}
}

func near(t *testing.T, what string, got int64, want time.Duration) {
	t.Helper()
	if math.Abs(float64(got)/float64(want)-1) > 0.01 {
		t.Errorf("%s is %v, want %v", what, time.Duration(got), want)
	}
}

func TestAStallShowsInAppendLatencyAndNotInServiceTime(t *testing.T) {
	r := simulate(t, stallAt(2000, time.Second))
	near(t, "append p99", r.append.Summary().P99, 950*time.Millisecond)
	near(t, "service p99", r.service.Summary().P99, 10*time.Microsecond)
	near(t, "the pacer's greatest lateness", r.pacerLate.Summary().Max, 500)
	for i, want := range []float64{1000, 1000, 0, 2000, 1000} {
		if len(r.timeline) != 5 || r.timeline[i].MessagesPerSecond != want {
			t.Fatalf("second %d of %+v", i, r.timeline)
		}
	}
	if r.messagesPerSecond() != 1000 || r.unsent != 0 || r.payloadBytes != 5000*100 {
		t.Errorf("%v messages/s, %d unsent, %d bytes", r.messagesPerSecond(), r.unsent, r.payloadBytes)
	}
}

func TestAStallThatOutlastsTheRunShowsToo(t *testing.T) {
	r := simulate(t, stallAt(4000, 2*time.Second))
	near(t, "append p99", r.append.Summary().P99, 1950*time.Millisecond)
	if r.unsent != 999 || r.append.Count() != 5000 || math.Round(r.messagesPerSecond()) != 667 {
		t.Errorf("%d unsent, %d latencies, %v messages/s", r.unsent, r.append.Count(), r.messagesPerSecond())
	}
}

func TestDrainFindsWhenTheBacklogCleared(t *testing.T) {
	follow := func(readsPerMS int64, share float64) *benchresult.Backlog {
		d := newDrain(50_000, 2, time.Second) // 100,000 unread, growing by 20 a millisecond
		for ms := range int64(1000) {
			d.wrote(ms*1e6, 10)
		}
		for read := range int64(120_000) {
			d.read(read * 1e6 / readsPerMS)
		}
		return d.outcome(share)
	}
	for _, c := range []struct {
		got          *benchresult.Backlog
		want         time.Duration
		whileWriting bool
	}{
		{follow(220, 1), 495 * time.Millisecond, true},
		{follow(220, 0.5), 250 * time.Millisecond, true},
		{follow(40, 1), 3 * time.Second, false},
	} {
		near(t, "the time to clear", int64(c.got.Seconds*1e9), c.want)
		if c.got.WhileWriting != c.whileWriting || c.got.Messages != 100_000 {
			t.Errorf("%+v", c.got)
		}
	}
}

func TestSearchFindsTheHighestSustainedRate(t *testing.T) {
	for _, limit := range []float64{990, 600, 50, 0} {
		rate, err := highestRate(func(rate float64) (benchresult.RateTrial, error) {
			return benchresult.RateTrial{MessagesPerSecond: 1000, Sustained: rate <= limit}, nil
		})
		if (err != nil) != (limit == 0) || rate > limit || rate < limit*(1-searchPrecision) {
			t.Errorf("with a limit of %v: %v, %v", limit, rate, err)
		}
	}
}

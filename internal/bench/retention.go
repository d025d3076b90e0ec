package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"example.com/commitlab/internal/bench/machine"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/text/units"
	"example.com/commitlab/store/protocol"
	"example.com/commitlab/workloads"
)

// This file is about loads with retention, in which old messages expire while new ones
// are written. A store is at its fastest while its data fits in memory and nothing has
// to be deleted, so such a run is judged by its second half.

const (
	// A run has settled if its last two quarters differ by no more than this share of the faster.
	settledWithin = 0.2

	roomCheckInterval = 200 * time.Millisecond
)

// Why a run's second half may not show a rate that lasts.
const (
	cannotExpire   = "it cannot expire while it runs (the claim overlap), so it kept everything"
	tooLittle      = "it had not written the retention size by halfway, so expiry was not yet under way"
	expiredNothing = "it expired nothing"
	stillChanging  = "its rate was still changing by more than 20% from one quarter to the last"
)

// expiryPause is a second, or less if a short run would then see too few expiries.
func expiryPause(duration time.Duration) time.Duration { return min(duration/30, time.Second) }

// retainedMessages divides the load's retention among the queues by their shares of the
// traffic, so that all reach back equally far.
func retainedMessages(l *load, traffic workloads.Traffic) []int64 {
	shares := make([]float64, l.Queues())
	for _, p := range traffic.Producers {
		for _, record := range traffic.Records[p.First:][:p.Records] {
			shares[record.Queue] += p.Share / float64(p.Records)
		}
	}
	keep := make([]int64, len(shares))
	for queue, share := range shares {
		keep[queue] = int64(math.Round(share * float64(l.retainedMessages())))
	}
	return keep
}

// runWithinRoom makes a run that only the store's own expiry keeps from filling the disk.
// It stops the run once three quarters of the free space are gone.
func (f *folder) runWithinRoom(ctx context.Context, run protocol.Run) (startNS, endNS int64, err error) {
	atStart, err := machine.FreeBytes(f.root)
	if err != nil {
		return 0, 0, err
	}
	tooBig := fmt.Errorf("stopped with three quarters of the %s that were free used up: the store does not free space as fast as it writes",
		units.Bytes(float64(atStart)))
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		for tick := time.Tick(roomCheckInterval); ctx.Err() == nil; <-tick {
			if free, err := machine.FreeBytes(f.root); err == nil && free < atStart/4 {
				stop(tooBig)
			}
		}
	}()
	startNS, endNS, err = f.driver().Run(ctx, run, nil)
	if err != nil && errors.Is(context.Cause(ctx), tooBig) {
		err = tooBig
	}
	return startNS, endNS, err
}

// sustained describes a finished run with retention.
func (r *repetition) sustained() *benchresult.Sustained {
	m, f := r.measured, r.folder
	groups := 0
	if f.readable {
		groups = r.load.ConsumerGroups
	}
	s := m.settle(groups, r.load.retainedMessages())
	s.Expired, s.Missed = f.expired, m.missed
	switch {
	case !f.expires():
		s.Unsettled = cannotExpire
	case f.readable && f.expired == 0 && s.Unsettled != tooLittle:
		s.Unsettled = expiredNothing
	}
	return s
}

// settle works out the rates of a run, and whether it had settled.
func (r *recording) settle(groups int, retained int64) *benchresult.Sustained {
	length := r.elapsed.Seconds()
	s := &benchresult.Sustained{
		BurstMessagesPerSecond: r.rateBetween(0, min(1, length/2)),
		MessagesPerSecond:      r.rateBetween(length/2, length),
	}
	if groups > 0 { // A rate that the consumers cannot follow does not last.
		s.MessagesPerSecond = min(s.MessagesPerSecond, float64(r.lateReads)/float64(groups)/(length/2))
	}
	third, fourth := r.rateBetween(length/2, length*3/4), r.rateBetween(length*3/4, length)
	switch {
	case r.rateBetween(0, length/2)*length/2 < float64(retained):
		s.Unsettled = tooLittle
	case math.Abs(third-fourth) > settledWithin*max(third, fourth):
		s.Unsettled = stillChanging
	}
	return s
}

// rateBetween averages the timeline between two times, which are in seconds.
func (r *recording) rateBetween(from, to float64) float64 {
	var messages float64
	for _, step := range r.timeline {
		overlap := min(to, step.StartSeconds+step.Seconds) - max(from, step.StartSeconds)
		messages += max(overlap, 0) * step.MessagesPerSecond
	}
	return messages / (to - from)
}

// retentionNotes warns of the runs that never settled, and of consumers that were overtaken.
func retentionNotes(runs []benchresult.BenchRun) (notes []string) {
	var reasons []string
	unsettled := map[string]int{}
	var missed int64
	for _, run := range runs {
		if run.Sustained == nil {
			continue
		}
		missed += run.Sustained.Missed
		if why := run.Sustained.Unsettled; why != "" {
			unsettled[why]++
			if !slices.Contains(reasons, why) {
				reasons = append(reasons, why)
			}
		}
	}
	for _, why := range reasons {
		notes = append(notes, fmt.Sprintf("%d of %d runs never settled: %s", unsettled[why], len(runs), why))
	}
	if missed > 0 {
		notes = append(notes, fmt.Sprintf("its consumers fell so far behind that %s messages expired unread", units.Count(float64(missed))))
	}
	return notes
}

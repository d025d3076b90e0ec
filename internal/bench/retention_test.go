package bench

import (
	"testing"
	"time"

	benchresult "example.com/commitlab/internal/bench/result"
)

func TestARunIsJudgedByItsSecondHalf(t *testing.T) {
	for name, test := range map[string]struct {
		rates               []float64 // of each second
		groups              int
		lateReads, retained int64
		want                benchresult.Sustained
	}{
		"a burst, and then level": {rates: []float64{900, 300, 110, 90}, retained: 1200,
			want: benchresult.Sustained{BurstMessagesPerSecond: 900, MessagesPerSecond: 100}},
		"still falling": {rates: []float64{900, 300, 200, 100},
			want: benchresult.Sustained{BurstMessagesPerSecond: 900, MessagesPerSecond: 150, Unsettled: stillChanging}},
		"too short for expiry": {rates: []float64{100, 100, 100, 100}, retained: 201,
			want: benchresult.Sustained{BurstMessagesPerSecond: 100, MessagesPerSecond: 100, Unsettled: tooLittle}},
		"slow consumers": {rates: []float64{100, 100, 100, 100}, groups: 2, lateReads: 120,
			want: benchresult.Sustained{BurstMessagesPerSecond: 100, MessagesPerSecond: 30}},
		"consumers that catch up": {rates: []float64{100, 100, 100, 100}, groups: 1, lateReads: 300,
			want: benchresult.Sustained{BurstMessagesPerSecond: 100, MessagesPerSecond: 100}},
	} {
		r := &recording{elapsed: time.Duration(len(test.rates)) * time.Second, lateReads: test.lateReads}
		for second, rate := range test.rates {
			r.timeline = append(r.timeline, benchresult.Interval{StartSeconds: float64(second), Seconds: 1, MessagesPerSecond: rate})
		}
		if got := *r.settle(test.groups, test.retained); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

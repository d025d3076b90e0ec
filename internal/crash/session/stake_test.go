package session

import (
	"testing"
	"time"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/property"
)

func TestAStakeCountsOnlyWhatTheLastCrashTook(t *testing.T) {
	type events = []property.Event
	var written events
	var served []property.Served
	start := time.Now()
	var times []time.Time
	for i := range 3 {
		m := property.Message{Hash: uint64(i), Size: 10 << i}
		written = append(written,
			property.Event{Kind: property.Sent, Append: i, Messages: []property.Message{m}},
			property.Event{Kind: property.Acknowledged, Append: i, Offset: int64(i)})
		served, times = append(served, property.Served{Offset: int64(i), Message: m}), append(times, start.Add(time.Duration(i)*time.Second))
	}
	cut := property.Event{Kind: property.PowerCut}
	keeps := func(count int) property.Event {
		return property.Event{Kind: property.Recovered, Queues: []property.Queue{{Served: served[:count]}}}
	}
	for name, c := range map[string]struct {
		then events
		want crashresult.Stake
	}{
		"all kept":       {events{cut, keeps(3)}, crashresult.Stake{}},
		"a tail lost":    {events{cut, keeps(1)}, crashresult.Stake{Messages: 2, Bytes: 60, Seconds: 4}},
		"no open":        {events{cut, {Kind: property.OpenFailed}}, crashresult.Stake{Messages: 3, Bytes: 70, Seconds: 5}},
		"two cuts":       {events{cut, keeps(2), cut, keeps(1)}, crashresult.Stake{Messages: 1, Bytes: 20, Seconds: 4}},
		"after expiry":   {events{{Kind: property.Expiring, Before: []int64{2}}, cut, keeps(0)}, crashresult.Stake{Messages: 1, Bytes: 40, Seconds: 3}},
		"after its cut":  {events{{Kind: property.Truncating, Offset: 1}, cut, keeps(1)}, crashresult.Stake{}},
		"nothing served": {nil, crashresult.Stake{}},
	} {
		history := History{Events: append(written[:len(written):len(written)], c.then...), acknowledgedAt: times, cutAt: start.Add(5 * time.Second)}
		if got := history.Stake(); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

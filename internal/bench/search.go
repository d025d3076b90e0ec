package bench

import (
	"context"
	"errors"
	"time"

	benchresult "example.com/commitlab/internal/bench/result"
)

const (
	// A store keeps up with a rate if it reaches this share of it.
	keepingUp = 0.97

	searchPrecision = 0.05
	maxTrials       = 10
)

// highestRate bisects below the flat-out throughput, which try returns for rate 0.
func highestRate(try func(rate float64) (benchresult.RateTrial, error)) (float64, error) {
	flatOut, err := try(0)
	if err != nil {
		return 0, err
	}
	low, high := 0.0, flatOut.MessagesPerSecond
	rate := 0.9 * high // usually near, so that two or three trials do
	for trials := 0; trials < maxTrials && high-low > searchPrecision*high; trials++ {
		trial, err := try(rate)
		if err != nil {
			return 0, err
		}
		if trial.Sustained {
			low = rate
		} else {
			high = rate
		}
		rate = (low + high) / 2
	}
	if low == 0 {
		return 0, errors.New("no rate was sustained: at each, appends or consumers fell behind")
	}
	return low, nil
}

// try offers a rate for a short while. It is sustained if the store keeps up,
// and neither appends nor consumers fall a tenth of the trial behind at p99.
func (c *contender) try(ctx context.Context, rate float64) (benchresult.RateTrial, error) {
	l, r := c.script.load, newRecording()
	length := min(l.Duration, max(time.Second, min(l.Duration/10, 10*time.Second)))
	err := c.inTouchedFolder(ctx, func(f *folder) error { return f.write(ctx, f.traffic(rate, length, l.maxBytes), r) })
	if err != nil {
		return benchresult.RateTrial{}, err
	}
	trial := benchresult.RateTrial{Rate: rate, MessagesPerSecond: r.messagesPerSecond(), AppendP99NS: r.append.Summary().P99}
	lag := time.Duration(max(trial.AppendP99NS, r.endToEnd.Summary().P99))
	trial.Sustained = rate > 0 && trial.MessagesPerSecond >= keepingUp*rate && lag <= length/10
	c.search = append(c.search, trial)
	return trial, nil
}

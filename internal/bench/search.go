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
	// Most stores sustain nearly their flat-out rate, so starting near it saves trials.
	rate := 0.9 * high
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

// searchRate finds the highest rate that a store sustains. It returns the trials that
// it made after an error too, since they show what went wrong.
func searchRate(ctx context.Context, s *storeUnderTest) (float64, []benchresult.RateTrial, error) {
	var trials []benchresult.RateTrial
	rate, err := highestRate(func(rate float64) (benchresult.RateTrial, error) {
		trial, err := tryRate(ctx, s, rate)
		if err == nil {
			trials = append(trials, trial)
		}
		return trial, err
	})
	return rate, trials, err
}

// tryRate offers a rate for a short while. Throughput alone could miss a store that is
// slowly falling behind, or whose consumers are. So the rate is sustained only if
// neither appends nor consumers lag by a tenth of the trial at p99.
func tryRate(ctx context.Context, s *storeUnderTest, rate float64) (benchresult.RateTrial, error) {
	l := s.script.load
	length := min(l.Duration, max(time.Second, min(l.Duration/10, 10*time.Second)))
	r := newRecording()
	err := s.inTimedFolder(ctx, func(f *folder) error { return f.write(ctx, f.traffic(rate, length, l.maxBytes), r) })
	if err != nil {
		return benchresult.RateTrial{}, err
	}
	trial := benchresult.RateTrial{Rate: rate, MessagesPerSecond: r.messagesPerSecond(), AppendP99NS: r.append.Summary().P99}
	lag := time.Duration(max(trial.AppendP99NS, r.endToEnd.Summary().P99))
	trial.Sustained = rate > 0 && trial.MessagesPerSecond >= keepingUp*rate && lag <= length/10
	return trial, nil
}

package crash

import (
	"sync"
	"time"
)

// reportProgress calls the configuration's Progress until stop is called, and once more then.
func (s *search) reportProgress(share time.Duration) (stop func()) {
	if s.config.Progress == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		ticks := time.Tick(250 * time.Millisecond)
		for {
			select {
			case <-ticks:
				s.config.Progress(s.progress(share))
			case <-stopped:
				s.config.Progress(s.progress(share))
				return
			}
		}
	})
	return func() {
		close(stopped)
		reporter.Wait()
	}
}

func (s *search) progress(share time.Duration) Progress {
	states := s.tally.stateCount()
	// The search ends at whichever limit it reaches first.
	var done float64
	if share > 0 {
		done = float64(time.Since(s.began)) / float64(share)
	}
	if s.config.States > 0 {
		done = max(done, float64(states)/float64(s.config.States))
	}
	return Progress{
		Store: s.target.Spec.Name, Promise: string(s.target.Promise),
		States: states, Violations: int64(len(s.findings.confirmed())),
		Done: (float64(s.index) + min(1, done)) / float64(s.of),
	}
}

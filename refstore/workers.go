package refstore

import (
	"sync"
	"time"
)

const (
	// dispatchPause can be long, since nobody who reads or waits is left to it.
	dispatchPause = 10 * time.Millisecond
	retryPause    = 100 * time.Millisecond
	// checkpointRest is how many times its own duration a checkpoint waits before the next.
	checkpointRest = 9
)

// workers are the store's background goroutines. Each sleeps until it is asked
// for, so an idle store has no timer running. Before they are started, and when
// a test steps the work itself, asking does nothing.
type workers struct {
	prepare, dispatch, flush, checkpoint worker

	stopping chan struct{}
	running  sync.WaitGroup
}

type worker struct {
	kicked, hurried chan struct{}
}

// kick asks for a round after the worker's pause.
func (w *worker) kick() { signal(w.kicked) }

// hurry asks for a round now.
func (w *worker) hurry() { signal(w.hurried) }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *Store) startWorkers() {
	all := &s.workers
	all.stopping = make(chan struct{})
	for _, w := range []*worker{&all.prepare, &all.dispatch, &all.flush, &all.checkpoint} {
		w.kicked, w.hurried = make(chan struct{}, 1), make(chan struct{}, 1)
	}
	s.start(&all.prepare, 0, 0, func() error {
		_ = s.log.prepareAhead() // the writer meets the same error when it gets there
		return nil
	})
	s.start(&all.dispatch, min(dispatchPause, s.options.FlushInterval/4), 0, func() error {
		all.flush.kick()
		defer all.checkpoint.kick()
		return s.dispatch()
	})
	s.start(&all.flush, s.options.FlushInterval, 0, s.flushAndMark)
	s.start(&all.checkpoint, s.options.CheckpointInterval, checkpointRest, s.Checkpoint)
}

// start runs a worker's rounds. A round that fails is tried again, unless the
// store has failed, which every later call reports.
func (s *Store) start(w *worker, interval time.Duration, rest int, round func() error) {
	s.workers.running.Go(func() {
		timer := time.NewTimer(time.Hour)
		timer.Stop()
		for pause := interval; w.await(timer, pause, s.workers.stopping); {
			began := time.Now()
			err := round()
			pause = max(interval, time.Duration(rest)*time.Since(began))
			if s.disk.Err() != nil {
				return
			}
			if err != nil {
				pause = max(pause, retryPause)
				w.kick()
			}
		}
	})
}

// await returns true when a round is due, and false when the store is stopping.
func (w *worker) await(timer *time.Timer, pause time.Duration, stopping <-chan struct{}) bool {
	select {
	case <-stopping:
		return false
	case <-w.hurried:
		return true
	case <-w.kicked:
	}
	timer.Reset(pause)
	defer timer.Stop()
	select {
	case <-stopping:
		return false
	case <-w.hurried:
	case <-timer.C:
	}
	select {
	case <-w.kicked: // this round serves those who asked during the pause
	default:
	}
	return true
}

func (all *workers) stop() {
	if all.stopping != nil {
		close(all.stopping)
		all.running.Wait()
	}
}

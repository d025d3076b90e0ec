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

// background is the store's standing tasks, each a goroutine. A task sleeps until it
// is asked for, so an idle store has no timer running. Before they are started, and
// when a test steps the work itself, asking does nothing.
type background struct {
	prepare, dispatch, flush, checkpoint task

	stopping chan struct{}
	running  sync.WaitGroup
}

type task struct {
	kicked, hurried chan struct{}
}

// kick asks for a round after the task's pause.
func (t *task) kick() { signal(t.kicked) }

// hurry asks for a round now.
func (t *task) hurry() { signal(t.hurried) }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *Store) startBackground() {
	all := &s.background
	all.stopping = make(chan struct{})
	for _, t := range []*task{&all.prepare, &all.dispatch, &all.flush, &all.checkpoint} {
		t.kicked = make(chan struct{}, 1)
		t.hurried = make(chan struct{}, 1)
	}
	s.start(&all.prepare, 0, 0, func() error {
		_ = s.log.prepareAhead() // the writer meets the same error when it gets there
		return nil
	})
	s.start(&all.dispatch, min(dispatchPause, s.options.FlushInterval/4), 0, func() error {
		all.flush.kick()
		defer all.checkpoint.kick()
		return s.catchUp()
	})
	s.start(&all.flush, s.options.FlushInterval, 0, s.flushAndMark)
	s.start(&all.checkpoint, s.options.CheckpointInterval, checkpointRest, s.Checkpoint)
}

// start runs a task's rounds. A round that fails is tried again, unless the
// store has failed, which every later call reports.
func (s *Store) start(t *task, interval time.Duration, rest int, round func() error) {
	s.background.running.Go(func() {
		timer := time.NewTimer(time.Hour)
		timer.Stop()
		pause := interval
		for t.await(timer, pause, s.background.stopping) {
			began := time.Now()
			err := round()
			pause = max(interval, time.Duration(rest)*time.Since(began))
			if s.disk.Err() != nil {
				return
			}
			if err != nil {
				pause = max(pause, retryPause)
				t.kick()
			}
		}
	})
}

// await returns true when a round is due, and false when the store is stopping.
func (t *task) await(timer *time.Timer, pause time.Duration, stopping <-chan struct{}) bool {
	select {
	case <-stopping:
		return false
	case <-t.hurried:
		return true
	case <-t.kicked:
	}
	timer.Reset(pause)
	defer timer.Stop()
	select {
	case <-stopping:
		return false
	case <-t.hurried:
	case <-timer.C:
	}
	select {
	case <-t.kicked: // this round serves those who asked during the pause
	default:
	}
	return true
}

func (all *background) stop() {
	if all.stopping != nil {
		close(all.stopping)
		all.running.Wait()
	}
}

package bench

import (
	"context"
	"os/exec"
	"time"

	"example.com/commitlab/faults/supervisor"
)

const longestSyncCount = time.Second

// countSyncs adds the store's syncs for each message to the case. Counting slows each
// sync, so it is a pass of its own after the timed runs, and its failure costs no score.
func (c *benchCase) countSyncs(ctx context.Context) {
	perMessage, err := syncsPerMessage(ctx, c.store)
	if err == nil {
		c.syncs = &perMessage
	} else if ctx.Err() == nil {
		c.note("syncs were not counted: " + err.Error())
	}
}

// syncsPerMessage runs the store in a new, supervised driver. The supervisor sees the
// system calls themselves, so the count does not rest on what a store says of itself.
func syncsPerMessage(ctx context.Context, timed *storeUnderTest) (float64, error) {
	s := newStoreUnderTest(timed.spec, timed.script, timed.env)
	defer s.stop()
	var counter *supervisor.Supervisor
	s.drivers.Supervise = func(cmd *exec.Cmd) (release func(), err error) {
		counter, err = supervisor.Start(cmd, supervisor.Options{CountOnly: true})
		if err != nil {
			return nil, err
		}
		return counter.Close, nil
	}
	if err := s.start(ctx); err != nil {
		return 0, err
	}
	l := s.script.load
	length := min(l.Duration, longestSyncCount)
	var perMessage float64
	err := s.inFolder(ctx, func(f *folder) error {
		// A lead-in gets the new process up to speed, which decides how many messages share a sync.
		if err := f.write(ctx, f.traffic(timed.rate, length/4, l.maxBytes/8), newRecording()); err != nil {
			return err
		}
		before := counter.Syncs()
		counted := newRecording()
		if err := f.write(ctx, f.traffic(timed.rate, length, l.maxBytes/2), counted); err != nil {
			return err
		}
		perMessage = float64(counter.Syncs()-before) / float64(counted.messages)
		return counter.Err()
	})
	return perMessage, err
}

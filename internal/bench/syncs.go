package bench

import (
	"context"
	"os/exec"
	"time"

	"example.com/commitlab/faults/supervisor"
)

const longestSyncCount = time.Second

// countSyncs has the kernel count a new driver's syncs. That slows each of them,
// so it is a pass of its own, and its failure costs no score.
func (c *contender) countSyncs(ctx context.Context) {
	var counter *supervisor.Supervisor
	c.drivers.Supervise = func(cmd *exec.Cmd) (release func(), err error) {
		counter, err = supervisor.Start(cmd, supervisor.Options{CountOnly: true})
		return counter.Close, err
	}
	defer c.stop()
	err := c.start(ctx)
	if err == nil {
		err = c.inFolder(ctx, func(f *folder) (err error) {
			c.syncs, err = f.syncsPerMessage(ctx, counter)
			return err
		})
	}
	if err != nil && ctx.Err() == nil {
		c.note("syncs were not counted: %v", err)
	}
}

func (f *folder) syncsPerMessage(ctx context.Context, counter *supervisor.Supervisor) (*float64, error) {
	l := f.script.load
	length := min(l.Duration, longestSyncCount)
	// A lead-in gets the new process up to speed, which decides how many messages share a sync.
	if err := f.write(ctx, f.traffic(f.rate, length/4, l.maxBytes/8), newRecording()); err != nil {
		return nil, err
	}
	before, r := counter.Syncs(), newRecording()
	if err := f.write(ctx, f.traffic(f.rate, length, l.maxBytes/2), r); err != nil {
		return nil, err
	}
	if err := counter.Err(); err != nil {
		return nil, err
	}
	return new(float64(counter.Syncs()-before) / float64(r.messages)), nil
}

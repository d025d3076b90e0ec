package crash

import (
	"context"
	"os/exec"
	"time"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store/protocol"
)

// stopGrace is how long a driver that is no longer needed may take to exit.
const stopGrace = 500 * time.Millisecond

// untimed tells a driver that starting quickly matters more than running fast.
const untimed = "COMMITLAB_UNTIMED=1"

// rig keeps one driver process ready, and replaces it when it is spent.
type rig struct {
	subject    *subject
	supervised bool

	driver     *driver.Driver // nil until needed
	supervisor *supervisor.Supervisor
	opens      int
	openTime   time.Duration // of the latest open
}

// ready makes sure of a live driver. With env, it is a new one.
func (r *rig) ready(ctx context.Context, env ...string) error {
	limit := r.subject.hello.MaxOpens
	if r.driver != nil && (len(env) > 0 || !r.driver.Alive() || limit > 0 && r.opens >= limit) {
		r.retire()
	}
	if r.driver != nil {
		return nil
	}
	options := driver.Options{Env: append(env, untimed), Timeout: r.subject.opTimeout}
	if !r.supervised && r.subject.supervised() {
		// This driver only recovers states, beside one for each other core. A Go
		// runtime with more would spend its time waking threads.
		options.Env = append(options.Env, "GOMAXPROCS=1")
	}
	if r.supervised {
		options.Launch = func(cmd *exec.Cmd) (err error) {
			r.supervisor, err = supervisor.Start(cmd, supervisor.Options{
				Writes: r.subject.uses(FaultIO), RealSyncs: r.subject.disk == DiskKernel,
			})
			return err
		}
	}
	started, err := driver.Start(r.subject.spec, options)
	if err != nil {
		return err
	}
	r.driver, r.opens = started, 0
	// The answer shows that start-up is over, so that no fault is spent on it.
	_, err = started.Hello(ctx, protocol.Open{Options: r.subject.options})
	return err
}

// kill ends the driver at once.
func (r *rig) kill() {
	if r.driver != nil {
		r.driver.Kill()
	}
	if r.supervisor != nil {
		r.supervisor.Close()
	}
	r.driver, r.supervisor = nil, nil
}

// retire lets an idle driver exit by itself.
func (r *rig) retire() {
	if r.driver != nil {
		r.driver.Stop(stopGrace)
	}
	r.kill()
}

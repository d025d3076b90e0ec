package driver

import (
	"context"
	"os/exec"
	"slices"
	"time"

	"example.com/commitlab/store/protocol"
)

// stopGrace is how long a driver that is no longer needed may take to remove its
// temporary files and exit, before it is killed.
const stopGrace = time.Second

// Keeper owns the life cycle of one store's driver: it starts a process, greets
// it, hands it out for as long as it can open folders, and ends it.
//
// Starting a process can cost far more than using it (a JVM takes seconds), so
// one process serves many folders. It has to be replaced when it has died, and
// when it is worn: a store that leaks on every open says in its hello how many
// opens one process can bear.
//
// Set the exported fields before the first call. A Keeper has at most one process
// at a time and is for one goroutine. The caller must end with Stop or Kill.
type Keeper struct {
	Spec Spec
	// Settings holds the store's options and file sizes, which each hello is sent.
	Settings protocol.Open
	// Env is added to the environment of each process.
	Env []string
	// Timeout bounds each call. Zero means DefaultTimeout.
	Timeout time.Duration
	// Supervise, if set, starts each process in place of cmd.Start. The keeper
	// calls release once, when it has ended that process.
	Supervise func(cmd *exec.Cmd) (release func(), err error)
	// Childless saves each new process its reaper. It may be set at any time.
	Childless bool

	current   *Driver
	release   func() // from Supervise, for the current process
	singleUse bool   // the current process was started with an environment of its own
	hello     protocol.Hello
}

// Ready returns a live driver that can open one more folder. That is the current
// one if it will do, and otherwise a new one.
func (k *Keeper) Ready(ctx context.Context) (*Driver, error) {
	if k.CanOpen() && k.current.Alive() {
		return k.current, nil
	}
	return k.Restart(ctx)
}

// Restart stops the current driver, if there is one, and starts another. It
// returns once the new one has answered hello, so its start-up is over. After an
// error no process is left.
//
// extraEnv is for this process alone. It may arm a failpoint, so Ready never hands
// such a process out again.
func (k *Keeper) Restart(ctx context.Context, extraEnv ...string) (*Driver, error) {
	k.Stop()
	options := Options{Env: slices.Concat(k.Env, extraEnv), Timeout: k.Timeout, Childless: k.Childless}
	if k.Supervise != nil {
		options.Supervise = k.launchSupervised
	}
	started, err := Start(k.Spec, options)
	if err != nil {
		return nil, err
	}
	k.current = started
	k.singleUse = len(extraEnv) > 0

	hello, err := started.Hello(ctx, k.Settings)
	if err != nil {
		k.Stop()
		return nil, err
	}
	k.hello = hello
	return started, nil
}

func (k *Keeper) launchSupervised(cmd *exec.Cmd) error {
	release, err := k.Supervise(cmd)
	if err != nil {
		return err
	}
	k.release = release
	return nil
}

// Current returns the driver that was started last, or nil once Stop or Kill has
// ended it. Unlike Ready it does not replace a driver that died, so the next call
// to it reports the death.
func (k *Keeper) Current() *Driver { return k.current }

// CanOpen reports whether there is a current driver, and it is not worn.
func (k *Keeper) CanOpen() bool {
	if k.current == nil || k.singleUse {
		return false
	}
	return k.hello.MaxOpens <= 0 || k.current.opens < k.hello.MaxOpens
}

// Hello returns the latest answer to hello. It outlasts the process that gave it.
func (k *Keeper) Hello() protocol.Hello { return k.hello }

// Stop lets an idle driver exit by itself, and kills it if it does not. With no
// current driver it does nothing.
func (k *Keeper) Stop() {
	if k.current != nil {
		k.current.Stop(stopGrace)
	}
	k.Kill()
}

// Kill ends the driver at once. With no current driver it does nothing.
func (k *Keeper) Kill() {
	if k.current != nil {
		k.current.Kill()
		k.current = nil
	}
	if k.release != nil {
		k.release()
		k.release = nil
	}
}

// Greet starts a store's driver just for its answer to [Driver.Hello].
func Greet(ctx context.Context, spec Spec, settings protocol.Open, timeout time.Duration) (protocol.Hello, error) {
	keeper := Keeper{Spec: spec, Settings: settings, Timeout: timeout}
	defer keeper.Stop()
	_, err := keeper.Restart(ctx)
	return keeper.Hello(), err
}

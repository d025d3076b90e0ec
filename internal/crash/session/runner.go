package session

import (
	"context"
	"errors"
	"os/exec"
	"time"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/property"
	"example.com/commitlab/store/protocol"
)

// Runner runs one target's sessions, one at a time. Starting a driver costs more than
// most sessions do, so it keeps a process from one session to the next where it can.
type Runner struct {
	target *target.Target
	home   string

	// What a supervisor holds is fixed when its process starts, and each held call is
	// slow. So there is a process with no supervisor, for checking crash states; one
	// whose changes to files are held; and one whose reads and opens are held too.
	plain, supervised, reading *driverProcess

	lookedForServer bool
}

// driverProcess is a driver that is replaced whenever it has been used up.
type driverProcess struct {
	keeper     driver.Keeper
	supervisor *supervisor.Supervisor // It is nil for an unsupervised driver.
	openTime   time.Duration          // How long the latest open took.
}

// NewRunner returns a runner that keeps the protocol's files in home. The caller
// must call EndProcesses when it is done.
func NewRunner(t *target.Target, home string) *Runner {
	changes := supervisor.Options{Writes: true, RealSyncs: t.OnKernel()}
	readsToo := changes
	readsToo.Reads = true
	return &Runner{
		target: t, home: home,
		plain: newDriverProcess(t), supervised: newDriverProcess(t).under(changes), reading: newDriverProcess(t).under(readsToo),
	}
}

// under has the process started under a supervisor.
func (p *driverProcess) under(options supervisor.Options) *driverProcess {
	p.keeper.Supervise = func(cmd *exec.Cmd) (release func(), err error) {
		started, err := supervisor.Start(cmd, options)
		if err != nil {
			return nil, err
		}
		p.supervisor = started
		return func() {
			started.Kill() // This also reaches a daemon that has left the driver's process group.
			started.Close()
		}, nil
	}
	return p
}

func (r *Runner) processFor(d Description) *driverProcess {
	switch {
	case d.Recorder == nil:
		return r.plain
	case holdsReads(d, r.target):
		return r.reading
	}
	return r.supervised
}

// holdsReads is true where a read is to fail; around a failed sync, whose loss a read with
// O_DIRECT would show; and in a few other sessions, from which the search learns what reads there are.
func holdsReads(d Description, t *target.Target) bool {
	learnOneIn := uint64(10)
	if len(d.History.Events) > 0 {
		learnOneIn = 3 // The reads that matter most are a recovery's.
	}
	if d.History.Has(property.SyncFailed) {
		return true
	}
	if d.Plan.Error != nil {
		return d.Plan.Error.Call.OnlyReads() || d.Plan.Error.Call == scenario.FailedSync
	}
	return d.Plan.Seed%learnOneIn == 0 && t.Uses(target.IO)
}

func newDriverProcess(t *target.Target) *driverProcess {
	// This tells a driver that starting quickly matters more than running fast.
	const untimed = "COMMITLAB_UNTIMED=1"
	return &driverProcess{keeper: driver.Keeper{
		Spec: t.Spec, Settings: protocol.Open{Options: t.Options}, Env: []string{untimed}, Timeout: t.OpTimeout,
	}}
}

// Run carries out a session, and leaves the store closed, abandoned or dead. An error
// means that nothing can be said about the store; the outcome then says how far it came.
func (r *Runner) Run(ctx context.Context, d Description) (Outcome, error) {
	process := r.processFor(d)
	// The end of ctx simply interrupts a start: a slow one, as of a JVM under load, is no hang.
	started, err := process.start(ctx, d)
	if err != nil {
		return Outcome{}, err
	}
	s := newSession(d, r.target, started, r.home)
	s.openTime = process.openTime
	if d.Recorder != nil {
		s.watch(ctx, process.supervisor)
	}
	outcome, err := s.run(ctx)
	process.openTime = s.openTime
	if !r.lookedForServer && outcome.Acknowledged && s.isOpen && started.Alive() {
		r.lookForServer(started)
	}
	if process == r.reading {
		defer process.keeper.Kill() // It is seldom needed, and an idle JVM is not cheap.
	}

	// A process that has met a fault may be in any state, or about to die.
	reusable := err == nil && outcome.Ending != Hung && d.Plan.Failpoint() == "" && !s.faults.struck()
	if reusable && s.isOpen && started.Alive() {
		err = s.do(ctx, protocol.OpAbandon)
		reusable = err == nil
		// A store that cannot let go costs a process, and has broken no promise.
		// Nor does its failure undo a violation that has been judged.
		if outcome.Ending == Violated || errors.Is(err, driver.ErrRefused) || errors.Is(err, driver.ErrDied) {
			err = nil
		}
	}
	if !reusable {
		process.keeper.Kill()
	}
	return outcome, err
}

// lookForServer saves the supervised processes their reapers, if a store that is open and
// has been written to has no child. They start dozens of times a second, and should one
// start a daemon after all, its supervisor ends that.
func (r *Runner) lookForServer(working *driver.Driver) {
	childless := len(working.Pids()) == 1
	r.lookedForServer, r.supervised.keeper.Childless, r.reading.keeper.Childless = true, childless, childless
}

// start returns a driver that has said hello, so that no fault is spent on its start-up.
func (p *driverProcess) start(ctx context.Context, d Description) (*driver.Driver, error) {
	if point := d.Plan.Failpoint(); point != "" {
		// A driver reads its failpoints from its environment, so this takes a new one.
		return p.keeper.Restart(ctx, iohook.KillAt(point, d.Plan.Kill.Skip))
	}
	return p.keeper.Ready(ctx)
}

// EndProcesses lets the idle drivers exit, so that the next session gets a new one.
func (r *Runner) EndProcesses() {
	r.plain.keeper.Stop()
	r.supervised.keeper.Stop()
	r.reading.keeper.Stop()
}

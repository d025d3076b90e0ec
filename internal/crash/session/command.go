package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/property"
)

// A command has two kinds of session. One runs its program, under faults. The other runs
// its check on what was left, and so stands where a store would be opened and judged.

// The events that only a command's history has. The judge never sees such a history.
const (
	Started   property.Kind = "started"
	Printed   property.Kind = "printed"   // Detail has the last line.
	Succeeded property.Kind = "succeeded" // The program exited with 0.
	GaveUp    property.Kind = "gave-up"   // It ended in another way, which Detail tells.
)

// PassesCheck is the one invariant of a command.
const PassesCheck property.Invariant = "check"

// afterExit is where the crash comes that follows a whole run. As a kill, it changes nothing.
const afterExit = "after the program had ended"

// IsIdleKill reports whether an event is a kill that found nothing left to kill.
func IsIdleKill(event property.Event) bool {
	return event.Kind == property.Killed && event.Detail == afterExit
}

// CommandRunner runs a command's sessions, each in processes of its own.
type CommandRunner struct {
	Target *target.Target
	Home   string // The check's copy of the output goes here.
}

// EndProcesses has nothing to do, since no process outlives its session.
func (CommandRunner) EndProcesses() {}

// Run is [Runner.Run] for a command.
func (r CommandRunner) Run(ctx context.Context, d Description) (Outcome, error) {
	s := &commandSession{Description: d, target: r.Target, home: r.Home, history: newHistoryBuilder(d.History)}
	perform := s.check
	if d.Plan.RunsProgram() {
		perform = s.runProgram
	}
	ending, err := perform(ctx)
	if errors.Is(err, driver.ErrTimeout) {
		s.outcome.Violation = &property.Violation{Invariant: property.Live, Signature: HangSignature, Message: err.Error()}
		ending, err = Hung, nil
	}
	s.outcome.Ending, s.outcome.History = ending, s.history.current()
	s.outcome.Acknowledged = true // A command is never asked to take a message.
	return s.outcome, err
}

type commandSession struct {
	Description
	target  *target.Target
	home    string
	history *historyBuilder
	faults  faultLog
	outcome Outcome
}

func (s *commandSession) check(ctx context.Context) (Ending, error) {
	outputFile := filepath.Join(s.home, "output")
	if err := os.WriteFile(outputFile, s.History.Output, 0o644); err != nil {
		return running, err
	}
	defer os.Remove(outputFile)
	var said driver.OutputTail
	cmd := s.command("/bin/sh", "-c", s.target.Command.Check)
	cmd.Stdout, cmd.Stderr = &said, &said
	cmd.Env = append(cmd.Env, "COMMITLAB_OUTPUT="+outputFile)
	if s.History.Has(Succeeded) {
		cmd.Env = append(cmd.Env, "COMMITLAB_EXITED=1")
	}
	status, err := s.execute(ctx, "the check", cmd, nil)
	switch {
	case err != nil:
		return running, err
	case status == 0:
		s.outcome.Recovered = true
		return Completed, nil
	}
	// The status is left out of the signature. It often varies with how much was lost, and
	// would then keep losses in a shrunk state that play no part.
	s.outcome.Violation = &property.Violation{
		Invariant: PassesCheck, Signature: string(PassesCheck) + "/fails",
		Message: "the check ended with " + s.farewell(status, &said),
	}
	return Violated, nil
}

func (s *commandSession) farewell(status driver.Status, said *driver.OutputTail) string {
	return strings.TrimSpace(status.String() + "\n" + relativeTo(s.Dir, said.String()))
}

func (s *commandSession) runProgram(ctx context.Context) (Ending, error) {
	output, err := newOutputPipe(s.history)
	if err != nil {
		return running, err
	}
	defer output.close()
	var complaints driver.OutputTail
	cmd := s.command(s.target.Command.Argv[0], s.target.Command.Argv[1:]...)
	cmd.Stdout, cmd.Stderr = output.writer, &complaints
	s.history.add(property.Event{Kind: Started})

	w := newWatcher(ctx, s.Description, s.history, &s.faults, output.drain)
	w.begin(0, string(scenario.Run))
	options := supervisor.Options{Writes: true, Reads: holdsReads(s.Description, s.target), RealSyncs: s.target.OnKernel()}
	status, err := s.execute(ctx, "the program", cmd, func(cmd *exec.Cmd) (err error) {
		w.supervisor, err = supervisor.StartAttached(cmd, options, w.callbacks(s.Recorder))
		return err
	})
	if w.supervisor == nil {
		return running, fmt.Errorf("%w: %w", ErrCannotRun, err)
	}
	defer w.supervisor.Close()
	w.supervisor.Kill() // Where there can be no reaper, only the supervisor knows of a daemon.
	output.drain()
	if err == nil {
		s.recordEnd(status, &complaints)
		w.betweenSteps(cmp.Or(s.faults.killed(), afterExit))
	}
	var lostTrack error
	s.outcome.Moments, s.outcome.Trace, lostTrack = w.stop()
	s.outcome.Withheld, s.outcome.Delivered.IOErrors = w.supervisor.Refused(), s.faults.countIOErrors()
	if lostTrack != nil {
		return running, fmt.Errorf("the disk model lost track of the program: %w", lostTrack)
	}
	if err := errors.Join(err, output.overflow()); err != nil {
		return running, err
	}
	return s.conclude()
}

func (s *commandSession) recordEnd(status driver.Status, complaints *driver.OutputTail) {
	switch where := s.faults.killed(); {
	case where != "" && s.Plan.End == scenario.Power: // It was stopped only for the power to go there.
		s.outcome.Delivered.Triggered = true
	case where != "":
		s.outcome.Delivered.Kill, s.outcome.Delivered.Triggered = true, true
		s.history.add(property.Event{Kind: property.Killed, Detail: where})
	case status == 0:
		s.history.add(property.Event{Kind: Succeeded})
	default:
		farewell := s.farewell(status, complaints)
		s.history.add(property.Event{Kind: GaveUp, Detail: farewell})
		if !s.faults.sawIOError() {
			s.outcome.Refusal = "with no fault to explain it, the program ended with " + farewell
		}
	}
}

// conclude makes the history end in a crash, unless the caller is to cut the power.
func (s *commandSession) conclude() (Ending, error) {
	if s.faults.killed() != "" {
		return Killed, nil
	}
	if s.Plan.End == scenario.Power {
		return Completed, nil
	}
	s.history.add(property.Event{Kind: property.Killed, Detail: afterExit})
	if s.Plan.End != scenario.Copy {
		return Killed, nil
	}
	var err error
	s.outcome.Copy, err = copyAtRest(s.Dir)
	return Copied, err
}

// command drops our own variables, which a check that runs crashtest itself would pass on.
func (s *commandSession) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.Dir
	cmd.Env = slices.DeleteFunc(driver.InheritedEnv(), func(entry string) bool {
		return strings.HasPrefix(entry, "COMMITLAB_EXITED=") || strings.HasPrefix(entry, "COMMITLAB_OUTPUT=")
	})
	cmd.Env = append(cmd.Env, "PWD="+s.Dir)
	return cmd
}

// execute runs cmd to its end, and leaves none of its processes alive.
func (s *commandSession) execute(ctx context.Context, name string, cmd *exec.Cmd, supervise func(*exec.Cmd) error) (status driver.Status, err error) {
	addresses, err := driver.LeaseAddresses()
	if err != nil {
		return 0, err
	}
	defer addresses.Release()
	cmd.Env = append(cmd.Env, addresses.Env()...)
	limit := s.target.OpTimeout
	if patience, ok := ctx.Value(patienceKey{}).(time.Duration); ok {
		limit = patience
	}
	began := time.Now()
	process, err := driver.StartProcess(cmd, driver.Launch{Supervise: supervise, Addresses: addresses})
	if err != nil {
		return 0, fmt.Errorf("starting %s: %w", name, err)
	}
	err = finishing(ctx, func(ctx context.Context) error {
		select {
		case <-process.Exited():
			return nil
		case <-time.After(limit):
			return driver.ErrTimeout
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
	process.KillNow()
	status = process.Wait()
	if errors.Is(err, driver.ErrTimeout) {
		return 0, fmt.Errorf("%s %w: it was still running after %v", name, driver.ErrTimeout, time.Since(began).Round(time.Second/10))
	}
	s.outcome.SlowestCall = time.Since(began)
	return status, err
}

// CommandEventText words the events that only a command has, and is empty for any other.
func CommandEventText(event property.Event) string {
	return map[property.Kind]string{
		Started: "the program starts", Printed: "it prints " + event.Detail,
		Succeeded: "it exits with 0", GaveUp: "it ends with " + event.Detail,
	}[event.Kind]
}

//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
)

// Supervisor follows one command and its descendants. It is safe for concurrent use.
type Supervisor struct {
	// What holds a map or a function lies behind a pointer, since Supervisor was released as a comparable type.
	options  Options
	host     *host
	program  *program
	listener listener
	quit     int // an eventfd
	serving  sync.WaitGroup
	relay    *relay
	closing  sync.Once
	tags     *tagger

	syncs atomic.Int64
	err   atomic.Pointer[error]

	refused  *refusals
	watching struct {
		sync.Mutex
		current *watch
	}
}

type refusals struct {
	sync.Mutex
	features map[string]bool
}

// Start starts cmd under a new supervisor, in place of cmd.Start. The caller
// waits for the command, or kills it, and then calls Close.
func Start(cmd *exec.Cmd, options Options) (*Supervisor, error) {
	return StartAttached(cmd, options, Watcher{})
}

// StartAttached is [Start] with a watcher that sees the program's very first call.
// Its functions may run before StartAttached returns.
func StartAttached(cmd *exec.Cmd, options Options, watcher Watcher) (*Supervisor, error) {
	if cmd.Path == "" {
		return nil, errors.New("start the supervisor: the command has no program")
	}
	s := &Supervisor{options: options, host: new(host), program: new(program), relay: new(relay), tags: new(tagger)}
	s.refused = &refusals{features: map[string]bool{}}
	if err := s.host.examine(); err != nil {
		return nil, fmt.Errorf("start the supervisor: %w", err)
	}
	socket, err := startShim(cmd, cmd.Path, options)
	if err != nil {
		return nil, err
	}
	defer unix.Close(socket)
	s.program.root = cmd.Process
	if err := s.connect(socket, watcher); err != nil {
		_ = cmd.Process.Kill() // it has most likely exited
		_ = cmd.Wait()         // err says why
		return nil, fmt.Errorf("start the supervisor: %w", err)
	}
	return s, nil
}

func (s *Supervisor) connect(socket int, watcher Watcher) (err error) {
	var shim int
	s.listener, shim, err = receiveListener(socket)
	if err != nil {
		return err
	}
	s.program.rootIsReaper = shim != s.program.root.Pid && shim != 1 // It is 1 in a namespace of its own.
	s.quit, err = unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		s.listener.close()
		return os.NewSyscallError("eventfd", err)
	}
	s.listener.preferOneCore()
	s.Attach(watcher)
	s.relay.startReceiver = func() { s.serving.Go(s.serve) }
	s.relay.startReceiver()
	// The socket closes when the shim becomes the program, or says why it could not.
	if _, _, err := receiveFromShim(socket); err != nil {
		s.Close()
		return err
	}
	return nil
}

// Watch is [Supervisor.Attach] for a watcher with only these two fields.
func (s *Supervisor) Watch(recorder *disk.Recorder, decide func(Call) Answer) {
	s.Attach(Watcher{Recorder: recorder, Decide: decide})
}

// Attach sends the calls on a folder to watcher from now on, and the zero Watcher
// stops that. It waits for the calls that the previous watcher is still handling,
// so a watcher's functions must not call it.
func (s *Supervisor) Attach(watcher Watcher) {
	// New calls are held back meanwhile. If they ran unrecorded, a call that is still
	// being decided could take a moment with their effects and without their syncs.
	s.watching.Lock()
	defer s.watching.Unlock()
	if previous := s.watching.current; previous != nil {
		previous.end()
	}
	s.watching.current = nil
	if watcher.Recorder == nil {
		return
	}
	if s.options.CountOnly {
		s.doubt(errors.New("a supervisor that only counts cannot watch a folder"))
	}
	s.watching.current = newWatch(s, watcher)
}

// Observe stops every thread of the program, takes the moment, runs whileStopped
// if it is not nil, and lets the threads go on. It also works once the program has ended.
func (s *Supervisor) Observe(whileStopped func()) (*disk.Moment, error) {
	w := s.join()
	if w == nil {
		return nil, errors.New("the supervisor is watching no folder")
	}
	defer w.calls.Done()
	return w.observe(whileStopped)
}

// Err returns the first thing that the supervisor could not follow, or that went
// wrong through no fault of the program's. From then on the recording may be
// wrong, and proves nothing.
func (s *Supervisor) Err() error {
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Supervisor) doubt(err error) { s.err.CompareAndSwap(nil, &err) }

// Refused lists, in order, what the program asked for and was told that this kernel
// or file system lacks, such as "io_uring". A verdict then holds for the way in
// which the program works without it.
func (s *Supervisor) Refused() []string {
	s.refused.Lock()
	defer s.refused.Unlock()
	return slices.Sorted(maps.Keys(s.refused.features))
}

// Syncs counts the calls of fsync, fdatasync, msync with MS_SYNC, sync and
// syncfs so far, on any file. With [Options.CountOnly] it also counts the writes that
// sync, because of O_SYNC, O_DSYNC or their equivalents in pwritev2.
func (s *Supervisor) Syncs() int64 { return s.syncs.Load() }

// Kill sends SIGKILL to the program's processes, and returns once they are dead.
// That includes a daemon which has left its parent and its process group, if Close
// has not been called yet. It must not be called from whileStopped.
func (s *Supervisor) Kill() {
	if err := s.program.killAndWait(); err != nil {
		s.doubt(err)
	}
}

// Close waits for the calls being handled, and ends the supervision. In a
// program that is still running, the trapped calls fail from then on.
func (s *Supervisor) Close() {
	s.closing.Do(func() {
		_, _ = unix.Write(s.quit, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // an eventfd takes any small count
		s.serving.Wait()
		s.listener.close()
		unix.Close(s.quit)
		s.program.release()
		s.watching.Lock()
		defer s.watching.Unlock()
		if s.watching.current != nil {
			s.watching.current.end() // it stays current, for Observe
		}
	})
}

// join returns the current watch, or nil, and counts one call in it.
func (s *Supervisor) join() *watch {
	s.watching.Lock()
	defer s.watching.Unlock()
	if s.watching.current != nil {
		s.watching.current.calls.Add(1)
	}
	return s.watching.current
}

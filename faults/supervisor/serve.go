//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/iohook/feed"
)

// Supervisor follows one command and its descendants. It is safe for concurrent use.
type Supervisor struct {
	options  Options
	program  program
	listener listener
	quit     int // an eventfd
	serving  sync.WaitGroup
	closing  sync.Once

	syncs       atomic.Int64
	syncedOpens atomic.Bool // whether any file has been opened O_SYNC or O_DSYNC
	refusedRing atomic.Bool
	err         atomic.Pointer[error]

	watching struct {
		sync.Mutex
		current *watch
	}
}

type watch struct {
	recorder  *disk.Recorder
	feed      feed.Feed // of the recorder
	decide    func(Call) Answer
	delivered func(Fault)
	calls     sync.WaitGroup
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
	socket, err := startShim(cmd, cmd.Path, options.CountOnly)
	if err != nil {
		return nil, err
	}
	defer unix.Close(socket)
	s := &Supervisor{options: options}
	s.program.root = cmd.Process
	s.Attach(watcher)
	if err := s.connect(socket); err != nil {
		_ = cmd.Process.Kill() // it has most likely exited
		_ = cmd.Wait()         // err says why
		return nil, fmt.Errorf("start the supervisor: %w", err)
	}
	return s, nil
}

func (s *Supervisor) connect(socket int) (err error) {
	s.listener, err = receiveListener(socket)
	if err != nil {
		return err
	}
	s.quit, err = unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		s.listener.close()
		return os.NewSyscallError("eventfd", err)
	}
	s.listener.preferOneCore()
	s.serving.Go(s.serve)
	// The socket closes when the shim becomes the program, or says why it could not.
	if _, err := receiveFromShim(socket); err != nil {
		s.Close()
		return err
	}
	return nil
}

// Watch is [Supervisor.Attach] for a watcher with only these two fields.
func (s *Supervisor) Watch(recorder *disk.Recorder, decide func(Call) Answer) {
	s.Attach(Watcher{Recorder: recorder, Decide: decide})
}

// Refused lists the interfaces, such as "io_uring", that the program asked for
// and was told that this kernel lacks.
func (s *Supervisor) Refused() []string {
	if s.refusedRing.Load() {
		return []string{"io_uring"}
	}
	return nil
}

// Kill sends SIGKILL to the program's processes.
func (s *Supervisor) Kill() { s.program.kill() }

// Attach sends the calls on a folder to watcher from now on, and the zero Watcher
// stops that. It waits for the calls that the previous watcher is still handling,
// so a watcher's functions must not call it.
func (s *Supervisor) Attach(watcher Watcher) {
	var next *watch
	if recorder := watcher.Recorder; recorder != nil {
		next = &watch{recorder: recorder, feed: feed.Of(recorder), decide: watcher.Decide, delivered: watcher.Delivered}
		if s.options.CountOnly {
			s.doubt(errors.New("a supervisor that only counts cannot watch a folder"))
		}
	}
	// New calls are held back meanwhile. If they ran unrecorded, a call that is still
	// being decided could take a moment with their effects and without their syncs.
	s.watching.Lock()
	defer s.watching.Unlock()
	if previous := s.watching.current; previous != nil {
		previous.calls.Wait()
	}
	s.watching.current = next
}

// Observe stops every thread of the program, takes the moment, runs whileStopped
// if it is not nil, and lets the threads go on. It also works once the program has ended.
func (s *Supervisor) Observe(whileStopped func()) (*disk.Moment, error) {
	w := s.join()
	if w == nil {
		return nil, errors.New("the supervisor is watching no folder")
	}
	defer w.calls.Done()
	return s.observe(w, whileStopped)
}

func (s *Supervisor) observe(w *watch, whileStopped func()) (*disk.Moment, error) {
	resume, err := s.program.stop()
	defer resume()
	if err != nil {
		return nil, err
	}
	moment, err := w.recorder.Observe()
	if err == nil && whileStopped != nil {
		whileStopped()
	}
	return moment, err
}

// Err returns the first thing that the supervisor could not follow, such as
// io_uring. From then on the recording may be wrong, and proves nothing.
func (s *Supervisor) Err() error {
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Supervisor) doubt(err error) { s.err.CompareAndSwap(nil, &err) }

// Syncs counts the calls of fsync, fdatasync, msync with MS_SYNC, sync and
// syncfs so far, on any file.
func (s *Supervisor) Syncs() int64 { return s.syncs.Load() }

// Close waits for the calls being handled, and ends the supervision. In a
// program that is still running, the trapped calls fail from then on.
func (s *Supervisor) Close() {
	s.closing.Do(func() {
		_, _ = unix.Write(s.quit, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // an eventfd takes any small count
		s.serving.Wait()
		s.listener.close()
		unix.Close(s.quit)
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

func (s *Supervisor) serve() {
	for {
		n, err := s.listener.receive(s.quit)
		if err != nil {
			s.doubt(fmt.Errorf("receive a system call: %w", err))
			s.program.kill() // or it would wait for ever
		}
		if n == nil || err != nil {
			return
		}
		s.dispatch(n)
	}
}

func (s *Supervisor) dispatch(n *notification) {
	t := trapFor(n)
	if t.class == syncs {
		s.syncs.Add(1)
	}
	var w *watch
	if t.class != writes || s.options.Writes || s.syncedOpens.Load() {
		w = s.join()
	}
	r := &request{notification: n, supervisor: s, watch: w}
	switch {
	case w != nil:
		s.serving.Go(func() {
			defer w.calls.Done()
			answer := t.handle(r)
			if r.failed != nil && w.delivered != nil && answer != letRun {
				w.delivered(Fault{Call: *r.failed, Errno: unix.Errno(-answer.errno), Written: answer.value})
			}
			s.listener.send(n.id, answer)
		})
	case t.class == always:
		s.listener.send(n.id, t.handle(r))
	default:
		s.listener.send(n.id, letRun)
	}
}

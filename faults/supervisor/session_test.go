//go:build linux && (amd64 || arm64)

package supervisor_test

import (
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/internal/probe"
	"example.com/commitlab/faults/supervisor"
)

// A session is a supervised process that makes one call at a time.
type session struct {
	*supervisor.Supervisor
	t       testing.TB
	dir     string
	process *probe.Process

	mu     sync.Mutex
	op     supervisor.Op // the next call of this kind gets answer
	answer supervisor.Answer
	faults []supervisor.Fault
}

func startSession(t testing.TB, options supervisor.Options) *session {
	needSupervisor(t)
	return startSessionIn(t, makeFolders(memoryDir(t), "run"), options)
}

func startSessionIn(t testing.TB, dir string, options supervisor.Options) *session {
	s := &session{t: t, dir: dir}
	recorder := must(disk.NewRecorder(dir))
	s.process = must(probe.Start(dir, func(cmd *exec.Cmd) (err error) {
		s.Supervisor, err = supervisor.StartAttached(cmd, options, supervisor.Watcher{Recorder: recorder, Decide: s.decide, Delivered: s.delivered})
		return err
	}))
	t.Cleanup(func() {
		s.Kill()
		_ = s.process.Close() // it says that the process was killed
		s.Close()
		recorder.Close()
	})
	return s
}

// bothWays runs a test with all that this kernel offers, and with the least that the supervisor needs.
func bothWays(t *testing.T, options supervisor.Options, test func(*session)) {
	t.Run("unrestricted", func(t *testing.T) { test(startSession(t, options)) })
	t.Run("restricted", func(t *testing.T) {
		s := startSession(t, options)
		s.Restrict()
		test(s)
	})
}

// needBorrowing skips a test where pidfd_getfd is forbidden.
func needBorrowing(t *testing.T) {
	self := must(unix.PidfdOpen(unix.Getpid(), 0))
	defer unix.Close(self)
	fd, err := unix.PidfdGetfd(self, self, 0)
	if err != nil {
		t.Skip("pidfd_getfd: ", err)
	}
	unix.Close(fd)
}

func (s *session) decide(call supervisor.Call) supervisor.Answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call.Op != s.op {
		return supervisor.Proceed
	}
	s.op = 0
	return s.answer
}

func (s *session) delivered(fault supervisor.Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, fault)
}

func (s *session) inject(op supervisor.Op, answer supervisor.Answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.op, s.answer = op, answer
}

// expect runs a step that must end with errno.
func (s *session) expect(errno unix.Errno, step probe.Step) probe.Result {
	s.t.Helper()
	result := must(s.process.Do(step))
	if result.Errno != errno {
		s.t.Fatalf("%v: got errno %d (%[2]v), want %d (%[3]v)", step, result.Errno, errno)
	}
	return result
}

// do runs steps that must succeed, and returns the last one's result.
func (s *session) do(steps ...probe.Step) (result probe.Result) {
	s.t.Helper()
	for _, step := range steps {
		result = s.expect(0, step)
	}
	return result
}

// failSync runs a step whose sync is made to fail.
func (s *session) failSync(step probe.Step) probe.Result {
	s.t.Helper()
	s.inject(supervisor.Sync, supervisor.Fail)
	return s.expect(unix.EIO, step)
}

// wantFaults checks what has been delivered so far, and that nothing is in doubt.
func (s *session) wantFaults(want ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	var got []string
	for _, fault := range s.faults {
		text := fmt.Sprint(fault.Call.Syscall, " ", fault.Call.Path, " ", unix.ErrnoName(fault.Errno))
		if fault.Errno == 0 {
			text += fmt.Sprint("wrote ", fault.Written)
		}
		if fault.Repeat {
			text += ", repeated"
		}
		if fault.Unrealistic != "" {
			text += ", unrealistic"
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) || s.Err() != nil {
		s.t.Errorf("delivered %q, want %q; error: %v", got, want, s.Err())
	}
}

// wantDurable checks the files when all that is at risk is lost, once their names are synced.
func (s *session) wantDurable(want map[string]string) *disk.State {
	s.t.Helper()
	const spare = probe.Slots - 1
	s.do(probe.Step{Kind: probe.Open, Slot: spare, Path: "."}, fsync(spare))
	state := worst(must(s.Observe(nil)), disk.Posix)
	if diff := cmp.Diff(want, text(state.Folder())); diff != "" || s.Err() != nil {
		s.t.Errorf("error: %v; durable files (-want +got):\n%s", s.Err(), diff)
	}
	return state
}

func open(slot int, path string, flags int) probe.Step {
	return probe.Step{Kind: probe.Open, Slot: slot, Path: path, Flags: flags, Mode: 0o644}
}

func create(slot int, path string, flags int) probe.Step {
	return open(slot, path, unix.O_CREAT|unix.O_RDWR|flags)
}

func write(slot int, fill byte, length int64) probe.Step {
	return probe.Step{Kind: probe.Write, Slot: slot, Fill: fill, Length: length}
}

func fsync(slot int) probe.Step { return probe.Step{Kind: probe.Fsync, Slot: slot} }

func mmap(mapping, slot int, protection uint32) probe.Step {
	return probe.Step{Kind: probe.Mmap, Mapping: mapping, Slot: slot, Length: disk.PageSize, Mode: protection, Flags: unix.MAP_SHARED}
}

func msync(mapping int) probe.Step {
	return probe.Step{Kind: probe.Msync, Mapping: mapping, Length: disk.PageSize, Flags: unix.MS_SYNC}
}

const readWrite = unix.PROT_READ | unix.PROT_WRITE

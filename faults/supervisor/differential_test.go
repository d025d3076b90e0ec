//go:build linux && (amd64 || arm64)

package supervisor_test

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/internal/probe"
	"example.com/commitlab/faults/supervisor"
)

const (
	programsVariable = "COMMITLAB_PROGRAMS"     // how many; when set, a missing supervisor fails the test
	seedVariable     = "COMMITLAB_PROGRAM_SEED" // of the first
	dirVariable      = "COMMITLAB_PROGRAM_DIR"  // where they run
)

// TestGeneratedProgramsBehaveTheSame runs each program plainly and under the supervisor,
// a step at a time, with no fault injected.
func TestGeneratedProgramsBehaveTheSame(t *testing.T) {
	if err := supervisor.Check(); err != nil && os.Getenv(programsVariable) != "" {
		t.Fatal(err)
	}
	needSupervisor(t)
	programs := must(strconv.ParseUint(cmp.Or(os.Getenv(programsVariable), "100"), 10, 64))
	firstSeed := must(strconv.ParseUint(cmp.Or(os.Getenv(seedVariable), "1"), 10, 64))
	const enoughFailures = 5
	var started, failures, steps, undecided atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for failures.Load() < enoughFailures {
				n := started.Add(1)
				if n > programs {
					return
				}
				c := newComparison(firstSeed + n - 1)
				err := c.run()
				steps.Add(uint64(c.done))
				switch {
				case c.restricted && errors.Is(err, supervisor.ErrCannotBorrow):
					undecided.Add(1)
				case err != nil:
					failures.Add(1)
					t.Errorf("%s=%d (restricted: %v): %v\nafter:\n%v", seedVariable, c.seed, c.restricted, err, c.program[:c.done])
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d programs, %d steps; %d were undecided without pidfd_getfd", min(started.Load(), programs), steps.Load(), undecided.Load())
}

// Most users are not root, and the supervisor then has no more rights than the program.
func TestGeneratedProgramsBehaveTheSameWithoutRoot(t *testing.T) {
	needSupervisor(t)
	if os.Getuid() != 0 {
		t.Skip("the other test has run without root")
	}
	// The test binary lies in a folder that only root may enter.
	binary := filepath.Join(memoryDir(t), "test")
	check(os.WriteFile(binary, must(os.ReadFile("/proc/self/exe")), 0o755))
	programs := must(strconv.Atoi(cmp.Or(os.Getenv(programsVariable), "100")))
	cmd := exec.Command(binary, "-test.run=^TestGeneratedProgramsBehaveTheSame$", "-test.v")
	cmd.Dir = "/"
	cmd.Env = append(os.Environ(), fmt.Sprint(programsVariable, "=", (programs+4)/5))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	output, err := cmd.CombinedOutput()
	if errors.Is(err, unix.EACCES) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) {
		t.Skip("cannot run as another user: ", err)
	}
	t.Logf("%s", output)
	if err != nil {
		t.Error(err)
	}
}

// A comparison is the two runs of one program.
type comparison struct {
	seed    uint64
	program probe.Program
	done    int // steps

	// The seed also chooses how the supervisor is used.
	restricted, olderKernel, decidesWrites, decidesReads, observesOften bool

	plainDir, dir     string
	plain, supervised *probe.Process
	supervisor        *supervisor.Supervisor

	mu    sync.Mutex
	syncs []supervisor.Call // of the present step
}

func newComparison(seed uint64) *comparison {
	return &comparison{
		seed: seed, program: probe.Generate(seed, probe.Full),
		restricted: seed%5 == 0, olderKernel: seed%5 == 1,
		decidesWrites: seed%3 != 0, decidesReads: seed%7 < 2, observesOften: seed%2 == 0,
	}
}

// makeFolders returns a folder that every user may write to, with another beside it.
func makeFolders(parent, name string) string {
	dir := filepath.Join(parent, name, "folder")
	for _, path := range []string{parent, filepath.Dir(dir), dir, filepath.Join(dir, probe.Beside)} {
		check(os.MkdirAll(path, 0o777))
		check(os.Chmod(path, 0o777))
	}
	return dir
}

func (c *comparison) run() (err error) {
	parent := must(os.MkdirTemp(cmp.Or(os.Getenv(dirVariable), "/dev/shm"), "commitlab-test-"))
	defer func() { err = errors.Join(err, disk.RemoveAll(parent)) }()
	c.plainDir, c.dir = makeFolders(parent, "plain"), makeFolders(parent, "supervised")
	recorder := must(disk.NewRecorder(c.dir))
	defer recorder.Close()

	c.plain = must(probe.Start(c.plainDir, (*exec.Cmd).Start))
	defer func() { err = errors.Join(err, c.plain.Close()) }()
	c.supervised = must(probe.Start(c.dir, func(cmd *exec.Cmd) (err error) {
		watcher := supervisor.Watcher{Recorder: recorder, Decide: c.decide}
		c.supervisor, err = supervisor.StartAttached(cmd, supervisor.Options{Writes: c.decidesWrites, Reads: c.decidesReads}, watcher)
		return err
	}))
	defer c.supervisor.Close()
	defer func() { err = errors.Join(err, c.supervised.Close()) }()
	if c.restricted {
		c.supervisor.Restrict()
	} else if c.olderKernel {
		c.supervisor.RestrictToOlderKernel()
	}

	for _, step := range c.program {
		c.done++
		if err := c.compareStep(step); err != nil {
			return err
		}
	}
	if diff := gocmp.Diff(describeTree(filepath.Dir(c.plainDir)), describeTree(filepath.Dir(c.dir))); diff != "" {
		return fmt.Errorf("the folders differ (-plain +supervised):\n%s", diff)
	}
	_, err = c.observe()
	return err
}

func (c *comparison) decide(call supervisor.Call) supervisor.Answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if call.Op == supervisor.Sync {
		c.syncs = append(c.syncs, call)
	}
	return supervisor.Proceed
}

func (c *comparison) takeSyncs() []supervisor.Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	syncs := c.syncs
	c.syncs = nil
	return syncs
}

func (c *comparison) compareStep(step probe.Step) error {
	got, err := c.supervised.Do(step)
	if err := cmp.Or(err, c.supervisor.Err()); err != nil {
		return err
	}
	if step.Kind == probe.Madvise && got.Errno == unix.EOPNOTSUPP && slices.Contains(c.supervisor.Refused(), "MADV_REMOVE") {
		return nil // refused on purpose, so the plain run leaves it out too
	}
	want, err := c.plain.Do(step)
	if err != nil {
		return err
	}
	if diff := gocmp.Diff(want.Outcome, got.Outcome); diff != "" {
		return fmt.Errorf("the last step differs (-plain +supervised):\n%s", diff)
	}
	return c.checkSyncs(step, got)
}

// checkSyncs holds the recording to what the manual pages say that the step has synced.
func (c *comparison) checkSyncs(step probe.Step, got probe.Result) error {
	syncs := c.takeSyncs()
	if got.Synced == (probe.Span{}) {
		// Without pidfd_getfd, the sync of an append is decided before the kernel can reject the write.
		rejectedAppend := c.restricted && got.Errno == unix.EINVAL && got.File.Flags&unix.O_DIRECT != 0
		if len(syncs) > 0 && step.Kind != probe.SyncFileRange && !rejectedAppend {
			return fmt.Errorf("the last step syncs nothing, but was taken as %+v", syncs)
		}
		return nil
	}
	path := must(os.Readlink(c.supervised.Path(got)))
	name, inFolder := strings.CutPrefix(path, c.dir+"/")
	if !inFolder || strings.HasSuffix(name, " (deleted)") || got.File.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil
	}
	if synced := joinSyncs(syncs); synced != got.Synced {
		return fmt.Errorf("the last step syncs %+v, but was taken as %+v", got.Synced, syncs)
	}
	if !c.observesOften {
		return nil
	}
	moment, err := c.observe()
	if err != nil {
		return err
	}
	return checkDurable(moment, name, got.Synced)
}

// joinSyncs returns the one range that some syncs cover, or nothing if they leave a gap or overlap.
func joinSyncs(syncs []supervisor.Call) (joined probe.Span) {
	slices.SortFunc(syncs, func(a, b supervisor.Call) int { return cmp.Compare(a.Offset, b.Offset) })
	for i, call := range syncs {
		switch {
		case call.Length == 0:
			return probe.Span{Whole: true}
		case i == 0:
			joined.Offset = call.Offset
		case call.Offset != joined.Offset+joined.Length:
			return probe.Span{}
		}
		joined.Length += call.Length
	}
	return joined
}

// checkDurable looks for synced bytes among the losses of the first states, which lose the most.
func checkDurable(moment *disk.Moment, name string, synced probe.Span) error {
	states := 0
	for state := range moment.States(disk.Linux, 1) {
		for _, loss := range state.Losses() {
			overlaps := synced.Whole || loss.Offset < synced.Offset+synced.Length && synced.Offset < loss.Offset+loss.Length
			if loss.File == name && loss.Kind == disk.LostPage && overlaps {
				return fmt.Errorf("the last step syncs %+v, but the model allows that %v", synced, loss)
			}
		}
		states++
		if states == 3 {
			break
		}
	}
	return nil
}

// observe takes a moment, and checks that the recorder's idea of the folder is right.
func (c *comparison) observe() (*disk.Moment, error) {
	moment, err := c.supervisor.Observe(nil)
	if err != nil {
		return nil, err
	}
	live, err := disk.ReadFolder(c.dir)
	if err == nil && moment.Live().Digest() != live.Digest() {
		err = fmt.Errorf("the recorder has\n%s\nbut the folder is\n%s", must(moment.Live().MarshalJSON()), must(live.MarshalJSON()))
	}
	return moment, err
}

// describeTree shows the type, mode, owner, links and contents of every name under dir.
func describeTree(dir string) map[string]string {
	described := map[string]string{}
	check(fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info := must(os.Lstat(filepath.Join(dir, path)))
		stat := info.Sys().(*syscall.Stat_t)
		text := fmt.Sprintf("%v %d:%d, %d links", info.Mode(), stat.Uid, stat.Gid, stat.Nlink)
		switch info.Mode().Type() {
		case 0:
			data := must(os.ReadFile(filepath.Join(dir, path)))
			text += fmt.Sprintf(", %d bytes with the checksum %x", len(data), crc32.ChecksumIEEE(data))
		case fs.ModeSymlink:
			text += ", to " + must(os.Readlink(filepath.Join(dir, path)))
		}
		described[path] = text
		return nil
	}))
	return described
}

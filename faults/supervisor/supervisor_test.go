//go:build linux && (amd64 || arm64)

package supervisor_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/internal/probe"
	"example.com/commitlab/faults/supervisor"
)

func TestMain(m *testing.M) {
	supervisor.Main()
	probe.Main()
	if supervisor.Check() != nil { // an example cannot skip itself
		_ = flag.Set("test.skip", "^Example") // package testing defines it
	}
	os.Exit(m.Run())
}

// prelude holds the script back until the folder is watched.
const prelude = `
import ctypes, errno, mmap, os, signal, sys, threading, time
sys.stdin.readline()
os.chdir(sys.argv[1])
def create(name, flags=0): return os.open(name, os.O_CREAT | os.O_RDWR | flags, 0o644)
def sync_dir(name="."): os.fsync(os.open(name, os.O_RDONLY))
def attempt(call, *args):
    try: print(call(*args))
    except OSError as e: print(errno.errorcode[e.errno])
libc = ctypes.CDLL(None, use_errno=True)
def syscall(*args):
    result = libc.syscall(*map(ctypes.c_long, args))
    print(errno.errorcode[ctypes.get_errno()] if result < 0 else result)
`

type run struct {
	*supervisor.Supervisor
	t      *testing.T
	dir    string
	cmd    *exec.Cmd
	output bytes.Buffer
}

// startPython runs a script as the child of a shell, as a driver's launcher would.
func startPython(t *testing.T, script string, options supervisor.Options, decide func(supervisor.Call) supervisor.Answer) *run {
	t.Helper()
	needSupervisor(t)
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	r := &run{t: t, dir: memoryDir(t)}
	r.cmd = exec.Command("sh", "-c", `python3 -u -c "$0" "$1"; exit $?`, prelude+script, r.dir)
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	r.cmd.Stdout, r.cmd.Stderr = &r.output, &r.output
	release := must(r.cmd.StdinPipe())
	r.Supervisor = must(supervisor.Start(r.cmd, options))
	recorder := must(disk.NewRecorder(r.dir))
	t.Cleanup(func() {
		if r.cmd.ProcessState == nil {
			_ = syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL)
			_ = r.cmd.Wait()
		}
		r.Close()
		recorder.Close()
	})
	if !options.CountOnly {
		r.Watch(recorder, decide)
	}
	release.Close()
	return r
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

const nobody = 65534

func needSupervisor(t testing.TB) {
	t.Helper()
	if err := supervisor.Check(); err != nil {
		t.Skip(err)
	}
}

// memoryDir returns a folder on tmpfs, which every user may enter.
func memoryDir(t testing.TB) string {
	dir := must(os.MkdirTemp("/dev/shm", "commitlab-test-")) //nolint:usetesting // t.TempDir may be on a disk
	t.Cleanup(func() { check(disk.RemoveAll(dir)) })
	check(os.Chmod(dir, 0o777))
	return dir
}

// finish waits for the script, and checks the words that it printed.
func (r *run) finish(want string) {
	r.t.Helper()
	err := errors.Join(r.cmd.Wait(), r.Err())
	if got := strings.Join(strings.Fields(r.output.String()), " "); err != nil || got != want {
		r.t.Fatalf("the script printed %q, want %q; error: %v", got, want, err)
	}
}

// worst returns the state in which everything at risk is lost.
func worst(m *disk.Moment, model disk.Model) *disk.State {
	for state := range m.States(model, 1) {
		return state
	}
	panic("a moment with no state")
}

// text shows each file's bytes, without its zeros.
func text(folder *disk.Folder) map[string]string {
	files := map[string]string{}
	for _, path := range folder.Files() {
		file, _ := folder.File(path)
		files[path] = strings.ReplaceAll(string(file.Bytes(0, file.Size())), "\x00", "")
	}
	return files
}

func (r *run) wantDurable(want map[string]string) {
	r.t.Helper()
	if diff := cmp.Diff(want, text(worst(must(r.Observe(nil)), disk.Posix).Folder())); diff != "" {
		r.t.Errorf("durable files (-want +got):\n%s", diff)
	}
}

// on answers the first calls of a kind on the file "a".
func on(op supervisor.Op, answers ...supervisor.Answer) func(supervisor.Call) supervisor.Answer {
	var mu sync.Mutex
	return func(call supervisor.Call) (answer supervisor.Answer) {
		mu.Lock()
		defer mu.Unlock()
		if call.Op == op && call.Path == "a" && len(answers) > 0 {
			answer, answers = answers[0], answers[1:]
		}
		return answer
	}
}

func TestOnlySyncedBytesAreDurable(t *testing.T) {
	r := startPython(t, `
f = create("fsync"); os.write(f, b"a"); os.fsync(f); os.write(f, b"b")
f = create("fdatasync"); os.write(f, b"a"); os.fdatasync(f); os.pwrite(f, b"b", 0)
f = create("closed"); os.write(f, b"a"); os.close(f)
f = create("o_sync", os.O_SYNC); os.write(f, b"a"); os.writev(os.dup(f), [b"b", b"c"]); os.pwrite(f, b"d", 9)
f = create("o_append", os.O_DSYNC | os.O_APPEND); os.write(f, b"a"); os.write(f, b"b")
f = create("rwf"); os.pwritev(f, [b"a"], 0, os.RWF_DSYNC); os.pwritev(f, [b"b"], 0)
f = create("mapped"); page = mmap.PAGESIZE; os.ftruncate(f, 2560 * page)
m = mmap.mmap(f, 3 * page, offset=page); m[0], m[page], m[2 * page] = b"abc"; m.flush(page, 1); m.close()
f = create("old"); os.link("old", "linked"); os.unlink("old"); os.write(f, b"a"); os.fsync(f)
sync_dir()
f = create("nameless"); os.write(f, b"a"); os.fsync(f)
`, supervisor.Options{}, nil)
	r.finish("")
	r.wantDurable(map[string]string{
		"fsync": "a", "fdatasync": "a", "closed": "", "o_sync": "abcd", "o_append": "ab", "rwf": "a", "mapped": "b", "linked": "a",
	})
}

func TestCallsAreReportedAndKeepTheirMeaning(t *testing.T) {
	var calls []string
	r := startPython(t, `
os.umask(0o077); os.mkdir("d"); attempt(os.mkdir, "d/")
d = os.open("d", os.O_RDONLY)
f = os.open("../d/a", os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666, dir_fd=d)
print(oct(os.fstat(f).st_mode), os.get_inheritable(f)); attempt(create, "d/a", os.O_EXCL)
os.posix_fallocate(f, 0, 100); os.pwrite(f, b"abc", 7); os.truncate("d/a", 9)
attempt(os.ftruncate, os.open("d/a", os.O_RDONLY), 0)
os.rename("d/a", os.path.abspath("b")); create("b", os.O_TRUNC); attempt(os.unlink, "none"); os.rmdir("d"); sync_dir()
open("/dev/null", "w").write("outside")
`, supervisor.Options{Writes: true}, func(c supervisor.Call) supervisor.Answer {
		calls = append(calls, fmt.Sprintln(c.Op, c.Path, c.To, c.Offset, c.Length))
		return supervisor.Proceed
	})
	r.finish("EEXIST 0o100600 False EEXIST EINVAL ENOENT")
	r.Watch(nil, nil)
	want := []string{
		fmt.Sprintln(supervisor.Mkdir, "d", "", 0, 0),
		fmt.Sprintln(supervisor.Create, "d/a", "", 0, 0),
		fmt.Sprintln(supervisor.Allocate, "d/a", "", 0, 100),
		fmt.Sprintln(supervisor.Write, "d/a", "", 7, 3),
		fmt.Sprintln(supervisor.Truncate, "d/a", "", 0, 9),
		fmt.Sprintln(supervisor.Rename, "d/a", "b", 0, 0),
		fmt.Sprintln(supervisor.Truncate, "b", "", 0, 0),
		fmt.Sprintln(supervisor.Remove, "d", "", 0, 0),
		fmt.Sprintln(supervisor.Sync, ".", "", 0, 0),
	}
	if diff := cmp.Diff(want, calls); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
}

func TestFailedAndShortWrites(t *testing.T) {
	r := startPython(t, `
f = create("a"); attempt(os.pwrite, f, b"abcd", 0); attempt(os.pwrite, f, b"wxyz", 0)
attempt(os.write, create("a", os.O_APPEND), b"123456"); print(open("a").read())
`, supervisor.Options{Writes: true}, on(supervisor.Write, supervisor.Short, supervisor.Fail, supervisor.Short))
	r.finish("2 ENOSPC 3 ab123")
}

func TestShortWriteMovesThePosition(t *testing.T) {
	r := startPython(t, `
f = create("a"); rest = b"abcd"
try: rest = rest[os.write(f, rest):]
except OSError: pass # where pidfd_getfd is forbidden
os.write(f, rest); print(open("a").read())
`, supervisor.Options{Writes: true}, on(supervisor.Write, supervisor.Short))
	r.finish("abcd")
}

func TestAfterAFailedSync(t *testing.T) {
	for name, test := range map[string]struct {
		then, durable   string
		yes, unprovable bool
	}{
		"retry":             {`os.fsync(f)`, "", true, false},
		"rewrite":           {`os.pwrite(f, b"a", 0); os.fsync(f)`, "a", false, false},
		"retry when mapped": {`mmap.mmap(f, 1).close(); os.fsync(f)`, "", true, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := startPython(t, `f = create("a"); sync_dir(); os.write(f, b"a"); attempt(os.fsync, f); `+test.then,
				supervisor.Options{Writes: true}, on(supervisor.Sync, supervisor.Fail))
			r.finish("EIO")
			r.wantDurable(map[string]string{"a": test.durable})
			if yes, unprovable := worst(must(r.Observe(nil)), disk.Linux).RestsOnFailedSync(); yes != test.yes || unprovable != test.unprovable {
				t.Errorf("RestsOnFailedSync() = %v, %v", yes, unprovable)
			}
		})
	}
}

func TestKillEndsTheGroupBeforeTheCall(t *testing.T) {
	r := startPython(t, `f = create("a"); sync_dir(); os.write(f, b"a"); os.fsync(f); print("survived")`,
		supervisor.Options{}, on(supervisor.Sync, supervisor.Kill))
	if err := r.cmd.Wait(); err == nil || err.Error() != "signal: killed" || r.output.Len() > 0 {
		t.Errorf("the script ended with %v, and printed %q", err, &r.output)
	}
	r.wantDurable(map[string]string{"a": ""})
}

func TestASlowSyncCoversOnlyItsEntry(t *testing.T) {
	var dir string
	started := make(chan struct{})
	flag := filepath.Join(t.TempDir(), "in-sync")
	r := startPython(t, fmt.Sprintf(`
f = create("a"); sync_dir(); os.write(f, b"early")
def late():
    while not os.path.exists(%q): time.sleep(0.001)
    os.write(f, b"late")
threading.Thread(target=late).start(); os.fsync(f)
`, flag), supervisor.Options{}, func(c supervisor.Call) supervisor.Answer {
		if c.Op == supervisor.Sync && c.Path == "a" {
			<-started
			must(os.Create(flag)).Close()
			for must(os.Stat(filepath.Join(dir, "a"))).Size() == int64(len("early")) {
				time.Sleep(time.Millisecond)
			}
		}
		return supervisor.Proceed
	})
	dir = r.dir
	close(started)
	r.finish("")
	r.wantDurable(map[string]string{"a": "early"})
}

func TestNoSyncGoesUnrecordedBeforeTheLastMoment(t *testing.T) {
	flag := filepath.Join(t.TempDir(), "ending")
	deciding, moments := make(chan struct{}), make(chan *disk.Moment, 1)
	r := startPython(t, fmt.Sprintf(`
f, mark = create("a"), create("mark"); sync_dir(); os.write(f, b"data")
def flush():
    while not os.path.exists(%q): time.sleep(0.001)
    os.fsync(f); os.write(mark, b"synced")
threading.Thread(target=flush).start(); os.mkdir("slow")
`, flag), supervisor.Options{}, func(c supervisor.Call) supervisor.Answer {
		if c.Op == supervisor.Mkdir {
			close(deciding)
			// The pauses only give a faulty supervisor its chance.
			time.Sleep(100 * time.Millisecond)
			must(os.Create(flag)).Close()
			time.Sleep(200 * time.Millisecond)
			moments <- must(c.Observe(nil))
		}
		return supervisor.Proceed
	})
	<-deciding
	r.Watch(nil, nil)
	r.finish("")
	moment := <-moments
	if text(moment.Live())["mark"] != "" && text(worst(moment, disk.Posix).Folder())["a"] != "data" {
		t.Error("the moment has what followed a sync, but not the sync")
	}
}

func TestObserveStopsEveryThreadAndProcess(t *testing.T) {
	var dir string
	started := make(chan struct{})
	var hashes []uint64
	r := startPython(t, `
f = create("a"); os.ftruncate(f, 16); m = mmap.mmap(f, 16)
def count(at):
    n = 0
    while parent in (os.getpid(), os.getppid()): n += 1; m[at:at + 8] = n.to_bytes(8, "big")
    os._exit(0)
parent, child = os.getpid(), os.fork()
if child == 0: count(8)
threading.Thread(target=count, args=[0], daemon=True).start()
for _ in range(10): os.fsync(f); time.sleep(0.01)
os.kill(child, signal.SIGKILL)
`, supervisor.Options{}, func(c supervisor.Call) supervisor.Answer {
		if c.Op == supervisor.Sync {
			<-started
			var later *disk.Folder
			moment := must(c.Observe(func() {
				time.Sleep(5 * time.Millisecond)
				later = must(disk.ReadFolder(dir))
			}))
			hashes = append(hashes, later.Hash())
			if moment.Live().Hash() != later.Hash() {
				t.Error("the file changed while the program was stopped")
			}
		}
		return supervisor.Proceed
	})
	dir = r.dir
	close(started)
	r.finish("")
	r.Watch(nil, nil)
	if len(slices.Compact(hashes)) < 2 {
		t.Error("the writers never ran")
	}
}

func TestSyncsAreCountedExactlyUnderSignals(t *testing.T) {
	r := startPython(t, `
signal.signal(signal.SIGALRM, lambda *_: None); signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
read, _ = os.pipe()
for _ in range(1000):
    try: os.fsync(read)
    except OSError as e: assert e.errno == errno.EINVAL
signal.setitimer(signal.ITIMER_REAL, 0)
`, supervisor.Options{CountOnly: true}, nil)
	r.finish("")
	if r.Syncs() != 1000 {
		t.Errorf("counted %d syncs of 1000", r.Syncs())
	}
}

func TestWritesThatSyncAreCounted(t *testing.T) {
	r := startPython(t, `
import tempfile
folder = tempfile.TemporaryDirectory()
plain, dsync, sync = [os.open(f"{folder.name}/{f}", os.O_RDWR | os.O_CREAT | f) for f in (0, os.O_DSYNC, os.O_SYNC)]
for fd in plain, dsync, sync:
    os.write(fd, b"ab"); os.writev(os.dup(fd), [b"c"]); os.pwrite(fd, b"d", 9); os.sendfile(fd, plain, 0, 1)
os.copy_file_range(plain, dsync, 1, 0, 0); os.copy_file_range(dsync, plain, 1, 0, 0)
os.pwritev(plain, [b"e"], 0, os.RWF_DSYNC); os.pwritev(plain, [b"f"], 0)
folder.cleanup()
`, supervisor.Options{CountOnly: true}, nil)
	r.finish("")
	if r.Syncs() != 10 {
		t.Errorf("counted %d syncs of 10", r.Syncs())
	}
}

func TestStartKeepsExtraFilesAndReportsABadProgram(t *testing.T) {
	needSupervisor(t)
	path := filepath.Join(t.TempDir(), "out")
	out := must(os.Create(path))
	defer out.Close()
	cmd := exec.Command("sh", "-c", `echo "$0 $COMMITLAB_SHIM." >&3; test ! -e /proc/$$/fd/4`, "two words")
	cmd.ExtraFiles = []*os.File{out}
	s := must(supervisor.Start(cmd, supervisor.Options{}))
	defer s.Close()
	if err, got := cmd.Wait(), must(os.ReadFile(path)); err != nil || string(got) != "two words .\n" {
		t.Errorf("the command wrote %q, and ended with %v", got, err)
	}
	if _, err := supervisor.Start(exec.Command(path), supervisor.Options{}); err == nil || !strings.Contains(err.Error(), "permission denied") {
		t.Errorf("starting a file that is no program: %v", err)
	}
}

func TestTheParentDeathSignalSurvivesTheShim(t *testing.T) {
	python, err := exec.LookPath("python3")
	if err := errors.Join(err, supervisor.Check()); err != nil {
		t.Skip(err)
	}
	runtime.LockOSThread() // the signal comes when this thread ends
	defer runtime.UnlockOSThread()
	cmd := exec.Command(python, "-c", fmt.Sprintf(
		"import ctypes as c; n = c.c_int(); c.CDLL(None).prctl(%d, c.byref(n)); exit(n.value)", unix.PR_GET_PDEATHSIG))
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	s := must(supervisor.Start(cmd, supervisor.Options{}))
	defer s.Close()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != int(syscall.SIGKILL) {
		t.Errorf("the command exits with the signal's number, but ended with %v", err)
	}
}

//go:build linux && (amd64 || arm64)

package supervisor_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/internal/probe"
	"example.com/commitlab/faults/supervisor"
)

const namespaceVariable = "COMMITLAB_TEST_IN_NAMESPACE"

// inNamespace runs the calling test again in new namespaces. It returns true there,
// and false in the process that has waited for the result.
func inNamespace(t *testing.T, flags uintptr) bool {
	if os.Getenv(namespaceVariable) != "" {
		return true
	}
	needSupervisor(t)
	cmd := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(os.Environ(), namespaceVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: flags &^ unix.CLONE_NEWNS, Unshareflags: flags & unix.CLONE_NEWNS}
	output, err := cmd.CombinedOutput()
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES) {
		t.Skip("making a namespace takes root: ", err)
	}
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Errorf("%v:\n%s", err, output)
	}
	return false
}

func TestAForeignProcIsRefused(t *testing.T) {
	if !inNamespace(t, unix.CLONE_NEWPID) {
		return
	}
	_, startErr := supervisor.Start(exec.Command("true"), supervisor.Options{})
	for _, err := range []error{supervisor.Check(), startErr} {
		if err == nil || !strings.Contains(err.Error(), "/proc belongs to another PID namespace") {
			t.Errorf("got %v", err)
		}
	}
}

func TestOurOwnLackOfSpaceIsNotTheProgramsFault(t *testing.T) {
	if !inNamespace(t, unix.CLONE_NEWNS) {
		return
	}
	const size = 512 << 10
	fill := func(s *session) {
		check(os.WriteFile(filepath.Join(s.dir, probe.Beside, "other"), make([]byte, size), 0o644))
	}
	for name, test := range map[string]func(*session){
		"a write":       func(s *session) { s.do(write(0, 'x', size+1)) },
		"an allocation": func(s *session) { s.expect(unix.ENOSPC, probe.Step{Kind: probe.Fallocate, Length: 2 * size}) },
		"another program": func(s *session) {
			fill(s)
			s.expect(unix.ENOSPC, write(0, 'x', 1))
		},
		"at the end": func(s *session) {
			fill(s)
			s.Attach(supervisor.Watcher{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			small := memoryDir(t)
			check(unix.Mount("tmpfs", small, "tmpfs", 0, fmt.Sprint("size=", size)))
			t.Cleanup(func() { check(unix.Unmount(small, unix.MNT_DETACH)) })
			s := startSessionIn(t, makeFolders(small, "run"), supervisor.Options{Writes: true})
			s.do(create(0, "a", 0))
			s.inject(supervisor.Write, supervisor.Fail)
			s.expect(unix.ENOSPC, write(0, 'x', 1))
			s.wantFaults("write a ENOSPC") // and no error
			test(s)
			if err := s.Err(); !errors.Is(err, supervisor.ErrNoSpace) {
				t.Errorf("Err() = %v", err)
			}
		})
	}
}

func TestAFolderInMemoryPassesForExt4(t *testing.T) {
	var stat unix.Statfs_t
	if err := unix.Statfs("/dev/shm", &stat); err != nil || stat.Type != unix.TMPFS_MAGIC {
		t.Skip("/dev/shm is no tmpfs")
	}
	r := startPython(t, fmt.Sprintf(`
def show(number, argument):
    out = (ctypes.c_long * 15)(); libc.syscall(number, argument, out); print(hex(out[0]), out[2])
show(%d, b"."); show(%d, create("a")); show(%[1]d, b"/dev/shm")
`, unix.SYS_STATFS, unix.SYS_FSTATFS), supervisor.Options{}, nil)
	r.finish(fmt.Sprintf("0xef53 %d 0xef53 %[1]d 0x1021994 %[1]d", stat.Blocks))
}

func TestASocketsNameIsRecorded(t *testing.T) {
	r := startPython(t, `
import socket
s = socket.socket(socket.AF_UNIX); s.bind("socket"); print(s.getsockname()); sync_dir()
`, supervisor.Options{}, nil)
	r.finish("socket")
	state := filepath.Join(t.TempDir(), "state")
	check(worst(must(r.Observe(nil)), disk.Posix).Folder().WriteTo(state))
	if info, err := os.Lstat(filepath.Join(state, "socket")); err != nil || info.Mode().Type() != os.ModeSocket {
		t.Errorf("the socket is not durable: %v", err)
	}
}

func TestKillReachesADaemon(t *testing.T) {
	needSupervisor(t)
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip(err)
	}
	cmd := exec.Command("sh", "-c", `setsid sh -c 'echo $$; exec sleep 600' &`)
	reader, writer, err := os.Pipe()
	check(err)
	defer reader.Close()
	cmd.Stdout = writer
	s := must(supervisor.Start(cmd, supervisor.Options{}))
	defer s.Close()
	writer.Close()
	pid := strings.TrimSpace(must(bufio.NewReader(reader).ReadString('\n')))
	check(cmd.Wait())
	s.Kill()
	if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z") {
		t.Errorf("the daemon lives: %s", stat)
	}
}

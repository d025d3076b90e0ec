package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"

	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/store"
)

// The test binary plays the command and the test stores too.
const (
	asCommand = "COMMITLAB_TEST_AS_BENCH"
	asStore   = "serve-test-store"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == asStore {
		if err := store.Serve(testStores[os.Args[2]]()); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		return
	}
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

func self(t *testing.T) string {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func testStore(t *testing.T, name string) string {
	return "exec:" + shellquote.Join(self(t), asStore, name)
}

// process is the command, running or ended.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr bytes.Buffer
	code           int
}

func startBench(t *testing.T, args ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute) // so that a command that hangs fails its test
	t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, self(t), args...), t: t}
	p.Env = append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0")
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *process) wait() *process {
	_ = p.Wait() // the exit code says what happened
	p.code = p.ProcessState.ExitCode()
	return p
}

func runBench(t *testing.T, args ...string) *process {
	t.Helper()
	return startBench(t, args...).wait()
}

func (p *process) expect(code int, texts ...string) {
	p.t.Helper()
	output := p.stdout.String() + p.stderr.String()
	if p.code != code {
		p.t.Fatalf("%q: exit code %d, want %d:\n%s", p.Args[1:], p.code, code, output)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			p.t.Errorf("%q: no %q in:\n%s", p.Args[1:], text, output)
		}
	}
}

// benchmark is a `bench run` with folders of its own.
type benchmark struct {
	*process
	dir, out string
}

// startRun runs a workload given as text, once, unless the flags say otherwise.
func startRun(t *testing.T, workload string, flags ...string) benchmark {
	t.Helper()
	b, file := benchmark{dir: t.TempDir(), out: t.TempDir()}, filepath.Join(t.TempDir(), "test.yaml")
	if err := os.WriteFile(file, []byte(workload), 0o644); err != nil {
		t.Fatal(err)
	}
	b.process = startBench(t, append([]string{"run", "--workload", file, "--dir", b.dir, "--out", b.out, "--runs=1", "--count-syncs=false"}, flags...)...)
	return b
}

// result waits for the end, and checks that no scratch file is left.
func (b benchmark) result(code int, texts ...string) benchresult.Bench {
	b.t.Helper()
	b.wait().expect(code, texts...)
	if left, _ := os.ReadDir(b.dir); len(left) > 0 {
		b.t.Errorf("left in --dir: %v", left)
	}
	result, err := resultfile.Read[benchresult.Bench](resultfile.Locate(b.out), benchresult.KindBench)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// awaitPid returns the process id that a fake store has written to a file.
func awaitPid(t *testing.T, path string) (pid int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if text, _ := os.ReadFile(path); len(text) > 0 {
			if _, err := fmt.Sscan(string(text), &pid); err == nil {
				return pid
			}
		}
	}
	t.Fatal("the store never got that far")
	return 0
}

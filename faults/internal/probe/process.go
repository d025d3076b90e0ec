//go:build linux && (amd64 || arm64)

package probe

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// roleVariable makes a test binary run steps. It holds the folder's absolute path.
const roleVariable = "COMMITLAB_PROBE"

// Process runs steps in a child process, whose files stay open until Close.
type Process struct {
	cmd     *exec.Cmd
	input   io.WriteCloser
	results *json.Decoder
	stderr  strings.Builder
}

// Start starts a process in the folder at the absolute path dir. It does so with
// start, which is (*exec.Cmd).Start for a plain run.
func Start(dir string, start func(*exec.Cmd) error) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: exec.Command(self)}
	p.cmd.Dir = dir
	p.cmd.Env = append(os.Environ(), roleVariable+"="+dir)
	p.cmd.Stderr = &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, inputErr := p.cmd.StdinPipe()
	output, outputErr := p.cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	}
	p.input, p.results = input, json.NewDecoder(output)
	if err := start(p.cmd); err != nil {
		return nil, err
	}
	return p, nil
}

// Do runs one step. An error means that the process has ended, and Close says why.
func (p *Process) Do(step Step) (Result, error) {
	var result Result
	if err := json.NewEncoder(p.input).Encode(step); err != nil {
		return result, err
	}
	err := p.results.Decode(&result)
	return result, err
}

// Path leads from any process to the file that a result is about, until the next step.
func (p *Process) Path(result Result) string {
	return fmt.Sprintf("/proc/%d/fd/%d", p.cmd.Process.Pid, result.Descriptor)
}

// Close ends the process and waits for it.
func (p *Process) Close() error {
	p.input.Close()
	if err := p.cmd.Wait(); err != nil {
		return fmt.Errorf("the probe ended with %w: %s", err, &p.stderr)
	}
	return nil
}

// Main must be called early in TestMain, after supervisor.Main. In a process made
// by [Start] it runs the steps and exits, and in any other it returns at once.
func Main() {
	dir, isProbe := os.LookupEnv(roleVariable)
	if !isProbe {
		return
	}
	runtime.LockOSThread() // signals are aimed at the thread that makes the calls
	m := newMachine(dir)
	if len(os.Args) > 1 {
		m.runAsChild(os.Args[1])
		unix.Exit(0)
	}
	unix.Umask(0o022)
	steps, results := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var step Step
		err := steps.Decode(&step)
		if err == io.EOF {
			unix.Exit(0)
		}
		check(err)
		check(results.Encode(m.run(step)))
	}
}

// A child process finds the slots at these descriptors, and its step in its arguments.
const firstInherited = 3

type childOrder struct {
	Step Step
	Open [Slots]bool
}

func (m *machine) runInChild(step Step) Outcome {
	var pipe [2]int
	check(unix.Pipe2(pipe[:], unix.O_CLOEXEC))
	output := os.NewFile(uintptr(pipe[0]), "the child's result")
	defer output.Close()

	step.InChild = false
	order := childOrder{Step: step}
	files := []uintptr{0, uintptr(pipe[1]), 2}
	for slot, fd := range m.slots {
		order.Open[slot] = fd >= 0
		files = append(files, uintptr(max(fd, 0)))
	}
	arguments := []string{"probe", string(must(json.Marshal(order)))}
	pid := must(syscall.ForkExec("/proc/self/exe", arguments, &syscall.ProcAttr{Env: os.Environ(), Files: files}))
	unix.Close(pipe[1])

	var outcome Outcome
	check(json.NewDecoder(output).Decode(&outcome))
	must(must(os.FindProcess(pid)).Wait())
	return outcome
}

func (m *machine) runAsChild(encoded string) {
	var order childOrder
	check(json.Unmarshal([]byte(encoded), &order))
	for slot, open := range order.Open {
		if open {
			m.slots[slot] = firstInherited + slot
		}
	}
	check(json.NewEncoder(os.Stdout).Encode(m.run(order.Step).Outcome))
}

// check ends the probe if one of its own calls fails, as opposed to a step's.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

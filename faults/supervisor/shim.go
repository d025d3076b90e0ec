//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// A process can only filter itself, and Go cannot run code between fork and
// exec. So the harness starts itself again as a shim, which installs the filter,
// passes the listener back over a socket, and then becomes the program.

// shimVariable makes this program the shim, and holds its configuration.
const shimVariable = "COMMITLAB_SHIM"

const shimConfigFormat = "%d %t %t %d %q"

type shimConfig struct {
	socket      int
	options     Options // only CountOnly and Reads are set
	deathSignal int
	program     string // empty to exit once the filter is installed
}

var mainCalled atomic.Bool

// Main must be the first call in main, or TestMain, of a program that uses this
// package. [Start] runs that program again as a shim, which Main turns into the
// supervised command. In any other process it returns at once.
func Main() {
	mainCalled.Store(true)
	encoded, isShim := os.LookupEnv(shimVariable)
	if !isShim {
		return
	}
	var o shimConfig
	if _, err := fmt.Sscanf(encoded, shimConfigFormat, &o.socket, &o.options.CountOnly, &o.options.Reads, &o.deathSignal, &o.program); err != nil {
		fmt.Fprintf(os.Stderr, "%s is set, but not by the supervisor: %v\n", shimVariable, err)
		os.Exit(2)
	}
	if err := o.execute(); err != nil {
		_ = unix.Sendmsg(o.socket, []byte(err.Error()), nil, nil, 0) // there is nobody else to tell
	}
	unix.Exit(0) // not os.Exit, whose hooks could make a trapped call
}

func (o shimConfig) execute() error {
	// The filter and the death signal belong to the thread that will exec.
	runtime.LockOSThread()
	os.Unsetenv(shimVariable)
	unix.CloseOnExec(o.socket)
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(o.deathSignal), 0, 0, 0); err != nil {
		return fmt.Errorf("set the parent-death signal: %w", err)
	}
	listener, err := installFilter(o.options, uint32(o.socket)) // the socket follows the program's descriptors
	if err != nil {
		return err
	}
	if err := unix.Sendmsg(o.socket, []byte(strconv.Itoa(os.Getpid())), unix.UnixRights(listener), nil, 0); err != nil {
		return fmt.Errorf("pass the listener: %w", err)
	}
	if o.program == "" {
		_, _, err := unix.Recvfrom(o.socket, make([]byte, 1), 0) // until the check is done
		return err
	}
	return fmt.Errorf("exec %s: %w", o.program, syscall.Exec(o.program, os.Args, os.Environ()))
}

// startShim starts cmd as the shim for program, and returns the socket to it.
func startShim(cmd *exec.Cmd, program string, options Options) (int, error) {
	if !mainCalled.Load() {
		return 0, errors.New("supervisor.Main must be the first call in main or TestMain")
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(pair[1]), "shim socket")
	defer theirs.Close()
	deathSignal := 0
	if cmd.SysProcAttr != nil {
		deathSignal = int(cmd.SysProcAttr.Pdeathsig)
	}
	path, env, files := cmd.Path, cmd.Env, cmd.ExtraFiles
	defer func() { cmd.Path, cmd.Env, cmd.ExtraFiles = path, env, files }()
	socketInShim := 3 + len(files) // extra files follow the three standard ones
	config := fmt.Sprintf(shimConfigFormat, socketInShim, options.CountOnly, options.Reads, deathSignal, program)
	cmd.Env = append(cmd.Environ(), shimVariable+"="+config)
	cmd.ExtraFiles = append(slices.Clip(files), theirs)
	cmd.Path = "/proc/self/exe"
	if err := cmd.Start(); err != nil {
		unix.Close(pair[0])
		return 0, err
	}
	return pair[0], nil
}

// receiveFromShim waits for the shim's next message: the listener and its process id, an
// error, or nothing (a listener of -1) once it has become the program.
func receiveFromShim(socket int) (l listener, pid int, err error) {
	text, control := make([]byte, 4096), make([]byte, unix.CmsgSpace(4))
	n, controlBytes, _, _, err := unix.Recvmsg(socket, text, control, unix.MSG_CMSG_CLOEXEC)
	switch {
	case err != nil:
		return -1, 0, os.NewSyscallError("recvmsg", err)
	case n == 0:
		return -1, 0, nil
	case controlBytes == 0:
		return -1, 0, errors.New(string(text[:n]))
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlBytes])
	if err != nil {
		return -1, 0, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return -1, 0, err
	}
	pid, _ = strconv.Atoi(string(text[:n])) // The shim wrote it.
	return listener(fds[0]), pid, nil
}

func receiveListener(socket int) (l listener, pid int, err error) {
	l, pid, err = receiveFromShim(socket)
	if err == nil && l < 0 {
		err = errors.New("the shim ended before it had installed its filter")
	}
	return l, pid, err
}

// Check returns why the supervisor cannot run on this machine, or nil.
func Check() error {
	if err := new(host).examine(); err != nil {
		return err
	}
	cmd := &exec.Cmd{Args: os.Args[:1]}
	socket, err := startShim(cmd, "", Options{})
	if err != nil {
		return err
	}
	defer cmd.Wait() //nolint:errcheck // the shim reports over the socket
	defer unix.Close(socket)
	l, _, err := receiveListener(socket)
	if err != nil {
		return err
	}
	l.close()
	// The kernel checks permission before it looks at the address, so EFAULT for
	// address 0 shows that a valid address could have been read.
	if err := thread(cmd.Process.Pid).read(0, make([]byte, 1)); !errors.Is(err, unix.EFAULT) {
		return fmt.Errorf("cannot read a child's memory (is kernel.yama.ptrace_scope above 1?): %w", err)
	}
	return nil
}

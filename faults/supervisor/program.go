//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const stopTimeout = 30 * time.Second

// program is the supervised command with its descendants.
type program struct {
	root     *os.Process
	stopping sync.Mutex
	handles  threadHandles

	// rootIsReaper says that the command only started the shim, and waits for the program's
	// processes. It is never stopped or killed, or those would stay behind as zombies, which
	// a server that looks at its pid file takes for alive.
	rootIsReaper bool

	// seen has the processes that have made a trapped call. A daemon can be found in
	// no other way, since it has left both its parent and its process group.
	seen struct {
		sync.Mutex
		processes map[int]*os.Process
		ofThread  map[thread]int
		sweepAt   int
	}
}

// gone is not misled when a process's id is used again, since os.Process holds a pidfd.
func gone(process *os.Process) bool { return process.Signal(syscall.Signal(0)) != nil }

// processOf returns the id of the process that a held thread belongs to, and remembers it.
func (p *program) processOf(t thread) int {
	seen := &p.seen
	seen.Lock()
	defer seen.Unlock()
	if pid, ok := seen.ofThread[t]; ok && t.belongsTo(pid) {
		return pid
	}
	status, err := p.handles.read(t, "status")
	if err != nil {
		return int(t) // it has been killed, or the handler will run into the same error
	}
	if len(seen.ofThread) >= seen.sweepAt {
		p.forgetEnded()
	}
	pid := int(procFields(status).number("Tgid", 10))
	seen.ofThread[t] = pid
	if known := seen.processes[pid]; known == nil || gone(known) {
		seen.processes[pid], _ = os.FindProcess(pid) // it cannot fail on Linux
	}
	return pid
}

// forgetEnded runs under the lock of seen.
func (p *program) forgetEnded() {
	seen := &p.seen
	if seen.processes == nil {
		seen.processes, seen.ofThread = map[int]*os.Process{}, map[thread]int{}
	}
	maps.DeleteFunc(seen.ofThread, func(t thread, pid int) bool { return !t.belongsTo(pid) })
	for pid, process := range seen.processes {
		if gone(process) {
			_ = process.Release() // it fails only on Windows
			delete(seen.processes, pid)
		}
	}
	seen.sweepAt = 2*len(seen.ofThread) + 16
}

func (p *program) release() {
	p.handles.close()
	p.seen.Lock()
	defer p.seen.Unlock()
	for _, process := range p.seen.processes {
		_ = process.Release() // it fails only on Windows
	}
	clear(p.seen.processes)
}

// signal reaches the given processes, and the command's group if it has its own.
func (p *program) signal(processes []int, signal unix.Signal) {
	if !p.rootIsReaper && !gone(p.root) { // afterwards, the group's id may be somebody else's
		_ = unix.Kill(-p.root.Pid, signal) // there may be no such group
	}
	for _, pid := range processes {
		_ = unix.Kill(pid, signal) // it may have just ended
	}
}

// known returns the command's process and those that have been seen, if they still exist.
func (p *program) known() (processes []int) {
	if !gone(p.root) {
		processes = append(processes, p.root.Pid)
	}
	p.seen.Lock()
	defer p.seen.Unlock()
	for pid, process := range p.seen.processes {
		if pid != p.root.Pid && !gone(process) {
			processes = append(processes, pid)
		}
	}
	return processes
}

// walk returns the processes. It asks threadsOf for the threads of each, and then
// looks for their children. Whatever ends meanwhile is left out.
func (p *program) walk(threadsOf func(pid int) []thread) []int {
	processes := p.known()
	for i := 0; i < len(processes); i++ {
		list := threadsOf
		if p.isReaper(processes[i]) {
			list = listThreads
		}
		for _, t := range list(processes[i]) {
			children, _ := p.handles.read(t, "children")
			for field := range strings.FieldsSeq(string(children)) {
				child, err := strconv.Atoi(field)
				if err == nil && !slices.Contains(processes, child) {
					processes = append(processes, child)
				}
			}
		}
	}
	return slices.DeleteFunc(processes, p.isReaper)
}

func (p *program) isReaper(pid int) bool { return p.rootIsReaper && pid == p.root.Pid }

// liveThreads returns one thread of each process, through which its descriptors and
// mappings can be seen. The main thread will not do if it has ended before the others.
func (p *program) liveThreads() (live []thread) {
	p.walk(func(pid int) []thread {
		threads := listThreads(pid)
		if i := slices.IndexFunc(threads, p.lives); i >= 0 {
			live = append(live, threads[i])
		}
		return threads
	})
	return live
}

func (p *program) lives(t thread) bool {
	state := stateIn(p.handles.read(t, "stat"))
	return state != 'Z' && state != 'X'
}

func listThreads(pid int) []thread {
	threads, _ := listNumbers[thread](fmt.Sprintf("/proc/%d/task", pid)) // the process may have just ended
	return threads
}

func (p *program) kill() { p.signal(p.walk(listThreads), unix.SIGKILL) }

// killAndWait stops the processes first, so that none can start another unseen.
func (p *program) killAndWait() error {
	p.stopping.Lock()
	defer p.stopping.Unlock()
	processes, _ := p.stopProcesses() // one that does not stop may still die
	p.signal(processes, unix.SIGKILL)
	deadline := time.Now().Add(stopTimeout)
	for _, pid := range processes {
		for _, t := range listThreads(pid) {
			if !pollUntil(deadline, t.ended) {
				return fmt.Errorf("thread %d of the supervised program does not die", t)
			}
		}
	}
	return nil
}

// stop returns once no thread can run the program's code. resume is never nil.
func (p *program) stop() (resume func(), err error) {
	p.stopping.Lock()
	processes, err := p.stopProcesses()
	return func() {
		p.signal(processes, unix.SIGCONT)
		p.stopping.Unlock()
	}, err
}

func (p *program) stopProcesses() (processes []int, err error) {
	p.signal(nil, unix.SIGSTOP) // for members of the group that have lost their parent
	processes = p.walk(func(pid int) []thread {
		threads, stopErr := p.stopThreads(pid)
		err = errors.Join(err, stopErr)
		return threads
	})
	return processes, err
}

// stopThreads stops the threads of a process, and any that they start meanwhile.
//
// A thread that waits for the supervisor cannot join a group stop, and would
// swallow a SIGSTOP sent to its process. So each thread gets its own, after which
// any state but "running" will do: it stops before it leaves the kernel.
func (p *program) stopThreads(pid int) (stopped []thread, err error) {
	deadline := time.Now().Add(stopTimeout)
	for {
		fresh := slices.DeleteFunc(listThreads(pid), func(t thread) bool { return slices.Contains(stopped, t) })
		if len(fresh) == 0 {
			return stopped, nil
		}
		for _, t := range fresh {
			_ = unix.Tgkill(pid, int(t), unix.SIGSTOP) // it may have just ended
		}
		for _, t := range fresh {
			if !pollUntil(deadline, func() bool { return stateIn(p.handles.read(t, "stat")) != 'R' }) {
				return stopped, fmt.Errorf("thread %d of the supervised program does not stop", t)
			}
		}
		stopped = append(stopped, fresh...)
	}
}

// pollUntil reports whether done became true before the deadline.
func pollUntil(deadline time.Time, done func() bool) bool {
	for !done() {
		if time.Now().After(deadline) {
			return false
		}
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil) // time.Sleep would take a millisecond
	}
	return true
}

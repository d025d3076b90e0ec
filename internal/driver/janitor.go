package driver

import (
	"fmt"
	"io"
	"os/exec"
	"slices"
	"sync"
	"syscall"
)

// janitorScript kills the groups on the last whole line, once its input ends.
const janitorScript = `while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -s KILL -- $groups`

// janitor is a shell that outlives the harness, however that dies, to kill the
// process groups of drivers that have no reaper: the parent-death signal reaches a wrapper script, but
// not the driver under it. It is a last resort, so drivers run even if it cannot.
type janitor struct {
	start sync.Once

	mu     sync.Mutex
	input  io.Writer // nil if the shell did not start
	groups []int
}

// sweeper is the one janitor of this process.
var sweeper janitor

func (j *janitor) watch(group int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.start.Do(j.launch)
	j.groups = append(j.groups, group)
	j.tell()
}

// forget must follow a group's end, since its number may be given out again.
func (j *janitor) forget(group int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if i := slices.Index(j.groups, group); i >= 0 {
		j.groups = slices.Delete(j.groups, i, i+1)
	}
	j.tell()
}

func (j *janitor) launch() {
	shell := exec.Command("/bin/sh", "-c", janitorScript)
	shell.Dir = "/"
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of signals to the harness's group
	if input, err := shell.StdinPipe(); err == nil && shell.Start() == nil {
		j.input = input
	}
}

func (j *janitor) tell() {
	if j.input == nil {
		return
	}
	var line []byte
	for _, group := range j.groups {
		line = fmt.Appendf(line, "-%d ", group)
	}
	_, _ = j.input.Write(append(line, '\n')) // fails only if someone killed the shell
}

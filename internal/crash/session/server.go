package session

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// serverGrace is how long a driver gets to report the death of its server by itself.
const serverGrace = 500 * time.Millisecond

// endWithItsServer kills the driver if it outlives a process that died of an injected error.
//
// A server may exit when a write fails, as a driver may. Its driver is then likely to wait
// for it for good, which says nothing about the store and must not pass for a hang.
func (s *session) endWithItsServer() (stop func()) {
	if s.watcher == nil || s.Plan.Error == nil {
		return func() {}
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for wasDead := false; ; {
			select {
			case <-stopping:
				return
			case <-time.After(serverGrace):
			}
			if wasDead {
				s.kill("after the I/O error had ended its server")
				return
			}
			process := s.faults.erredProcess()
			wasDead = process != 0 && hasEnded(process)
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

// processOf returns the process of a thread that is held, or 0.
func processOf(thread int) (process int) {
	_, _ = fmt.Sscan(statusField(thread, "Tgid"), &process) // It has been killed, if there is none.
	return process
}

// hasEnded counts a zombie as ended, since a driver need not wait for its server.
func hasEnded(process int) bool {
	state := statusField(process, "State")
	return state == "" || strings.HasPrefix(state, "Z")
}

// statusField reads /proc by hand, since the library for it would link net/http into users' tests.
func statusField(id int, name string) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", id))
	_, rest, _ := strings.Cut(string(status), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

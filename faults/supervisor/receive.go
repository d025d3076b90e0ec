//go:build linux && (amd64 || arm64)

package supervisor

import (
	"fmt"
	"sync"
	"time"
)

// One goroutine at a time receives the held calls. It handles each of them itself,
// because waking another thread costs more than most calls do. But a call may take
// long to decide, and other threads must not wait for that. So a new goroutine takes
// over the receiving before every sync, which a watcher may slow down on purpose, and
// after a short while during any other call.

// relay passes the job of receiving from one goroutine to the next.
type relay struct {
	startReceiver func()

	mu       sync.Mutex
	handling *request // by the goroutine that receives
	timerSet bool
}

const longCall = time.Millisecond

func (s *Supervisor) serve() {
	for {
		n, err := s.listener.receive(s.quit)
		if err != nil {
			s.doubt(fmt.Errorf("receive a system call: %w", err))
			s.program.kill() // or it would wait for ever
		}
		if n == nil || err != nil {
			return
		}
		if stillReceives := s.dispatch(n); !stillReceives {
			return
		}
	}
}

func (s *Supervisor) dispatch(n *notification) (stillReceives bool) {
	r := &request{notification: n, trap: trapFor(n), supervisor: s, watch: s.join()}
	if r.trap.counted || s.options.CountOnly && r.trap.writes && r.writeSyncs() {
		s.syncs.Add(1)
	}
	if !s.options.CountOnly {
		s.program.processOf(n.thread) // to remember the process
	}
	switch {
	case r.watch != nil:
		s.relay.begin(r)
		r.serve()
		return s.relay.end(r)
	case r.trap.always:
		s.listener.send(n.id, r.trap.handle(r))
	default:
		s.listener.send(n.id, letRun)
	}
	return true
}

func (l *relay) begin(r *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handling = r
	if l.timerSet {
		return
	}
	// One timer serves all the calls that begin before it fires, as setting one wakes
	// a thread too. It may catch a call that has only just begun, which does no harm.
	l.timerSet = true
	time.AfterFunc(longCall, func() {
		l.mu.Lock()
		l.timerSet = false
		current := l.handling
		l.mu.Unlock()
		if current != nil {
			current.mayTakeLong()
		}
	})
}

func (l *relay) end(r *request) (stillReceives bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.handling != r {
		return false
	}
	l.handling = nil
	return true
}

// mayTakeLong has another goroutine receive the calls that follow, if none does yet.
func (r *request) mayTakeLong() {
	l := r.supervisor.relay
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.handling == r {
		l.handling = nil
		l.startReceiver()
	}
}

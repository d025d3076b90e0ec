package session

import (
	"cmp"
	"sync"
)

// faultLog notes what has been done to the store, so that the session can tell a
// failure that it caused from one that it did not. It is safe for concurrent use.
type faultLog struct {
	mu       sync.Mutex
	killedAt string
	ioErrors int  // Those that were injected in this session.
	sawError bool // It is also set by the report of an earlier session's error.
	process  int  // It got the latest error.
}

// killing must come before the signal, or the death could be seen before its cause.
func (l *faultLog) killing(where string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.killedAt = cmp.Or(l.killedAt, where)
}

// killed says where the plan's trigger killed the process, or is empty.
func (l *faultLog) killed() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.killedAt
}

// struck reports whether the store has met a fault, or is being killed.
func (l *faultLog) struck() bool { return l.sawIOError() || l.killed() != "" }

// ioError notes an error that is about to reach a process.
func (l *faultLog) ioError(process int, repeat bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sawError, l.process = true, process
	if !repeat {
		l.ioErrors++
	}
}

func (l *faultLog) sawIOError() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sawError
}

func (l *faultLog) countIOErrors() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ioErrors
}

// erredProcess returns the process that got the latest error, or 0.
func (l *faultLog) erredProcess() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.process
}

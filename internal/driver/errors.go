package driver

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/store/protocol"
)

// The ways in which a call fails, for errors.Is. After any but ErrRefused the
// driver's processes are gone.
var (
	ErrRefused  = errors.New("answered with an error")
	ErrDied     = errors.New("died")
	ErrTimeout  = errors.New("did not answer in time")
	ErrNonsense = errors.New("broke the protocol")
)

// Error is a failed call.
type Error struct {
	Store  string
	Op     protocol.Op
	Kind   error  // one of the Err values
	Detail string // the store's error, the exit status, or the offending line
	Output string // the end of the driver's stdout and stderr
}

// Error gives the failure on one line that is safe to print. What the driver last
// printed follows behind a margin, so that none of it can pass for the harness's words.
func (e *Error) Error() string {
	if errors.Is(e.Kind, ErrRefused) {
		return plain.Line(fmt.Sprintf("%s: %s: %s", e.Store, e.Op, e.Detail))
	}
	text := plain.Line(fmt.Sprintf("%s: the driver %v during %s: %s", e.Store, e.Kind, e.Op, e.Detail))
	if e.Output != "" {
		const margin = "\n  | "
		text += "\nits last output:" + margin + strings.ReplaceAll(plain.Text(e.Output), "\n", margin)
	}
	return text
}

func (e *Error) Unwrap() error { return e.Kind }

const outputBytes = 2 << 10

// OutputTail keeps the end of what a process prints.
type OutputTail struct {
	mu   sync.Mutex
	text []byte
}

func (o *OutputTail) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text = append(o.text, p...)
	if extra := len(o.text) - outputBytes; extra > 0 {
		o.text = o.text[:copy(o.text, o.text[extra:])]
	}
	return len(p), nil
}

func (o *OutputTail) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return plain.Text(strings.TrimSpace(strings.ReplaceAll(string(o.text), "\r\n", "\n")))
}

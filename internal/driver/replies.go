package driver

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"example.com/commitlab/store/protocol"
)

// maxLineBytes is far above the scan reply for a million queues.
const maxLineBytes = 128 << 20

var eventKinds = []protocol.EventKind{protocol.EventAck, protocol.EventSeen, protocol.EventBegin, protocol.EventEnd}

// replyReader splits what a driver writes into events and replies. All reading
// happens under its lock, so that once drain returns, every line written before
// the call has been delivered.
type replyReader struct {
	pipe    *os.File
	replies chan protocol.Reply
	ended   chan struct{} // closed at the end of the pipe, or at the first nonsense

	mu       sync.Mutex
	chunk    [16 << 10]byte
	partial  []byte
	awaited  bool
	onEvent  func(protocol.Event) error
	nonsense error
	finished bool
}

func newReplyReader(pipe *os.File) *replyReader {
	r := &replyReader{pipe: pipe, replies: make(chan protocol.Reply, 1), ended: make(chan struct{})}
	go func() {
		if conn, err := pipe.SyscallConn(); err == nil {
			_ = conn.Read(r.readAvailable) // fails only when close ends it
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.finish(nil)
	}()
	return r
}

func (r *replyReader) close() { _ = r.pipe.Close() }

func (r *replyReader) drain() {
	if conn, err := r.pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { r.readAvailable(fd) }) // a closed pipe was drained before
	}
}

func (r *replyReader) expect(onEvent func(protocol.Event) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.awaited, r.onEvent = true, onEvent
}

func (r *replyReader) readAvailable(fd uintptr) (finished bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for !r.finished {
		n, err := syscall.Read(int(fd), r.chunk[:])
		switch {
		case errors.Is(err, syscall.EINTR):
		case errors.Is(err, syscall.EAGAIN):
			return false
		case n <= 0:
			r.finish(nil)
		default:
			if err := r.split(r.chunk[:n]); err != nil {
				r.finish(err)
			}
		}
	}
	return true
}

func (r *replyReader) finish(nonsense error) {
	if !r.finished {
		r.finished, r.nonsense = true, nonsense
		close(r.ended)
	}
}

func (r *replyReader) split(chunk []byte) error {
	for {
		part, rest, whole := bytes.Cut(chunk, []byte("\n"))
		r.partial = append(r.partial, part...)
		if len(r.partial) > maxLineBytes {
			return fmt.Errorf("a line is longer than the limit of %d MiB", maxLineBytes>>20)
		}
		if !whole {
			return nil
		}
		if err := r.deliver(r.partial); err != nil {
			return fmt.Errorf("%w, in the line %.200q", err, r.partial)
		}
		r.partial = r.partial[:0]
		chunk = rest
	}
}

func (r *replyReader) deliver(line []byte) error {
	if !bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")) {
		return errors.New("not a JSON object")
	}
	var event protocol.Event
	if err := json.Unmarshal(line, &event); err != nil {
		return err
	}
	switch {
	case !r.awaited:
		return errors.New("no request was waiting for an answer")
	case event.Kind == "":
		var reply protocol.Reply
		if err := json.Unmarshal(line, &reply); err != nil {
			return err
		}
		r.awaited, r.onEvent = false, nil
		r.replies <- reply
		return nil
	case r.onEvent == nil:
		return errors.New(`an event outside a run with "stream"`)
	case !slices.Contains(eventKinds, event.Kind):
		return errors.New("an unknown event")
	}
	return r.onEvent(event)
}

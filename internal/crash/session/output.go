package session

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"example.com/commitlab/property"
)

// maxOutputBytes bounds what a program may print, since each crash state gets a copy.
const maxOutputBytes = 16 << 20

// outputPipe is a program's standard output. What it prints are its acknowledgements, so
// a moment must have all that it had printed by then, and nothing later. All reading
// happens under the lock, so once drain returns, the history has all that was written before.
type outputPipe struct {
	reader, writer *os.File
	conn           syscall.RawConn
	history        *historyBuilder

	mu      sync.Mutex
	text    []byte
	told    int // The history has so much of the text.
	tooLong bool
}

func newOutputPipe(history *historyBuilder) (p *outputPipe, err error) {
	p = &outputPipe{history: history}
	p.reader, p.writer, err = os.Pipe()
	if err != nil {
		return nil, err
	}
	p.conn, err = p.reader.SyscallConn()
	if err != nil {
		p.close()
		return nil, err
	}
	// The program would block on a full pipe, so it is also read between drains.
	go func() {
		_ = p.conn.Read(func(fd uintptr) (done bool) { // It fails only when the pipe is closed.
			p.mu.Lock()
			defer p.mu.Unlock()
			p.readAvailable(fd)
			return p.tooLong
		})
		_ = p.reader.Close() // That ends a program which would print for good.
	}()
	return p, nil
}

func (p *outputPipe) readAvailable(fd uintptr) {
	var chunk [16 << 10]byte
	for {
		n, err := syscall.Read(int(fd), chunk[:])
		if n <= 0 && !errors.Is(err, syscall.EINTR) {
			return
		}
		p.tooLong = p.tooLong || len(p.text)+n > maxOutputBytes
		if p.tooLong {
			return
		}
		p.text = append(p.text, chunk[:max(n, 0)]...)
	}
}

func (p *outputPipe) drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.conn.Control(p.readAvailable) // A closed pipe was drained before.
	if len(p.text) == p.told {
		return
	}
	news := bytes.TrimRight(p.text[p.told:], "\r\n")
	lastLine := news[bytes.LastIndexByte(news, '\n')+1:]
	detail := fmt.Sprintf("%.100q", lastLine)
	if len(lastLine) < len(news) {
		detail = "several lines, the last of them " + detail
	}
	p.told = len(p.text)
	p.history.addOutput(slices.Clip(p.text), property.Event{Kind: Printed, Detail: detail})
}

func (p *outputPipe) overflow() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tooLong {
		return fmt.Errorf("%w: the program printed more than the limit of %d MiB", ErrCannotRun, maxOutputBytes>>20)
	}
	return nil
}

func (p *outputPipe) close() {
	_ = p.reader.Close()
	_ = p.writer.Close()
}

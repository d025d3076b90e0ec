package bench

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"example.com/commitlab/store/protocol"
)

// timings reads a driver's file of time pairs, one ahead.
type timings struct {
	from, to int64 // the next pair
	more     bool  // whether there is one
	read     int64 // pairs before it

	file *os.File
	in   *bufio.Reader
	err  error
}

// openTimings reports a failure as an empty file, whose close returns the cause.
func openTimings(path string) *timings {
	t := &timings{read: -1}
	t.file, t.err = os.Open(path)
	if t.err == nil {
		t.in = bufio.NewReaderSize(t.file, 32<<10)
		t.advance()
	}
	return t
}

func (t *timings) advance() {
	t.read++
	pair, err := t.in.Peek(protocol.TimingSize)
	t.more = err == nil
	switch {
	case t.more:
		t.from = int64(binary.LittleEndian.Uint64(pair))
		t.to = int64(binary.LittleEndian.Uint64(pair[8:]))
		_, _ = t.in.Discard(protocol.TimingSize) // it has been peeked
	case !errors.Is(err, io.EOF):
		t.err = err
	case len(pair) > 0:
		t.err = fmt.Errorf("%s ends within a pair of times", t.file.Name())
	}
}

func (t *timings) close() error {
	if t.file != nil {
		t.err = errors.Join(t.err, t.file.Close())
	}
	if t.err != nil {
		return fmt.Errorf("the driver's timings: %w", t.err)
	}
	return nil
}

// Package progress shows how far a long command has come: as a bar on a
// terminal, and as an occasional line in a log.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"example.com/commitlab/internal/text/plain"
)

const (
	steps       = 1000
	logInterval = 10 * time.Second
)

// Bar is one command's progress. It is safe for concurrent use.
type Bar struct {
	out       io.Writer
	container *mpb.Progress // nil unless out is a terminal
	bar       *mpb.Bar

	mu     sync.Mutex
	label  string
	logged time.Time
}

// New starts showing progress on out. Close must be called before other output.
func New(out io.Writer) *Bar {
	b := &Bar{out: out, logged: time.Now()}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		b.container = mpb.New(mpb.WithOutput(out), mpb.WithWidth(24))
		b.bar = b.container.AddBar(steps+1, // one more, so that only Close ends it
			mpb.PrependDecorators(decor.Percentage(decor.WC{W: 5})),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
				b.mu.Lock()
				defer b.mu.Unlock()
				return b.label
			})))
	}
	return b
}

// Set says how much is done, from 0 to 1, and what is going on.
func (b *Bar) Set(done float64, label string) {
	b.mu.Lock()
	b.label = plain.Line(label)
	if b.bar == nil && time.Since(b.logged) >= logInterval {
		b.logged = time.Now()
		fmt.Fprintf(b.out, "%3.0f%% %s\n", 100*done, b.label)
	}
	b.mu.Unlock()
	if b.bar != nil {
		b.bar.SetCurrent(int64(min(done, 1) * steps))
	}
}

// Close takes the bar off the screen.
func (b *Bar) Close() {
	if b.bar != nil {
		b.bar.Abort(true)
		b.container.Wait()
	}
}

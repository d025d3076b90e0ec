//go:build linux && (amd64 || arm64)

package supervisor

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestMappingsThatChangeWhileTheyAreListed(t *testing.T) {
	const (
		head    = "1000-3000 rw-s 00000000 00:1a 7 /log\n"
		whole   = "1000-9000 rw-s 00000000 00:1a 7 /log\n"
		private = "3000-9000 rw-p 00000000 00:00 0\n"
		beyond  = "a000-b000 rw-s 00000000 00:1a 8 /queue\n"
	)
	for name, c := range map[string]struct {
		readings []string // the last one repeats
		want     string   // offset+length of each part
	}{
		"part left out":     {[]string{head + beyond, whole}, "1000+4000 "},
		"part listed twice": {[]string{head + whole}, "1000+1000 2000+3000 "},
		"a real hole":       {[]string{head + beyond}, "1000+1000 "},
		"private memory":    {[]string{head + private, whole}, "1000+1000 "},
	} {
		found, err := sharedMappings(func() (io.ReadCloser, error) {
			text := c.readings[0]
			c.readings = c.readings[min(1, len(c.readings)-1):]
			return io.NopCloser(strings.NewReader(text)), nil
		}, 0x2000, 0x6000)
		var got strings.Builder
		for _, m := range found {
			fmt.Fprintf(&got, "%x+%x ", m.offset, m.end-m.start)
		}
		if err != nil || got.String() != c.want {
			t.Errorf("%s: got %q and %v, want %q", name, &got, err, c.want)
		}
	}
}

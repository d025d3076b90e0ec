package driver

import (
	"testing"

	"example.com/commitlab/store/protocol"
)

// However a driver's output is cut into reads, it gives the same lines.
func FuzzSplit(f *testing.F) {
	f.Add([]byte("{\"event\":\"ack\"}\r\n{\"queues\":[{\"max\":1}]}\n{}\n"), 5)
	f.Fuzz(func(t *testing.T, output []byte, cut int) {
		read := func(chunks ...[]byte) (events, replies int, failed bool) {
			r := &replyReader{replies: make(chan protocol.Reply, 1)}
			r.expect(func(protocol.Event) error { events++; return nil })
			for _, chunk := range chunks {
				failed = r.split(chunk) != nil
				if failed {
					break
				}
			}
			return events, len(r.replies), failed
		}
		cut = min(max(cut, 0), len(output))
		events, replies, failed := read(output)
		if e, r, f := read(output[:cut], output[cut:]); e != events || r != replies || f != failed {
			t.Errorf("whole: %d events, %d replies, failed %v; cut at %d: %d, %d, %v", events, replies, failed, cut, e, r, f)
		}
	})
}

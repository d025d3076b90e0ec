package compat

import (
	"os"
	"path/filepath"
	"testing"

	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// RocketMQ then reports a min that it cannot serve. A driver that stopped there would
// have it accused of losing the later messages, which its consumers do reach.
func TestMessagesBehindAnUnfinishedExpiryAreRead(t *testing.T) {
	const appends = 100
	s, dir := start(t, "rocketmq"), t.TempDir()
	s.open(dir, store.Kill, nil)
	s.write(filler(0, appends), 0)
	s.do(protocol.OpClose)
	for folder, count := range map[string]int{"commitlog": 10, "consumequeue/orders/0": 2} {
		files, err := filepath.Glob(filepath.Join(dir, folder, "0*"))
		s.must(err)
		for _, file := range files[:count] {
			s.must(os.Remove(file))
		}
	}

	s.open(dir, store.Kill, nil)
	out := filepath.Join(t.TempDir(), "scan")
	bounds, err := s.Scan(t.Context(), out, queues, false, false)
	s.must(err)
	var last int64
	s.must(driver.ReadScanFile(out, func(m protocol.Scanned) { last = m.Offset }))
	if last != appends-1 {
		t.Errorf("the queue is %+v, and was read up to offset %d", bounds[0], last)
	}
}

//go:build linux && (amd64 || arm64)

package supervisor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/internal/probe"
	"example.com/commitlab/faults/supervisor"
)

// BenchmarkCalls shows that a call costs the same in a folder of any size. The time
// includes the recorder's, and a round trip to the program, which "none" has alone.
func BenchmarkCalls(b *testing.B) {
	needSupervisor(b)
	for _, files := range []int{200, 2000} {
		dir := makeFolders(memoryDir(b), "run")
		for i := range files {
			check(os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), make([]byte, 8<<10), 0o644))
		}
		s := startSessionIn(b, dir, supervisor.Options{Writes: true})
		s.do(create(0, "a", 0), write(0, 'x', 100), mmap(0, 0, readWrite), create(1, "b", unix.O_DSYNC), open(2, ".", 0))
		for _, calls := range []struct {
			name  string
			steps []probe.Step
		}{
			{"none", []probe.Step{{Kind: probe.Seek}}},
			{"pwrite", []probe.Step{{Kind: probe.Pwrite, Length: 100}}},
			{"O_DSYNC", []probe.Step{{Kind: probe.Pwrite, Slot: 1, Length: 100}}},
			{"fsync", []probe.Step{fsync(0)}},
			{"msync", []probe.Step{msync(0)}},
			{"create+unlink+fsync", []probe.Step{create(3, "c", 0), {Kind: probe.Unlink, Path: "c"}, fsync(2)}},
		} {
			b.Run(fmt.Sprintf("%s/files=%d", calls.name, files), func(b *testing.B) {
				for b.Loop() {
					s.do(calls.steps...)
				}
			})
		}
	}
}

// BenchmarkObserve is mostly the cost of stopping a Go program's threads and resuming them.
func BenchmarkObserve(b *testing.B) {
	s := startSession(b, supervisor.Options{})
	s.do(create(0, "a", 0), probe.Step{Kind: probe.Race, Length: 1})
	for b.Loop() {
		must(s.Observe(nil))
		s.do(probe.Step{Kind: probe.Seek})
	}
}

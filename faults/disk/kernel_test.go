//go:build linux && (amd64 || arm64)

package disk_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"

	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/internal/probe"
	"example.com/commitlab/faults/kernel"
	"example.com/commitlab/faults/supervisor"
)

const (
	cutsVariable = "COMMITLAB_KERNEL_CUTS" // of generated programs, in all; when set, a missing disk fails the test
	seedVariable = "COMMITLAB_KERNEL_SEED" // of the first program

	fullRun = 1000 // cuts, which must show every kind of loss that State.Assumes vouches for
)

func TestMain(m *testing.M) {
	supervisor.Main()
	probe.Main()
	if dir := os.Getenv(deviceVariable); dir != "" {
		serveDevice(dir)
		return
	}
	os.Exit(m.Run())
}

// TestTheModelAllowsWhatTheKernelLeaves cuts real file systems. A quarter of its cuts
// come after a write has really failed.
func TestTheModelAllowsWhatTheKernelLeaves(t *testing.T) {
	cuts := must(strconv.Atoi(cmp.Or(os.Getenv(cutsVariable), "8")))
	firstSeed := must(strconv.ParseUint(cmp.Or(os.Getenv(seedVariable), "1"), 10, 64))
	ext4, xfs := disk.Claims()
	claims := map[kernel.FileSystem]map[string]bool{kernel.Ext4: ext4, kernel.XFS: xfs}
	for _, fs := range []kernel.FileSystem{kernel.Ext4, kernel.XFS} {
		t.Run(string(fs), func(t *testing.T) {
			t.Parallel()
			tally := &tally{effects: map[string]int{}}
			failing := (cuts + 7) / 8
			t.Run("sound device", func(t *testing.T) {
				d := newKernelDisk(t, fs, false)
				for _, program := range directedPrograms {
					tally.cut(t, &cut{disk: d.Disk}, program.name, program.steps)
				}
				for seed := range uint64((cuts+1)/2 - failing) {
					tally.cutGenerated(t, d, firstSeed+seed)
				}
			})
			t.Run("failing device", func(t *testing.T) {
				d := newKernelDisk(t, fs, true)
				for _, program := range directedFailures {
					tally.cut(t, &cut{disk: d.Disk, device: d.device}, program.name, program.steps)
				}
				d.losesRewrites = fs == kernel.Ext4 && losesRewrites(d)
				if d.losesRewrites {
					t.Log("this kernel's ext4 loses synced bytes in a block whose first writeback failed, so writes after a failure go unchecked; see docs/disk-model.md")
				}
				for _, program := range directedRewrites {
					tally.cut(t, &cut{disk: d.Disk, device: d.device, losesRewrites: d.losesRewrites}, program.name, program.steps)
				}
				failing += tally.afterFailures
				for seed := firstSeed; tally.afterFailures < failing; seed++ {
					if seed-firstSeed > 20*uint64(failing) {
						t.Fatal("the device hardly ever fails a write")
					}
					tally.cutGenerated(t, d, seed)
				}
			})
			tally.report(t, claims[fs], cuts >= fullRun)
		})
	}
}

type kernelDisk struct {
	*kernel.Disk
	device        *failingDevice
	losesRewrites bool
}

func newKernelDisk(t *testing.T, fs kernel.FileSystem, failing bool) (d kernelDisk) {
	err := kernel.Check(fs)
	if err == nil && failing {
		err = unix.Access("/dev/fuse", unix.W_OK)
	}
	if err != nil && os.Getenv(cutsVariable) == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	// An image in memory makes a cut cheap. The shutdown decides what reaches it.
	scratch := must(os.MkdirTemp("/dev/shm", "commitlab-test-")) //nolint:usetesting // it has to be in memory
	t.Cleanup(func() { check(os.Remove(scratch)) })
	home := scratch
	if failing {
		d.device = newFailingDevice(t)
		home = d.device.dir
	}
	d.Disk, err = kernel.New(home, fs)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(d.Close()) })
	return d
}

// A tally counts the cuts of one file system, and the kinds of loss that they showed.
type tally struct {
	cuts, afterFailures, lossy int
	effects                    map[string]int
}

func (tally *tally) cutGenerated(t *testing.T, d kernelDisk, seed uint64) {
	name := fmt.Sprintf("%s=%d", seedVariable, seed)
	tally.cut(t, &cut{disk: d.Disk, device: d.device, losesRewrites: d.losesRewrites}, name, generate(seed, d.device != nil))
}

func (tally *tally) cut(t *testing.T, c *cut, name string, program probe.Program) {
	state, err := c.run(program)
	tally.cuts++
	if c.failedWrites > 0 {
		tally.afterFailures++
	}
	if err != nil {
		t.Errorf("%s: %v\nafter:%s", name, err, c.trace)
		return
	}
	if len(state.Losses()) > 0 {
		tally.lossy++
	}
	for _, effect := range disk.Effects(state) {
		tally.effects[effect]++
	}
}

// report prints the tally, and holds the claims of State.Assumes to it.
func (tally *tally) report(t *testing.T, claims map[string]bool, isFull bool) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, effect := range slices.Sorted(maps.Keys(claims)) {
		count := tally.effects[effect]
		fmt.Fprintf(table, "%d\t%s\n", count, effect)
		// What only one of the two leaves is not vouched for, and differs between kernels.
		ext4, xfs := disk.Claims()
		if count > 0 && !claims[effect] || count == 0 && ext4[effect] && xfs[effect] && isFull {
			t.Errorf("assumes.go is wrong about whether a cut was seen to %s: %d did", effect, count)
		}
	}
	check(table.Flush())
	t.Logf("%d cuts, %d after failed writes, %d with a loss. How many were seen to:\n%s", tally.cuts, tally.afterFailures, tally.lossy, &text)
}

// generate adds the check's own steps to a program of package probe.
func generate(seed uint64, failing bool) (program probe.Program) {
	random := rand.New(rand.NewPCG(seed, 2))
	for _, step := range probe.Generate(seed, probe.Portable) {
		if step.Fill != 0 {
			step.Fill = firstFill + step.Fill%(lastFill-firstFill)
		}
		if failing && waitsForWriteback(step) && random.IntN(2) == 0 {
			program = append(program, probe.Step{Kind: failDevice})
		}
		program = append(program, step)
		switch random.IntN(16) {
		case 0:
			program = append(program, probe.Step{Kind: commitLog})
		case 1, 2:
			offset, length := random.Int64N(4*disk.PageSize), 1+random.Int64N(2*disk.PageSize)
			program = append(program, probe.Step{Kind: writeBack, Offset: offset, Length: length})
		}
	}
	if random.IntN(3) == 0 {
		program = append(program, probe.Step{Kind: commitLog})
	}
	return program
}

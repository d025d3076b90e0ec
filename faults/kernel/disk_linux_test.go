package kernel_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/commitlab/faults/kernel"
)

const victimVariable = "COMMITLAB_TEST_VICTIM"

func TestMain(m *testing.M) {
	if scratch := os.Getenv(victimVariable); scratch != "" {
		d := must(kernel.New(scratch, kernel.Ext4))
		fmt.Println(d.Dir())
		_, _ = os.Stdin.Read(make([]byte, 1)) // until it is killed
		check(d.Close())
		return
	}
	if kernel.Check(kernel.Ext4) != nil { // an example cannot skip itself
		check(flag.Set("test.skip", "^Example"))
	}
	os.Exit(m.Run())
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func newDisk(t *testing.T) *kernel.Disk {
	if err := kernel.Check(kernel.Ext4); err != nil {
		t.Skip(err)
	}
	d, err := kernel.New(t.TempDir(), kernel.Ext4)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(d.Close()) })
	return d
}

// A child holds its parent's descriptors until it has started its program.
func TestRemountWhileProcessesStart(t *testing.T) {
	d := newDisk(t)
	ctx, stop := context.WithCancel(t.Context())
	var starters sync.WaitGroup
	defer starters.Wait()
	defer stop()
	for range 4 {
		starters.Go(func() {
			for ctx.Err() == nil {
				check(exec.Command("true").Run())
			}
		})
	}
	for range 150 {
		if err := d.Remount(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCutRefusesAnotherFileSystem(t *testing.T) {
	ours, other := newDisk(t), newDisk(t)
	mountPoint := filepath.Dir(ours.Dir())
	check(syscall.Mount(other.Dir(), mountPoint, "", syscall.MS_BIND, ""))
	defer func() { check(syscall.Unmount(mountPoint, 0)) }()
	if err := ours.Cut(); err == nil || !strings.Contains(err.Error(), "refusing") {
		t.Errorf("Cut() = %v", err)
	}
	if err := os.WriteFile(filepath.Join(other.Dir(), "alive"), nil, 0o644); err != nil {
		t.Error(err)
	}
}

func TestAKilledOwnerLeavesNothingBehind(t *testing.T) {
	if err := kernel.Check(kernel.Ext4); err != nil {
		t.Skip(err)
	}
	scratch := t.TempDir()
	leftovers := func() (found []string) {
		for _, path := range append(must(filepath.Glob("/sys/block/loop*/loop/backing_file")), "/proc/mounts") {
			if text, _ := os.ReadFile(path); strings.Contains(string(text), scratch) {
				found = append(found, path)
			}
		}
		return append(found, must(filepath.Glob(scratch+"/*"))...)
	}
	victim := exec.Command(must(os.Executable()))
	victim.Env = append(os.Environ(), victimVariable+"="+scratch)
	victim.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(victim.StdinPipe())
	ready := bufio.NewReader(must(victim.StdoutPipe()))
	check(victim.Start())
	must(ready.ReadString('\n'))
	if found := leftovers(); len(found) != 3 {
		t.Errorf("want a device, a mount and a folder, but found %v", found)
	}
	check(syscall.Kill(-victim.Process.Pid, syscall.SIGKILL))
	_ = victim.Wait()
	for deadline := time.Now().Add(time.Minute); len(leftovers()) > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("left behind: %v", leftovers())
		}
	}
}

func TestACutDiskComesBackThoughAnotherNamespaceHadItMounted(t *testing.T) {
	d := newDisk(t)
	container := exec.Command("sleep", "60")
	container.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	check(container.Start())
	defer func() {
		check(container.Process.Kill())
		_ = container.Wait() // It reports that kill.
	}()
	check(d.Cut())
	check(d.Remount())
	if err := os.WriteFile(filepath.Join(d.Dir(), "a"), nil, 0o644); err != nil {
		t.Error(err)
	}
}

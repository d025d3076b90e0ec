package machine

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestDescribeTellsMemoryFromDisk(t *testing.T) {
	shared, err := os.MkdirTemp("/dev/shm", "commitlab-") //nolint:usetesting // it must be on tmpfs
	if err != nil {
		t.Skip(err)
	}
	defer os.RemoveAll(shared)
	m, err := Describe(shared)
	if err != nil || !InMemory(m) || m.MountOptions == "" || m.Kernel == "" || min(m.MemoryBytes, m.FreeBytes, m.SyncNS, m.TimerNS) <= 0 {
		t.Errorf("%+v, %v", m, err)
	}
	if CountDevice(shared) != nil {
		t.Error("tmpfs has a device")
	}
	if left, _ := os.ReadDir(shared); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestWatchAddsUpItsProcesses(t *testing.T) {
	const size = 8 << 20
	dir := t.TempDir()
	cmd := exec.Command("dd", "bs=8388608", "iflag=fullblock", "of="+filepath.Join(dir, "file"))
	in, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	feed := func(bytes int) {
		if _, err := in.Write(make([]byte, bytes)); err != nil {
			t.Fatal(err)
		}
	}
	feed(size / 2) // more than a pipe holds, so dd is running
	stop := Watch([]int{os.Getppid(), cmd.Process.Pid})
	feed(size) // and has written its first block
	used := stop()
	in.Close()
	if cmd.Wait() != nil {
		t.Error("dd failed")
	}
	m, _ := Describe(dir)
	if used.PeakAnonRSSBytes < size || !InMemory(m) && used.WrittenBytes < size {
		t.Errorf("%+v", used)
	}
}

// Other programs may write too, so only the lower bound is sure.
func TestTheDeviceCountWaitsForWhatIsStillDirty(t *testing.T) {
	const size = 8 << 20
	dir := t.TempDir()
	count := CountDevice(dir)
	if count == nil {
		t.Skip("the temporary folder has no device of its own")
	}
	if err := os.WriteFile(filepath.Join(dir, "file"), make([]byte, size), 0o644); err != nil {
		t.Fatal(err)
	}
	if written := count.Written(); written < size {
		t.Errorf("counted %d bytes of %d", written, size)
	}
}

package machine

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	benchresult "example.com/commitlab/internal/bench/result"
)

func describeSystem(m *benchresult.Machine, dir string) {
	m.CPU, _ = unix.Sysctl("machdep.cpu.brand_string") // what is unknown stays empty
	if bytes, err := unix.SysctlUint64("hw.memsize"); err == nil {
		m.MemoryBytes = int64(bytes)
	}
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) == nil {
		m.FileSystem = unix.ByteSliceToString(fs.Fstypename[:])
	}
}

// SyncData syncs a file's content.
func SyncData(file *os.File) error { return file.Sync() }

// TouchMemory is needed only in Linux virtual machines.
func TouchMemory(context.Context, int64) {}

// Evict needs Linux.
func Evict(string) error { return errors.New("dropping files from the page cache needs Linux") }

// DeviceCount needs Linux.
type DeviceCount struct{}

// CountDevice returns nil, for a device that cannot be followed.
func CountDevice(string) *DeviceCount { return nil }

// Written is never reached.
func (*DeviceCount) Written() int64 { return 0 }

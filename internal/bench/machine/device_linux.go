package machine

import (
	"os"

	"github.com/prometheus/procfs/blockdevice"
	"golang.org/x/sys/unix"
)

// sectorBytes is the unit of /proc/diskstats, whatever a disk's own sectors are.
const sectorBytes = 512

// DeviceCount follows what is written to the block device under a folder, by any program.
// A process's own count will not do: the kernel charges it for a whole folio, which may be
// megabytes, each time that it dirties one byte of it.
type DeviceCount struct {
	dir   string
	start int64
}

// CountDevice starts a count, once all earlier writes have reached the device. It returns
// nil if the file system has no device of its own, as tmpfs, overlayfs and btrfs have not.
func CountDevice(dir string) *DeviceCount {
	start, known := writtenBack(dir)
	if !known {
		return nil
	}
	return &DeviceCount{dir, start}
}

// Written waits for all that is dirty to reach the device, and returns the bytes so far,
// or 0 if it cannot tell.
func (c *DeviceCount) Written() int64 {
	now, known := writtenBack(c.dir)
	if !known {
		return 0
	}
	return now - c.start
}

func writtenBack(dir string) (bytes int64, known bool) {
	folder, err := os.Open(dir)
	if err != nil {
		return 0, false
	}
	defer folder.Close()
	var stat unix.Stat_t
	// Major number 0 is for file systems without a device, which need not be waited for.
	if unix.Fstat(int(folder.Fd()), &stat) != nil || unix.Major(stat.Dev) == 0 || unix.Syncfs(int(folder.Fd())) != nil {
		return 0, false
	}
	devices, err := blockdevice.NewDefaultFS()
	if err != nil {
		return 0, false
	}
	disks, _ := devices.ProcDiskstats() // without them the device is not found
	for _, disk := range disks {
		if unix.Mkdev(disk.MajorNumber, disk.MinorNumber) == stat.Dev {
			return int64(disk.WriteSectors) * sectorBytes, true
		}
	}
	return 0, false
}

//go:build linux && (amd64 || arm64)

package disk_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/internal/probe"
)

// On some kernels ext4 breaks the promise of fsync itself. Once the first writeback of a
// block has failed, bytes that are written to it again and synced with no error still read
// back as zeros, with no crash at all. The model leaves that out, since it would condemn
// every store that writes there again. On such a kernel the check cuts a program before it
// changes any data after a failed write, and says so.

// losesRewrites finds out with plain calls, and no model, whether the disk has that defect.
func losesRewrites(d kernelDisk) bool {
	path, data := filepath.Join(d.Dir(), "rewritten"), bytes.Repeat([]byte{fillA}, page)
	withFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, func(fd int) error {
		must(unix.Pwrite(fd, data, 0))
		d.device.arm(true)
		_ = unix.Fsync(fd) // It is meant to fail.
		d.device.arm(false)
		must(unix.Pwrite(fd, data, 0))
		return unix.Fsync(fd)
	})
	check(d.Remount())
	kept := must(os.ReadFile(path))
	check(os.Remove(path))
	return !bytes.Equal(kept, data)
}

func changesData(step probe.Step) bool {
	return isWrite(step) || slices.Contains([]probe.Kind{
		probe.Splice, probe.Race, probe.Sendfile, probe.CopyFileRange, probe.Store, probe.Ftruncate, probe.Truncate, probe.Fallocate,
	}, step.Kind)
}

package machine

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	benchresult "example.com/commitlab/internal/bench/result"
)

func describeSystem(m *benchresult.Machine, dir string) {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil {
		m.MemoryBytes = int64(info.Totalram) * int64(info.Unit)
	}
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 {
			m.CPU = cpus[0].ModelName
		}
	}
	if mount := mountOf(dir); mount != nil {
		options := maps.Clone(mount.Options)
		maps.Copy(options, mount.SuperOptions)
		var words []string
		for _, name := range slices.Sorted(maps.Keys(options)) {
			words = append(words, strings.TrimSuffix(name+"="+options[name], "="))
		}
		m.FileSystem, m.MountOptions = mount.FSType, strings.Join(words, ",")
	}
}

func mountOf(dir string) *procfs.MountInfo {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_MNT_ID, &stat) != nil {
		return nil
	}
	mounts, _ := procfs.GetMounts() // without /proc the file system stays unknown
	for _, mount := range mounts {
		if uint64(mount.MountID) == stat.Mnt_id {
			return mount
		}
	}
	return nil
}

// SyncData syncs a file's content, without its times.
func SyncData(file *os.File) error {
	return os.NewSyscallError("fdatasync", unix.Fdatasync(int(file.Fd())))
}

// TouchMemory writes to about this much free memory and frees it again. In a
// virtual machine the first touch of a page costs many times a later one, and the
// host takes back pages that stay free, so a store would be charged for its
// place in the order. It touches at most half of what is free, also in a container.
func TouchMemory(ctx context.Context, bytes int64) {
	const step = 64 << 20
	memory, err := unix.Mmap(-1, 0, int(min(bytes, spareMemory()/2)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return // the run is only the noisier for it
	}
	defer unix.Munmap(memory)                    //nolint:errcheck // it fails only for a mapping that does not exist
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // only faster
	for part := range slices.Chunk(memory, step) {
		for i := 0; i < len(part); i += 4096 {
			part[i] = 1
		}
		if ctx.Err() != nil {
			return
		}
	}
}

func spareMemory() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	spare := int64(info.Freeram) * int64(info.Unit)
	if limit, err := memlimit.FromCgroup(); err == nil && limit < uint64(spare) {
		return int64(limit) / 2
	}
	return spare
}

// Evict drops the files under dir from the page cache. Pages that a process has
// mapped stay.
func Evict(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(SyncData(file), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
	})
}

package scratch

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Roomy is the free space with which a campaign on any ordinary store has no worry.
const Roomy = 1 << 30

// Default returns the place for crash states if the user names none. It prefers
// shared memory, which is several times as fast as a disk: the model, not the disk,
// decides what survives. But a container's is often only 64 MiB.
func Default() string { return choose("/dev/shm", os.TempDir()) }

// choose returns the first place that is roomy, or else the one with the most room.
// If none can be written to, it returns the last, whose error the user then sees.
func choose(places ...string) string {
	best, mostFree := places[len(places)-1], int64(-1)
	for _, place := range places {
		probe, err := os.MkdirTemp(place, "commitlab-")
		if err != nil || os.Remove(probe) != nil {
			continue
		}
		free, err := Free(place)
		if err != nil {
			continue
		}
		if free.Bytes >= Roomy {
			return place
		}
		if free.Bytes > mostFree {
			best, mostFree = place, free.Bytes
		}
	}
	return best
}

// Space is an amount of room in a file system.
type Space struct{ Bytes, Files int64 }

// Free returns what can still be made in the file system that holds dir.
func Free(dir string) (Space, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	// A file system with no limit on one of these reports a total of 0.
	free := Space{Bytes: math.MaxInt64, Files: math.MaxInt64}
	if stat.Blocks > 0 {
		free.Bytes = int64(stat.Bavail) * int64(stat.Bsize) //nolint:unconvert // Bsize is narrower on macOS.
	}
	if stat.Files > 0 {
		free.Files = int64(min(stat.Ffree, math.MaxInt64))
	}
	return free, nil
}

// Used returns the room that dir takes, counting what files have reserved and not
// their holes. It passes over what it cannot read, as a store may be removing files.
func Used(dir string) Space {
	const statBlockBytes = 512
	var used Space
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			used.Files++
			used.Bytes += info.Sys().(*syscall.Stat_t).Blocks * statBlockBytes
		}
		return nil
	})
	return used
}

// Usable returns the bytes that a run may write to dir, or 0 if that cannot be told.
// A tmpfs may be allowed more than the machine or the container has, so the limit on
// memory counts too. That errs on the safe side for a folder on a disk.
func Usable(dir string) int64 {
	free, err := Free(dir)
	if err != nil {
		return 0
	}
	memory, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		return 0
	}
	return min(free.Bytes, int64(memory/2))
}

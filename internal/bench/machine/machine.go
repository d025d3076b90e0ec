// Package machine describes the computer that a benchmark runs on, puts it in
// the same state before each run, and reads what a process has used of it.
package machine

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	benchresult "example.com/commitlab/internal/bench/result"
)

// Describe describes the machine, and the file system of dir, where it briefly
// makes a file to time a sync.
func Describe(dir string) (benchresult.Machine, error) {
	m := benchresult.Machine{OS: runtime.GOOS + "/" + runtime.GOARCH, Cores: runtime.NumCPU(), TimerNS: timerCost()}
	var name unix.Utsname
	if unix.Uname(&name) == nil {
		m.Kernel = unix.ByteSliceToString(name.Release[:])
	}
	describeSystem(&m, dir)
	var freeErr, syncErr error
	m.FreeBytes, freeErr = FreeBytes(dir)
	m.SyncNS, syncErr = SyncTime(dir)
	return m, errors.Join(freeErr, syncErr)
}

// InMemory reports whether the machine's file system has no disk behind it.
func InMemory(m benchresult.Machine) bool { return m.FileSystem == "tmpfs" || m.FileSystem == "ramfs" }

// FreeBytes returns the space that an unprivileged user has left in dir.
func FreeBytes(dir string) (int64, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return 0, fmt.Errorf("the free space in %s: %w", dir, err)
	}
	return int64(fs.Bavail * uint64(fs.Bsize)), nil
}

// timerCost takes the best of several tries, since an interruption only adds.
func timerCost() int64 {
	const readings = 1000
	best := time.Hour
	for range 20 {
		start := time.Now()
		var elapsed time.Duration
		for range readings {
			elapsed = time.Since(start)
		}
		best = min(best, elapsed)
	}
	return int64(best / readings)
}

// SyncTime returns how many nanoseconds it takes to overwrite one page in dir and sync it.
func SyncTime(dir string) (int64, error) {
	file, err := os.CreateTemp(dir, "sync-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	page := make([]byte, os.Getpagesize())
	var times []int64
	for began := time.Now(); len(times) < 3 || len(times) < 51 && time.Since(began) < time.Second/4; {
		start := time.Now()
		if _, err := file.WriteAt(page, 0); err != nil {
			return 0, err
		}
		if err := SyncData(file); err != nil {
			return 0, err
		}
		times = append(times, int64(time.Since(start)))
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

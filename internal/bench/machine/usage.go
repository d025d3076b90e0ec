package machine

import (
	"time"

	"github.com/prometheus/procfs"
)

const memorySampleInterval = 100 * time.Millisecond

// Usage is what a store's processes used over some time. Without /proc it is zero.
type Usage struct {
	CPUSeconds       float64
	WrittenBytes     int64 // dirtied in files, through mappings too
	ReadBytes        int64 // fetched from a disk
	PeakAnonRSSBytes int64

	// OthersCPUSeconds is the user time of all other processes, and what a
	// hypervisor took. Kernel time is left out, since much of it is the store's I/O.
	OthersCPUSeconds float64
}

// Watch starts to measure some processes. The returned
// function stops, and says what they used.
func Watch(pids []int) (stop func() Usage) {
	members := find(pids)
	before := totals(members)
	stopped, peak := make(chan struct{}), make(chan int64)
	go func() {
		ticker := time.NewTicker(memorySampleInterval)
		defer ticker.Stop()
		var highest int64
		for {
			select {
			case <-ticker.C:
				highest = max(highest, anonRSS(members))
			case <-stopped:
				peak <- max(highest, anonRSS(members))
				return
			}
		}
	}()
	return func() Usage {
		after := totals(members)
		close(stopped)
		// A member that has died has taken its totals with it.
		return Usage{
			CPUSeconds:       max(0, after.CPUSeconds-before.CPUSeconds),
			WrittenBytes:     max(0, after.WrittenBytes-before.WrittenBytes),
			ReadBytes:        max(0, after.ReadBytes-before.ReadBytes),
			PeakAnonRSSBytes: <-peak,
			OthersCPUSeconds: max(0, after.OthersCPUSeconds-before.OthersCPUSeconds),
		}
	}
}

func find(pids []int) (members []procfs.Proc) {
	for _, pid := range pids {
		if process, err := procfs.NewProc(pid); err == nil { // without /proc there are none
			members = append(members, process)
		}
	}
	return members
}

func totals(members []procfs.Proc) (sum Usage) {
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if stat, err := proc.Stat(); err == nil {
			sum.OthersCPUSeconds = stat.CPUTotal.User + stat.CPUTotal.Nice + stat.CPUTotal.Steal
		}
	}
	for _, process := range members {
		if stat, err := process.Stat(); err == nil {
			sum.CPUSeconds += stat.CPUTime()
			stat.STime = 0 // leaves the user time, which is all that the machine's total above holds
			sum.OthersCPUSeconds -= stat.CPUTime()
		}
		if io, err := process.IO(); err == nil {
			sum.WrittenBytes += int64(io.WriteBytes)
			sum.ReadBytes += int64(io.ReadBytes)
		}
	}
	return sum
}

func anonRSS(members []procfs.Proc) (sum int64) {
	for _, process := range members {
		if status, err := process.NewStatus(); err == nil {
			sum += int64(status.RssAnon)
		}
	}
	return sum
}

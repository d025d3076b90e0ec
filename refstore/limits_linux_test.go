package refstore_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/commitlab/refstore"
)

func mountTmpfs(t *testing.T, size int) string {
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", size)); err != nil {
		t.Skipf("cannot mount a small file system: %v", err)
	}
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

func TestRealFullDisk(t *testing.T) {
	dir := mountTmpfs(t, 512<<10)
	options := refstore.Options{LogFileSize: 64 << 10, PrepareAhead: 8192}
	s := open(t, dir, options)
	refused := fillUntilRefused(t, s, 0, refstore.ErrDiskFull)
	must(t, s.Expire(math.MaxInt64))
	fill(t, s, "orders", 0, refused, refused+100)
	must(t, s.Close())
	if low, end, err := readAll(t, open(t, dir, options), "orders", 0); err != nil || low == 0 || end != refused+100 {
		t.Errorf("the queue is [%d, %d), %v; want it to end at %d", low, end, err, refused+100)
	}
}

func TestHundredThousandQueues(t *testing.T) {
	if testing.Short() || raceDetector {
		t.Skip("makes 100,000 folders")
	}
	const queues = 100_000
	var space unix.Statfs_t
	if err := unix.Statfs("/dev/shm", &space); err != nil || space.Bavail*uint64(space.Bsize) < 1<<30 || space.Ffree < 3*queues {
		t.Skip("needs 1 GiB in /dev/shm")
	}
	dir, err := os.MkdirTemp("/dev/shm", "refstore") //nolint:usetesting // a disk would take minutes to sync them all
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })

	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: min(1024, limit.Max), Max: limit.Max}))
	t.Cleanup(func() { must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) })

	s := open(t, dir, refstore.Options{})
	for id := range int32(queues) {
		fill(t, s, "orders", id, 0, 1)
	}
	must(t, s.CatchUp())
	if maps := bytes.Count(readFile(t, "/proc/self/maps"), []byte("\n")); maps > 65_530/2 {
		t.Errorf("the process has %d mappings", maps)
	}
	var stat unix.Stat_t
	must(t, unix.Stat(queueFile(dir, 0), &stat))
	if stat.Blocks*512 > 64<<10 {
		t.Errorf("a queue of one entry takes %d bytes", stat.Blocks*512)
	}
	must(t, s.Close())

	s = open(t, dir, refstore.Options{})
	if all, err := s.Queues(); err != nil || len(all) != queues {
		t.Fatalf("%d queues came back, %v", len(all), err)
	}
	for id := int32(0); id < queues; id += 97 {
		wantQueue(t, s, "orders", id, 0, 1)
	}
}

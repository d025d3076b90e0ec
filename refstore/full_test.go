package refstore_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/internal/iohook/capacity"
	"example.com/commitlab/refstore"
)

const (
	smallDiskSize = 16 << 20
	smallLogFile  = 1 << 20
	perSmallFile  = smallLogFile / int64(recordSize)
)

// A smallDisk holds one store, whose background work does not run.
type smallDisk struct {
	dir     string
	options refstore.Options
	fill    func() // another program takes the free space
	release func() // and gives it back
}

// onSmallDisks runs a test on a simulated disk and, where it may mount one, on a real tmpfs.
func onSmallDisks(t *testing.T, test func(t *testing.T, d smallDisk)) {
	t.Parallel()
	options := refstore.Options{LogFileSize: smallLogFile, Topics: tiny().Topics}
	t.Run("simulated", func(t *testing.T) {
		dir := t.TempDir()
		space := simulatedDisk(t, dir, func() {})
		test(t, smallDisk{dir, options, space.Fill, space.Release})
	})
	t.Run("tmpfs", func(t *testing.T) {
		mount := mountTmpfs(t, smallDiskSize)
		dir := filepath.Join(mount, "store")
		stepped(t, dir, iohook.Hooks{})
		filler, err := os.OpenFile(filepath.Join(mount, "filler"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
		must(t, err)
		defer filler.Close()
		fill := func() {
			_, err := filler.Write(make([]byte, smallDiskSize+1))
			wantError(t, err, syscall.ENOSPC)
		}
		test(t, smallDisk{dir, options, fill, func() { must(t, filler.Truncate(0)) }})
	})
}

func (d smallDisk) open(t *testing.T) *refstore.Store {
	t.Helper()
	return open(t, d.dir, d.options)
}

// fillQueues appends the message of one offset to queues 1 to count.
func fillQueues(t *testing.T, s *refstore.Store, count int32, offset int64) {
	t.Helper()
	for id := range count {
		fill(t, s, "orders", 1+id, offset, offset+1)
	}
}

func wantQueues(t *testing.T, s *refstore.Store, count int32, low, end int64) {
	t.Helper()
	for id := range count {
		wantQueue(t, s, "orders", 1+id, low, end)
	}
}

// wantWayOut expires what it can, and checks that this lets queue 0 go on from end.
func wantWayOut(t *testing.T, s *refstore.Store, end int64) {
	t.Helper()
	must(t, s.Expire(math.MaxInt64))
	if low, _, err := readAll(t, s, "orders", 0); err != nil || end-low > perSmallFile {
		t.Fatalf("after expiry queue 0 is [%d, %d), %v", low, end, err)
	}
	must(t, s.CatchUp())
	fill(t, s, "orders", 0, end, end+100)
}

func TestExpiryNeedsNoRoomForTheTable(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, d smallDisk) {
		s := d.open(t)
		fill(t, s, "orders", 0, 0, perSmallFile)
		fillQueues(t, s, 250, 0)
		end := fillUntilRefused(t, s, perSmallFile, refstore.ErrDiskFull)
		d.fill()
		must(t, s.Expire(smallLogFile)) // the table has a live row for every queue
		wantWayOut(t, s, end)
		must(t, s.Close())
		wantQueues(t, d.open(t), 250, 1, 1)
	})
}

// withHeldEntries leaves four full log files, a full disk, and then a message in each of
// 400 queues that have no files. The count of messages in queue 0 is returned.
func withHeldEntries(t *testing.T, d smallDisk) (*refstore.Store, int64) {
	s := d.open(t)
	end := 4*perSmallFile + 1
	fill(t, s, "orders", 0, 0, end)
	must(t, s.CatchUp())
	fillQueues(t, s, 400, 0)
	d.fill()
	return s, end
}

func TestEntriesWithNoRoomAreStillRead(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, d smallDisk) {
		s, end := withHeldEntries(t, d)
		wantQueues(t, s, 400, 0, 1)
		must(t, s.Wait(t.Context(), "orders", 400, 0))
		must(t, s.Sync())
		wantError(t, s.CatchUp(), refstore.ErrDiskFull)
		wantError(t, s.Checkpoint(), refstore.ErrDiskFull)
		for _, id := range []int32{400, 401} { // one that holds entries, and a new one
			_, err := s.Append("orders", id, message("orders", id, 1))
			wantError(t, err, refstore.ErrDiskFull)
		}
		fill(t, s, "orders", 0, end, end+1) // it has room in its own file
		wantWayOut(t, s, end+1)
		fillQueues(t, s, 400, 1)
		must(t, s.Close())
		wantQueues(t, d.open(t), 400, 0, 2)
	})
}

func TestAFullStoreOpensReadsAndExpires(t *testing.T) {
	for name, change := range map[string]func(*testing.T, *smallDisk){
		"as it was left": func(*testing.T, *smallDisk) {},
		"to rebuild":     func(_ *testing.T, d *smallDisk) { d.options.RebuildQueues = true },
		"with no marks":  func(t *testing.T, d *smallDisk) { remove(root("refstore.meta"))(t, d.dir) },
		"with no room for the table": func(t *testing.T, d *smallDisk) {
			shorten(root("refstore.meta"), 16<<10)(t, d.dir) // as the first release sized it
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSmallDisks(t, func(t *testing.T, d smallDisk) {
				s, end := withHeldEntries(t, d)
				s.Abandon()
				change(t, &d)
				for range 2 {
					d.fill()
					s = d.open(t)
					wantQueue(t, s, "orders", 0, 0, end)
					wantQueues(t, s, 400, 0, 1)
					wantError(t, s.Close(), refstore.ErrDiskFull)
				}
				s = d.open(t)
				wantWayOut(t, s, end)
				must(t, s.Close())
				wantQueues(t, d.open(t), 400, 0, 1)
			})
		})
	}
}

func TestACleanlyClosedStoreOpensOnAFullDisk(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, d smallDisk) {
		s, end := d.open(t), 2*perSmallFile+1
		fill(t, s, "orders", 0, 0, end)
		must(t, s.Close())
		d.fill()
		s = d.open(t)
		wantQueue(t, s, "orders", 0, 0, end)
		wantWayOut(t, s, end)
		if _, err := os.Stat(filepath.Join(d.dir, "abort")); err != nil {
			t.Errorf("appends were taken, and RocketMQ would not know: %v", err)
		}
	})
}

// simulatedDisk gives the store in dir a limited disk, and calls before ahead of each system call.
func simulatedDisk(t *testing.T, dir string, before func()) *capacity.Disk {
	space := capacity.New(smallDiskSize)
	stepped(t, dir, iohook.Hooks{Perform: func(call iohook.Call, do func(iohook.Call) error) error {
		before()
		return space.Perform(call, func(call iohook.Call) error { return skipSyncs(call, do) })
	}})
	return space
}

func TestHeldEntriesCanExpire(t *testing.T) {
	dir, grabs := t.TempDir(), false
	var space *capacity.Disk
	space = simulatedDisk(t, dir, func() {
		if grabs {
			space.Fill() // another program takes whatever is freed
		}
	})
	s := open(t, dir, tiny())
	fill(t, s, "bundle", 0, 0, 20)
	fill(t, s, "orders", 1, 0, 20)
	fill(t, s, "orders", 0, 0, 33) // the last is in the third log file
	grabs = true
	must(t, s.Expire(math.MaxInt64))
	for _, leave := range []func(){s.Abandon, func() { grabs = false; space.Release() }, func() {}} {
		wantQueue(t, s, "bundle", 0, 20, 20)
		wantQueue(t, s, "orders", 1, 20, 20)
		wantQueue(t, s, "orders", 0, 32, 33)
		leave()
		if err := s.Close(); err != nil && !errors.Is(err, refstore.ErrClosed) {
			t.Fatal(err)
		}
		s = open(t, dir, tiny())
	}
	// The files alone must now remember the offsets, as RocketMQ needs.
	must(t, s.Close())
	remove(root("refstore.meta"))(t, dir)
	s = open(t, dir, tiny())
	fill(t, s, "bundle", 0, 20, 21)
	fill(t, s, "orders", 1, 20, 21)
}

func TestOpenFillsTheHolesOfASparseCopyOfTheMarks(t *testing.T) {
	dir := t.TempDir()
	stepped(t, dir, iohook.Hooks{Perform: skipSyncs})
	s := open(t, dir, tiny())
	fillQueues(t, s, 300, 0)
	s.Abandon()
	// This is how the first release reserved room, and what a sparse copy makes of that.
	size := int64(len(readFile(t, filepath.Join(dir, "refstore.meta"))))
	must(t, os.Truncate(filepath.Join(dir, "refstore.meta"), 3*capacity.PageSize))
	must(t, os.Truncate(filepath.Join(dir, "refstore.meta"), size))
	space := simulatedDisk(t, dir, func() {})
	s = open(t, dir, tiny())
	space.Fill()
	must(t, s.Checkpoint())
}

func TestExpiryWithoutMarksCanBeCut(t *testing.T) {
	dir := t.TempDir()
	var kills []string
	watching := false
	space := simulatedDisk(t, dir, func() {
		if watching {
			kills = append(kills, copyFolder(t, dir))
		}
	})
	s := open(t, dir, tiny())
	fill(t, s, "orders", 1, 0, 10)
	fill(t, s, "orders", 0, 0, 100)
	must(t, s.Close())
	remove(root("refstore.meta"))(t, dir)
	space.Fill()
	s = open(t, dir, tiny())
	_, err := s.Append("orders", 0, message("orders", 0, 100))
	wantError(t, err, refstore.ErrDiskFull)
	watching = true
	must(t, s.Expire(math.MaxInt64))
	watching = false
	wantQueue(t, s, "orders", 0, 98, 100)
	for _, kill := range kills {
		stepped(t, kill, iohook.Hooks{Perform: skipSyncs})
		s := open(t, kill, tiny())
		fill(t, s, "orders", 1, 10, 11)
		fill(t, s, "orders", 0, 100, 101)
		_, _, err := readAll(t, s, "orders", 0)
		must(t, err)
		s.Abandon()
	}
}

//go:build linux && (amd64 || arm64)

package supervisor_test

import (
	"errors"
	"fmt"
	"os/exec"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/internal/probe"
	"example.com/commitlab/faults/supervisor"
)

func TestEachOpenFileHearsOfAFailedSyncOnce(t *testing.T) {
	needBorrowing(t)
	s := startSession(t, supervisor.Options{})
	s.do(create(0, "a", 0), open(1, "a", unix.O_RDONLY), probe.Step{Kind: probe.Dup, Slot: 2, Source: 0}, open(3, "a", unix.O_RDWR), write(0, 'x', 1))
	s.failSync(fsync(0))
	s.do(fsync(0), fsync(2))                  // one open file, which has been told
	s.do(open(3, "a", unix.O_RDWR), fsync(3)) // opened too late
	s.do(probe.Step{Kind: probe.Close, Slot: 3}, open(3, "a", unix.O_RDWR), fsync(3))
	s.expect(unix.EIO, probe.Step{Kind: probe.Fsync, Slot: 1, InChild: true})
	s.do(fsync(1))
	s.wantFaults("fsync a EIO", "fsync a EIO, repeated")
	s.wantDurable(map[string]string{"a": ""})
}

func TestWithoutBorrowingASecondDescriptorLeavesDoubt(t *testing.T) {
	s := startSession(t, supervisor.Options{})
	s.Restrict()
	s.do(create(0, "a", 0), open(1, "a", unix.O_RDWR), write(0, 'x', 1))
	s.failSync(fsync(0))
	s.do(fsync(0))
	s.wantFaults("fsync a EIO")
	s.expect(unix.EIO, fsync(1))
	if err := s.Err(); !errors.Is(err, supervisor.ErrCannotBorrow) {
		t.Errorf("Err() = %v", err)
	}
}

func TestAMappingSharesTheErrorsOfItsOpenFile(t *testing.T) {
	needBorrowing(t)
	s := startSession(t, supervisor.Options{})
	s.do(create(0, "a", 0), write(0, 'x', 1), mmap(0, 0, readWrite))
	s.do(open(1, "a", unix.O_RDWR), mmap(1, 1, readWrite), probe.Step{Kind: probe.Close, Slot: 1})
	s.failSync(msync(0))
	s.do(fsync(0), msync(0))
	s.expect(unix.EIO, msync(1))
	s.do(msync(1))
	s.wantFaults("msync a EIO", "msync a EIO, repeated")
}

func TestSyncfsReportsErrors(t *testing.T) {
	needBorrowing(t)
	syncfs := probe.Step{Kind: probe.Syncfs}
	s := startSession(t, supervisor.Options{})
	s.do(create(0, "a", 0), write(0, 'x', 1))
	s.failSync(syncfs)
	s.do(syncfs, open(1, "a", unix.O_RDWR))
	s.expect(unix.EIO, fsync(1)) // nobody has been told of the error in the file itself
	s.expect(unix.EIO, fsync(0))
	s.do(create(2, "b", 0), write(2, 'y', 1))
	s.failSync(fsync(2))
	s.expect(unix.EIO, syncfs)
	s.do(syncfs)
	s.wantFaults("syncfs . EIO", "fsync a EIO, repeated", "fsync a EIO, repeated", "fsync b EIO", "syncfs . EIO, repeated")
	s.wantDurable(map[string]string{"a": "", "b": ""})
}

func TestAWaitingSyncFileRangeTakesTheErrorAndMakesNothingDurable(t *testing.T) {
	bothWays(t, supervisor.Options{}, func(s *session) {
		wait := probe.Step{Kind: probe.SyncFileRange, Flags: unix.SYNC_FILE_RANGE_WRITE_AND_WAIT}
		s.do(create(0, "b", 0), write(0, 'y', 1), wait)
		s.do(create(0, "a", 0), write(0, 'x', 1))
		s.inject(supervisor.Sync, supervisor.Fail)
		s.do(probe.Step{Kind: probe.SyncFileRange, Flags: unix.SYNC_FILE_RANGE_WRITE}) // it does not wait, so it cannot tell
		s.expect(unix.EIO, wait)
		s.do(fsync(0))
		s.wantFaults("sync_file_range a EIO")
		s.wantDurable(map[string]string{"a": "", "b": ""})
	})
}

func TestMsyncNeedsADescriptorThatCanWrite(t *testing.T) {
	bothWays(t, supervisor.Options{}, func(s *session) {
		s.do(create(0, "a", 0), write(0, 'x', 1), open(1, "a", unix.O_RDONLY), mmap(0, 1, unix.PROT_READ), msync(0))
		s.wantDurable(map[string]string{"a": ""})
		s.do(mmap(1, 0, unix.PROT_READ), msync(0))
		s.wantDurable(map[string]string{"a": ""})
		s.do(msync(1))
		s.wantDurable(map[string]string{"a": "x"})
	})
}

func TestOnlyAWritableMappingCanHideARewrite(t *testing.T) {
	for name, test := range map[string]struct {
		steps      []probe.Step
		unprovable bool
	}{
		"read-only descriptor": {[]probe.Step{open(1, "a", unix.O_RDONLY), mmap(0, 1, unix.PROT_READ)}, false},
		"read-only mapping":    {[]probe.Step{mmap(0, 0, unix.PROT_READ)}, false},
		"unmapped":             {[]probe.Step{mmap(0, 0, readWrite), {Kind: probe.Munmap}}, false},
		"writable":             {[]probe.Step{mmap(0, 0, readWrite)}, true},
		"made writable":        {[]probe.Step{mmap(0, 0, unix.PROT_READ), {Kind: probe.Mprotect, Mode: readWrite}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, supervisor.Options{}, func(s *session) {
				s.do(create(0, "a", 0), write(0, 'x', 1))
				s.do(test.steps...)
				s.failSync(fsync(0))
				s.do(fsync(0))
				if yes, unprovable := s.wantDurable(map[string]string{"a": ""}).RestsOnFailedSync(); !yes || unprovable != test.unprovable {
					s.t.Errorf("RestsOnFailedSync() = %v, %v", yes, unprovable)
				}
			})
		})
	}
}

func TestSyncedWritesMoveThePosition(t *testing.T) {
	for _, flags := range []int{unix.O_DSYNC, unix.O_DSYNC | unix.O_APPEND} {
		bothWays(t, supervisor.Options{Writes: true}, func(s *session) {
			race := s.do(create(0, "a", flags), probe.Step{Kind: probe.Race, Fill: 'x', Length: 1000})
			if race.File.Position != race.Value || race.File.Size != race.Value {
				s.t.Errorf("%d bytes were written, and left %+v", race.Value, race.File)
			}
			if durable, _ := worst(must(s.Observe(nil)), disk.Linux).Folder().File("a"); durable.Size() != race.Value {
				s.t.Errorf("%d bytes of %d are durable", durable.Size(), race.Value)
			}
			if failed := s.failSync(write(0, 'y', 1)); failed.File.Position != race.Value || failed.File.Size != race.Value+1 {
				s.t.Errorf("a write whose sync failed left %+v", failed.File)
			}
			s.wantFaults("write a EIO")
		})
	}
}

func TestCopiesFailAndComeUpShort(t *testing.T) {
	needBorrowing(t)
	for _, kind := range []probe.Kind{probe.Sendfile, probe.Splice, probe.CopyFileRange} {
		t.Run(string(kind), func(t *testing.T) {
			s := startSession(t, supervisor.Options{Writes: true})
			s.do(create(1, probe.Beside+"/source", 0), write(1, 'x', 6), create(0, "a", 0))
			step := probe.Step{Kind: kind, Source: 1, Offset: -1, Length: 100}
			if kind == probe.Splice {
				step.Length, step.Fill = 6, 'x'
			}
			s.inject(supervisor.Write, supervisor.Fail)
			s.expect(unix.ENOSPC, step)
			s.inject(supervisor.Write, supervisor.Short)
			if short := s.do(step); short.Value != 3 || short.File.Position != 3 {
				t.Errorf("half of 6 bytes gave %+v", short)
			}
			s.wantFaults(fmt.Sprint(kind, " a ENOSPC"), fmt.Sprint(kind, " a wrote 3"))
			s.do(create(0, "b", unix.O_DSYNC), step)
			s.wantDurable(map[string]string{"a": "", "b": "xxxxxx"})
		})
	}
}

func TestAFaultSaysIfARealFileSystemWouldNotGiveIt(t *testing.T) {
	s := startSession(t, supervisor.Options{Writes: true})
	s.do(create(0, "a", 0), write(0, 0, 2*disk.PageSize))
	for _, offset := range []int64{0, 2 * disk.PageSize} {
		step := probe.Step{Kind: probe.Pwrite, Offset: offset, Length: 100, Fill: 'x'}
		s.inject(supervisor.Write, supervisor.Fail)
		s.expect(unix.ENOSPC, step)
	}
	s.inject(supervisor.Write, supervisor.Short)
	s.do(probe.Step{Kind: probe.Pwrite, Length: 100, Fill: 'x'})
	s.wantFaults("pwrite64 a ENOSPC, unrealistic", "pwrite64 a ENOSPC", "pwrite64 a wrote 50, unrealistic")
}

func TestEveryKindOfCallCanFailAndThenHasNoEffect(t *testing.T) {
	s := startSession(t, supervisor.Options{Reads: true})
	s.do(create(0, "a", 0), write(0, 'x', 1))
	before := describeTree(s.dir)
	var want []string
	for _, test := range []struct {
		op    supervisor.Op
		step  probe.Step
		errno unix.Errno
		call  string
	}{
		{supervisor.Create, create(1, "b", 0), unix.ENOSPC, "openat b"},
		{supervisor.Create, probe.Step{Kind: probe.Link, Path: "a", To: "b"}, unix.ENOSPC, "linkat b"},
		{supervisor.Create, probe.Step{Kind: probe.Symlink, Path: "b", To: "a"}, unix.ENOSPC, "symlinkat b"},
		{supervisor.Mkdir, probe.Step{Kind: probe.Mkdir, Path: "b", Mode: 0o755}, unix.ENOSPC, "mkdirat b"},
		{supervisor.Rename, probe.Step{Kind: probe.Rename, Path: "a", To: "b"}, unix.ENOSPC, "renameat a"},
		{supervisor.Remove, probe.Step{Kind: probe.Unlink, Path: "a"}, unix.EIO, "unlinkat a"},
		{supervisor.Truncate, probe.Step{Kind: probe.Ftruncate}, unix.EIO, "ftruncate a"},
		{supervisor.Truncate, create(1, "a", unix.O_TRUNC), unix.EIO, "openat a"},
		{supervisor.Allocate, probe.Step{Kind: probe.Fallocate, Length: 9000}, unix.ENOSPC, "fallocate a"},
		{supervisor.Open, open(1, "a", unix.O_RDONLY), unix.EMFILE, "openat a"},
		{supervisor.Map, probe.Step{Kind: probe.Mmap, Length: 1, Mode: unix.PROT_READ, Flags: unix.MAP_PRIVATE}, unix.ENOMEM, "mmap a"},
	} {
		s.inject(test.op, supervisor.Fail)
		s.expect(test.errno, test.step)
		want = append(want, test.call+" "+unix.ErrnoName(test.errno))
	}
	s.wantFaults(want...)
	if diff := cmp.Diff(before, describeTree(s.dir)); diff != "" {
		t.Errorf("the folder changed:\n%s", diff)
	}
}

func TestReadsFailOnlyOnRequest(t *testing.T) {
	const script = `f = create("a"); os.write(f, b"x"); attempt(os.pread, f, 1, 0); attempt(os.listdir)`
	failReads := func(call supervisor.Call) supervisor.Answer {
		if call.Op == supervisor.Read {
			return supervisor.Fail
		}
		return supervisor.Proceed
	}
	t.Run("with", func(t *testing.T) {
		startPython(t, script, supervisor.Options{Reads: true}, failReads).finish("EIO EIO")
	})
	t.Run("without", func(t *testing.T) { startPython(t, script, supervisor.Options{}, failReads).finish("b'x' ['a']") })
}

func TestAFaultThatNobodySeesIsNotDelivered(t *testing.T) {
	needSupervisor(t)
	for name, script := range map[string]string{"sync(2) has nothing to write": "sync", "the caller dies first": "sync ."} {
		dir := memoryDir(t)
		recorder := must(disk.NewRecorder(dir))
		cmd := exec.Command("sh", "-c", "exec "+script)
		cmd.Dir = dir
		started, asked := make(chan *supervisor.Supervisor, 1), false
		s := must(supervisor.StartAttached(cmd, supervisor.Options{}, supervisor.Watcher{
			Recorder: recorder,
			Decide: func(call supervisor.Call) supervisor.Answer {
				asked = true
				if !call.Infallible {
					(<-started).Kill()
				}
				return supervisor.Fail
			},
			Delivered: func(fault supervisor.Fault) { t.Errorf("%s, but %+v was delivered", name, fault) },
		}))
		started <- s
		_ = cmd.Wait() // it may have been killed
		s.Close()
		recorder.Close()
		if !asked {
			t.Errorf("%s: no call was decided", name)
		}
	}
}

func TestAFileThatGetsItsNameLateKeepsOnlyWhatWasSynced(t *testing.T) {
	link := func(to string) probe.Step {
		return probe.Step{Kind: probe.Link, Path: "/proc/self/fd/$FD", To: to, Flags: unix.AT_SYMLINK_FOLLOW}
	}
	s := startSession(t, supervisor.Options{})
	unnamed := open(0, ".", unix.O_TMPFILE|unix.O_RDWR)
	s.do(unnamed, write(0, 'x', 1), link("unsynced"))
	s.do(unnamed, write(0, 'x', 1), fsync(0), write(0, 'y', 1), link("synced"))
	s.do(create(0, probe.Beside+"/a", 0), write(0, 'x', 1), fsync(0), probe.Step{Kind: probe.Rename, Path: probe.Beside + "/a", To: "moved"})
	want := map[string]string{"unsynced": "", "synced": "x", "moved": "x"}
	if why := s.wantDurable(want).Unprovable(); why != "" {
		t.Errorf("the loss is unprovable: %s", why)
	}
	// This file may have been synced before the supervisor could see it.
	s.do(create(0, probe.Beside+"/b", 0), write(0, 'x', 1), probe.Step{Kind: probe.Rename, Path: probe.Beside + "/b", To: "unknown"})
	want["unknown"] = ""
	if s.wantDurable(want).Unprovable() == "" {
		t.Error("the loss of a file from outside counts as proved")
	}
}

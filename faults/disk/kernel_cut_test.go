//go:build linux && (amd64 || arm64)

package disk_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/internal/probe"
	"example.com/commitlab/faults/kernel"
	"example.com/commitlab/faults/supervisor"
)

// Three kinds of step are the check's own, and the model is not told of the first two.
// They stand for what the kernel does in its own time, which a short program would
// otherwise never live to see.
const (
	writeBack  probe.Kind = "(write back)"      // Length bytes at Offset of the last step's file
	commitLog  probe.Kind = "(commit the log)"  // of the whole file system
	failDevice probe.Kind = "(fail the device)" // during the next step
)

// A cut runs one program twice, step by step: plainly on a real disk, and as a campaign
// would, on tmpfs under the supervisor. Where the device really fails a write, the
// supervisor is told to fail that sync.
type cut struct {
	disk   *kernel.Disk
	device *failingDevice // nil for a sound one
	dir    string         // on the disk

	losesRewrites bool // See the function of this name.

	plain, supervised *probe.Process
	supervisor        *supervisor.Supervisor
	injecting         atomic.Bool

	last         probe.Result
	failedWrites int
	moment       *disk.Moment
	trace        string
}

// run returns the state of the model that the cut left, or why there is none.
func (c *cut) run(program probe.Program) (*disk.State, error) {
	c.dir = filepath.Join(c.disk.Dir(), "program")
	check(os.RemoveAll(c.dir))
	check(os.Mkdir(c.dir, 0o700))
	withFile(c.disk.Dir(), os.O_RDONLY, unix.Syncfs)

	scratch := must(os.MkdirTemp("/dev/shm", "commitlab-test-"))
	defer os.RemoveAll(scratch)
	recorder := must(disk.NewRecorder(scratch))
	defer recorder.Close()
	c.start(recorder)
	stop := sync.OnceFunc(c.stop)
	defer stop() // after a panic, or the program would keep the disk from being removed
	err := c.runSteps(program)

	check(c.disk.Cut()) // with the program's files still open, as closing them can start writeback
	stop()
	check(c.disk.Remount())
	if err := errors.Join(err, c.supervisor.Err()); err != nil {
		return nil, err
	}
	left := must(disk.ReadFolder(c.dir))
	state, allowed := c.moment.LinuxState(left)
	if !allowed || state.Folder().Digest() != left.Digest() {
		return nil, fmt.Errorf("the model forbids what the kernel left:%s\nof the live folder:%s", describe(left), describe(c.moment.Live()))
	}
	return state, nil
}

func (c *cut) start(recorder *disk.Recorder) {
	watcher := supervisor.Watcher{Recorder: recorder, Decide: func(call supervisor.Call) supervisor.Answer {
		if call.Op == supervisor.Sync && c.injecting.Load() {
			return supervisor.Fail
		}
		return supervisor.Proceed
	}}
	c.plain = must(probe.Start(c.dir, (*exec.Cmd).Start))
	c.supervised = must(probe.Start(recorder.Dir(), func(cmd *exec.Cmd) (err error) {
		c.supervisor, err = supervisor.StartAttached(cmd, supervisor.Options{Writes: true}, watcher)
		return err
	}))
	c.last.Descriptor = -1
}

func (c *cut) stop() {
	defer c.supervisor.Close()
	check(errors.Join(c.plain.Close(), c.supervised.Close()))
}

func (c *cut) runSteps(program probe.Program) error {
	for i, step := range program {
		if c.losesRewrites && c.failedWrites > 0 && changesData(step) {
			break
		}
		c.trace += fmt.Sprintf("\n\t%v", step)
		switch step.Kind {
		case writeBack:
			c.writeBack(step)
		case commitLog:
			c.commitLog()
		case failDevice:
		default:
			failing := i > 0 && program[i-1].Kind == failDevice
			goesOn, err := c.runStep(step, failing)
			if err != nil || !goesOn {
				return err
			}
		}
	}
	return nil
}

// runStep makes a call in both runs, and reports whether they are still alike.
func (c *cut) runStep(step probe.Step, failing bool) (alike bool, err error) {
	// Other calls can start writeback too, but the supervisor fails only syncs.
	failing = failing && waitsForWriteback(step)
	if failing {
		c.device.arm(true)
	}
	c.last = must(c.plain.Do(step))
	failed := 0
	if failing {
		failed = c.device.arm(false)
	}
	c.failedWrites += failed
	c.injecting.Store(failed > 0)
	plain, modelled := c.last.Outcome, must(c.supervised.Do(step)).Outcome
	c.trace += fmt.Sprintf(" = %d, errno %d", plain.Value, plain.Errno)
	if failed > 0 {
		c.trace += fmt.Sprintf(" (%d writes failed)", failed)
	}
	// A moment after each step lets the recorder see each version that could be written back.
	c.moment, err = c.supervisor.Observe(nil)
	if plain.Errno == unix.EEXIST && modelled.Errno == unix.ENOTEMPTY {
		plain.Errno = modelled.Errno // rename(2) allows either, and XFS and tmpfs differ
	}
	switch {
	case err != nil:
		return false, err
	case plain == modelled:
		return true, nil
	case c.failedWrites > 0 && modelled.Errno == unix.EIO && plain.Errno == 0:
		// The model fails every dirty page, where the kernel may have written some before.
		// So it can owe an error that the kernel does not.
		return false, nil
	case failed > 0 && isWrite(step) && modelled.Errno == 0 && modelled.Synced == probe.Span{}:
		// XFS may write a file's last page back as a plain write extends it. That is no sync.
		return false, nil
	}
	return false, fmt.Errorf("the kernel gave %+v, but the supervisor %+v", plain, modelled)
}

func waitsForWriteback(step probe.Step) bool {
	switch step.Kind {
	case probe.Fsync, probe.Fdatasync, probe.Syncfs, probe.Msync:
		return true
	case probe.SyncFileRange:
		return step.Flags == unix.SYNC_FILE_RANGE_WRITE_AND_WAIT
	}
	return isWrite(step) // It does if it is synchronous.
}

func isWrite(step probe.Step) bool {
	return slices.Contains([]probe.Kind{probe.Write, probe.Pwrite, probe.Writev, probe.Pwritev, probe.Pwritev2}, step.Kind)
}

func (c *cut) writeBack(step probe.Step) {
	if c.last.Descriptor < 0 || c.last.File.Mode&unix.S_IFMT != unix.S_IFREG {
		return
	}
	withFile(c.plain.Path(c.last), os.O_RDONLY, func(fd int) error {
		err := unix.SyncFileRange(fd, step.Offset, step.Length, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
		if c.failedWrites > 0 && errors.Is(err, unix.EIO) {
			return nil // a failure that no open file has reported yet goes to a new one too
		}
		return err
	})
}

// commitLog syncs a new block of another file.
func (c *cut) commitLog() {
	withFile(filepath.Join(c.disk.Dir(), "other"), os.O_RDWR|os.O_CREATE|os.O_TRUNC, func(fd int) error {
		must(unix.Write(fd, []byte{1}))
		return unix.Fsync(fd)
	})
}

func withFile(path string, flags int, use func(fd int) error) {
	fd := must(unix.Open(path, flags|unix.O_CLOEXEC, 0o644))
	defer unix.Close(fd)
	check(use(fd))
}

// describe shows each file as runs of one byte, which is the fill of the step that wrote it.
func describe(folder *disk.Folder) string {
	names := folder
	text := ""
	for _, path := range folder.Files() {
		names = must(names.With(path, disk.File{}))
		file, _ := folder.File(path)
		text += fmt.Sprintf("\n\t%s, %d bytes:", path, file.Size())
		data := file.Bytes(0, file.Size())
		for i, b := range data {
			if i == 0 || b != data[i-1] {
				text += fmt.Sprintf(" %d@%d", b, i)
			}
		}
	}
	return fmt.Sprintf("\n\t%s%s", must(names.MarshalJSON()), text)
}

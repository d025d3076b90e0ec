//go:build linux && (amd64 || arm64)

package disk_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// A failingDevice is a FUSE folder for the image of a kernel disk. While it is armed,
// writes of file data to the image fail, so the loop device gives a real I/O error.
// Writes of metadata succeed, since a file system whose journal fails shuts down,
// and that is a crash and no longer a failed sync.
//
// The server is a process of its own. A thread that waits on a FUSE server in its own
// process cannot be killed, and would keep that server from ever closing.
type failingDevice struct {
	dir     string
	orders  io.Writer
	replies *bufio.Reader
}

// deviceVariable makes the test binary serve a failing device. It holds the mount point.
const deviceVariable = "COMMITLAB_TEST_DEVICE"

// The device knows file data by its bytes, which are zeros or lie in this range.
const firstFill, lastFill = 0x90, 0xef

func newFailingDevice(t *testing.T) *failingDevice {
	d := &failingDevice{dir: t.TempDir()}
	server := exec.Command(must(os.Executable()))
	server.Env = append(os.Environ(), deviceVariable+"="+d.dir)
	server.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // to outlive an interrupted test, and unmount
	server.Stderr = os.Stderr
	orders := must(server.StdinPipe())
	d.orders, d.replies = orders, bufio.NewReader(must(server.StdoutPipe()))
	check(server.Start())
	t.Cleanup(func() {
		orders.Close()
		if err := server.Wait(); err != nil {
			t.Errorf("the failing device: %v", err)
		}
	})
	d.arm(false)
	return d
}

// arm starts or stops the failures, and returns how many writes have failed since the last call.
func (d *failingDevice) arm(armed bool) (failed int) {
	must(fmt.Fprintln(d.orders, armed))
	must(fmt.Fscanln(d.replies, &failed))
	return failed
}

// serveDevice serves until its input ends and the last user of the image has gone.
func serveDevice(dir string) {
	root := &deviceDir{}
	server := must(fs.Mount(dir, root, &fs.Options{MountOptions: fuse.MountOptions{DirectMountStrict: true}}))
	for {
		var armed bool
		if _, err := fmt.Scanln(&armed); err != nil {
			break
		}
		root.armed.Store(armed)
		fmt.Println(root.failed.Swap(0))
	}
	check(unix.Unmount(dir, unix.MNT_DETACH))
	server.Wait()
}

// deviceDir lets package kernel make its image and its mount point.
type deviceDir struct {
	fs.Inode
	armed  atomic.Bool
	failed atomic.Int64
}

func (d *deviceDir) Mkdir(ctx context.Context, _ string, _ uint32, _ *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return d.NewPersistentInode(ctx, &fs.Inode{}, fs.StableAttr{Mode: unix.S_IFDIR}), 0
}

func (d *deviceDir) Create(ctx context.Context, name string, _, _ uint32, _ *fuse.EntryOut) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, nil, 0, fs.ToErrno(err)
	}
	image := &deviceImage{fd: fd, armed: &d.armed, failed: &d.failed}
	return d.NewPersistentInode(ctx, image, fs.StableAttr{Mode: unix.S_IFREG}), nil, fuse.FOPEN_DIRECT_IO, 0
}

// deviceImage is a sparse file in memory.
type deviceImage struct {
	fs.Inode
	fd     int
	armed  *atomic.Bool
	failed *atomic.Int64
}

func (f *deviceImage) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	var stat syscall.Stat_t
	err := syscall.Fstat(f.fd, &stat)
	out.FromStat(&stat)
	return fs.ToErrno(err)
}

func (f *deviceImage) Setattr(ctx context.Context, handle fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	if size, ok := in.GetSize(); ok {
		if err := unix.Ftruncate(f.fd, int64(size)); err != nil {
			return fs.ToErrno(err)
		}
	}
	return f.Getattr(ctx, handle, out)
}

func (f *deviceImage) Allocate(_ context.Context, _ fs.FileHandle, offset, length uint64, _ uint32) syscall.Errno {
	// A loop device asks only to discard or to zero, and a hole does for both.
	return fs.ToErrno(unix.Fallocate(f.fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(offset), int64(length)))
}

func (f *deviceImage) Fsync(context.Context, fs.FileHandle, uint32) syscall.Errno { return 0 }

func (f *deviceImage) Read(_ context.Context, _ fs.FileHandle, into []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	n, err := unix.Pread(f.fd, into, offset)
	return fuse.ReadResultData(into[:max(n, 0)]), fs.ToErrno(err)
}

func (f *deviceImage) Write(_ context.Context, _ fs.FileHandle, data []byte, offset int64) (uint32, syscall.Errno) {
	if f.armed.Load() && isFileData(data) {
		f.failed.Add(1)
		return 0, unix.EIO
	}
	n, err := unix.Pwrite(f.fd, data, offset)
	return uint32(max(n, 0)), fs.ToErrno(err)
}

// isFileData asks for a run of one fill, since a bitmap can have a stray byte of any
// value. It leaves out blocks of nothing but zeros, which could be anything.
func isFileData(data []byte) (filled bool) {
	const shortestRun = 8
	run := 0
	for i, b := range data {
		if b != 0 && (b < firstFill || b > lastFill) {
			return false
		}
		if b == 0 || i > 0 && b != data[i-1] {
			run = 0
		} else {
			run++
		}
		filled = filled || run >= shortestRun
	}
	return filled
}

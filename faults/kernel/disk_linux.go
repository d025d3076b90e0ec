package kernel

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// EXT4_IOC_SHUTDOWN, which is also XFS_IOC_GOINGDOWN, and its flag NOLOGFLUSH.
const (
	shutdownIoctl = 0x8004587d
	noLogFlush    = 2
)

var recipes = map[FileSystem]struct {
	tools        string // the package that has its mkfs
	mkfsOptions  []string
	mountOptions string
}{
	Ext4: {"e2fsprogs", []string{"-q", "-b", "4096", "-J", "size=16", "-O", "^fast_commit"}, "data=ordered,noinit_itable"},
	XFS:  {"xfsprogs", []string{"-q", "-b", "size=4096"}, ""},
}

// Disk is a mounted file system of our own. It leaves no mount, device or file
// behind, even if this process is killed. It is not safe for concurrent use.
type Disk struct {
	fs         FileSystem
	device     *os.File
	mountPoint string
	cleaner    *exec.Cmd
	mounted    bool
}

// Check returns why a disk with that file system cannot be made here, or nil.
// Whether mounting is permitted shows only in [New].
func Check(fs FileSystem) error {
	recipe, known := recipes[fs]
	if !known {
		return fmt.Errorf("a kernel disk is %s or %s, not %q", Ext4, XFS, fs)
	}
	if os.Geteuid() != 0 {
		return errors.New("kernel disks need root")
	}
	if err := unix.Access(loopControl, unix.W_OK); err != nil {
		return fmt.Errorf("kernel disks need loop devices (a container must be privileged): %s: %w", loopControl, err)
	}
	for program, tools := range map[string]string{"mkfs." + string(fs): recipe.tools, "umount": "util-linux"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s is not on PATH: install %s", program, tools)
		}
	}
	return nil
}

// New makes and mounts an empty file system of 4 GiB, whose blocks are kept in
// a sparse file in scratchDir.
func New(scratchDir string, fs FileSystem) (*Disk, error) {
	if err := Check(fs); err != nil {
		return nil, err
	}
	d := &Disk{fs: fs}
	if err := d.make(scratchDir); err != nil {
		return nil, errors.Join(fmt.Errorf("make an %s disk: %w", fs, err), d.Close())
	}
	return d, nil
}

func (d *Disk) make(scratchDir string) (err error) {
	scratchDir, err = filepath.Abs(scratchDir)
	if err != nil {
		return err
	}
	d.device, err = newLoop(scratchDir)
	if err != nil {
		return err
	}
	mkfs := exec.Command("mkfs."+string(d.fs), append(recipes[d.fs].mkfsOptions, d.device.Name())...)
	if output, err := mkfs.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", mkfs, err, bytes.TrimSpace(output))
	}
	d.mountPoint, err = os.MkdirTemp(scratchDir, "disk-")
	if err != nil {
		return err
	}
	d.cleaner, err = startCleaner(d.mountPoint)
	if err != nil {
		return err
	}
	if err := d.mount(); err != nil {
		return err
	}
	if err := os.Mkdir(d.Dir(), 0o755); err != nil {
		return err
	}
	return d.Remount() // which makes Dir durable
}

// Dir returns a folder on the disk that starts empty, and that no cut removes.
func (d *Disk) Dir() string { return filepath.Join(d.mountPoint, "data") }

// Cut shuts the file system down without writing its log or its dirty pages.
// Every use of it then fails, until Remount.
func (d *Disk) Cut() error {
	root, err := os.Open(d.mountPoint)
	if err != nil {
		return err
	}
	defer root.Close()
	var mounted, device unix.Stat_t
	if err := errors.Join(unix.Fstat(int(root.Fd()), &mounted), unix.Fstat(int(d.device.Fd()), &device)); err != nil {
		return err
	}
	if mounted.Dev != device.Rdev {
		return fmt.Errorf("refusing to cut %s: what is mounted there is not our own disk", d.mountPoint)
	}
	return os.NewSyscallError("shutdown ioctl", unix.IoctlSetPointerInt(int(root.Fd()), shutdownIoctl, noLogFlush))
}

// Remount unmounts and mounts the disk, which after a cut replays its log.
// Nothing may hold a file open on it, be it a process or a disk.Recorder.
func (d *Disk) Remount() error {
	if err := d.unmount(); err != nil {
		return err
	}
	if err := d.awaitRelease(); err != nil {
		return err
	}
	return d.mount()
}

// awaitRelease returns once the file system is mounted nowhere.
//
// A mount namespace that anyone made meanwhile, as for a container, has a copy of our
// mount. That keeps the file system alive, and mounting it again would only return it as
// the cut left it. Removing the mount point detaches such copies.
func (d *Disk) awaitRelease() error {
	if err := errors.Join(os.Remove(d.mountPoint), os.Mkdir(d.mountPoint, 0o700)); err != nil {
		return err
	}
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(time.Millisecond) {
		if err := d.claimBriefly(); !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return err
		}
	}
}

// claimBriefly fails with EBUSY if the device is in use. No process may start meanwhile:
// it would share the claim until it has started its program, and so make a mount fail.
func (d *Disk) claimBriefly() error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	device, err := os.OpenFile(d.device.Name(), os.O_RDONLY|os.O_EXCL, 0)
	if err != nil {
		return err
	}
	return device.Close()
}

func (d *Disk) mount() error {
	err := unix.Mount(d.device.Name(), d.mountPoint, string(d.fs), unix.MS_NODEV|unix.MS_NOSUID, recipes[d.fs].mountOptions)
	if err != nil {
		return &os.PathError{Op: "mount", Path: d.mountPoint, Err: err}
	}
	d.mounted = true
	return nil
}

// unmount waits a little for a killed process to let go of its files.
func (d *Disk) unmount() error {
	for deadline := time.Now().Add(10 * time.Second); d.mounted; time.Sleep(time.Millisecond) {
		if err := unix.Unmount(d.mountPoint, 0); err == nil {
			d.mounted = false
		} else if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return &os.PathError{Op: "unmount", Path: d.mountPoint, Err: err}
		}
	}
	return nil
}

// Close removes the disk. One that is still in use goes when its last user does.
func (d *Disk) Close() error {
	var errs []error
	if d.mounted {
		errs = append(errs, os.NewSyscallError("unmount", unix.Unmount(d.mountPoint, unix.MNT_DETACH)))
	}
	if d.mountPoint != "" {
		errs = append(errs, os.Remove(d.mountPoint))
	}
	if d.cleaner != nil && d.cleaner.Process != nil {
		errs = append(errs, d.cleaner.Process.Kill())
		_ = d.cleaner.Wait() // it reports that kill
	}
	if d.device != nil {
		errs = append(errs, d.device.Close())
	}
	*d = Disk{}
	return errors.Join(errs...)
}

package kernel

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	loopControl = "/dev/loop-control"
	imageSize   = 4 << 30 // sparse
)

// newLoop returns a loop device over a nameless file in dir. Both go away by
// themselves once the device is neither open nor mounted.
func newLoop(dir string) (*os.File, error) {
	image, err := os.CreateTemp(dir, "image-")
	if err != nil {
		return nil, err
	}
	defer image.Close()
	if err := errors.Join(os.Remove(image.Name()), image.Truncate(imageSize)); err != nil {
		return nil, err
	}
	control, err := os.OpenFile(loopControl, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	config := unix.LoopConfig{Fd: uint32(image.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	const attempts = 100
	for attempt := 1; ; attempt++ {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, fmt.Errorf("find a free loop device: %w", err)
		}
		device, err := os.OpenFile(fmt.Sprint("/dev/loop", number), os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		err = unix.IoctlLoopConfigure(int(device.Fd()), &config)
		if err == nil {
			return device, nil
		}
		device.Close()
		if !errors.Is(err, unix.EBUSY) || attempt == attempts { // EBUSY: someone else took it first
			return nil, fmt.Errorf("set up %s: %w", device.Name(), err)
		}
	}
}

// startCleaner starts a process that removes a mount if this one dies first. It
// has a session of its own, to outlive whatever kills this process's group.
//
// A detached mount would need no cleaner, but it has no path that survives
// realpath, and a store that resolved its folder's path would write elsewhere.
func startCleaner(mountPoint string) (*exec.Cmd, error) {
	cleaner := exec.Command("sh", "-c", `trap '' HUP INT TERM; read -r _; umount -l "$0"; rmdir "$0"`, mountPoint)
	cleaner.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if _, err := cleaner.StdinPipe(); err != nil { // cleaner holds it open until Wait
		return nil, err
	}
	return cleaner, cleaner.Start()
}

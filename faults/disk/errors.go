package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
)

// No error of this package is the fault of the program under test. These two have
// causes that a user can act on, and [errors.Is] finds them.
var (
	// ErrCannotHold means that a folder has something that no state can reproduce,
	// such as a device, a symbolic link that leads out of it, or too much data.
	ErrCannotHold = errors.New("the disk model cannot hold this folder")

	// ErrNoSpace means that this process ran out of disk space, memory or descriptors.
	ErrNoSpace = errors.New("the harness ran out of room")
)

// Limits on a folder, which is held in memory. Holes do not count as data.
const (
	maxNames    = 1 << 20
	maxPages    = 1 << 30 / PageSize
	maxFileSize = 1 << 40
)

var errTooLarge = cannotHold("it is past the limits of 1 GiB of data, 1 TiB in a file and 1,048,576 names")

func cannotHold(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCannotHold, fmt.Sprintf(format, args...))
}

var outOfRoom = []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE}

// classifyRead marks an error that was met while reading a folder.
func classifyRead(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENAMETOOLONG) {
		return fmt.Errorf("%w: %w", ErrCannotHold, err)
	}
	return classifyRoom(err)
}

// classifyRoom marks the errors that mean a lack of room.
func classifyRoom(err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	if ok && slices.Contains(outOfRoom, errno) {
		return fmt.Errorf("%w: %w", ErrNoSpace, err)
	}
	return err
}

//go:build linux && (amd64 || arm64)

package probe

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// legacyCalls are the numbers of the calls that take no descriptor of a folder.
type legacyCalls struct{ open, mkdir, mknod, unlink, rmdir, rename, link, symlink, chmod int }

func (m *machine) text(text string) int64 { return m.place(append([]byte(text), 0)) }

// path returns the two arguments by which an *at call takes a path.
func (m *machine) path(step Step, path string) (dirFD, address int64) {
	dirFD = unix.AT_FDCWD
	source := m.slots[step.Source]
	if rest, ok := strings.CutPrefix(path, "$AT/"); ok {
		dirFD, path = int64(source), rest
	}
	return dirFD, m.text(strings.NewReplacer("$DIR", m.dir, "$FD", strconv.Itoa(source)).Replace(path))
}

func (m *machine) open(step Step) error {
	dirFD, path := m.path(step, step.Path)
	flags, mode := int64(step.Flags), int64(step.Mode)
	if step.NoDescriptor {
		before := setLimit(unix.RLIMIT_NOFILE, 3)
		defer setLimit(unix.RLIMIT_NOFILE, before)
	}
	var fd int64
	var err error
	switch {
	case step.Kind == Openat2:
		fd, err = call(unix.SYS_OPENAT2, dirFD, path, m.place(words(flags, mode, step.Extra)), unix.SizeofOpenHow)
	case step.Legacy && legacy != nil && dirFD == unix.AT_FDCWD:
		fd, err = call(legacy.open, path, flags, mode)
	default:
		fd, err = call(unix.SYS_OPENAT, dirFD, path, flags, mode)
	}
	if err == nil {
		m.setSlot(step.Slot, int(fd))
	}
	return err
}

// changeName runs the steps that take a path, other than opens.
func (m *machine) changeName(step Step) (int64, error) {
	dirFD, path := m.path(step, step.Path)
	toFD, to := m.path(step, step.To)
	flags, mode := int64(step.Flags), int64(step.Mode)
	if step.Legacy && legacy != nil && dirFD == unix.AT_FDCWD && toFD == unix.AT_FDCWD {
		switch {
		case step.Kind == Unlink && flags == unix.AT_REMOVEDIR:
			return call(legacy.rmdir, path)
		case flags != 0: // only the *at form takes them
		case step.Kind == Unlink:
			return call(legacy.unlink, path)
		case step.Kind == Mkdir:
			return call(legacy.mkdir, path, mode)
		case step.Kind == Mknod:
			return call(legacy.mknod, path, mode, 0)
		case step.Kind == Rename:
			return call(legacy.rename, path, to)
		case step.Kind == Link:
			return call(legacy.link, path, to)
		case step.Kind == Symlink:
			return call(legacy.symlink, to, path)
		case step.Kind == Chmod:
			return call(legacy.chmod, path, mode)
		}
	}
	switch step.Kind {
	case Truncate:
		return call(unix.SYS_TRUNCATE, path, step.Length)
	case Chmod:
		return call(unix.SYS_FCHMODAT, dirFD, path, mode)
	case Mkdir:
		return call(unix.SYS_MKDIRAT, dirFD, path, mode)
	case Mknod:
		return call(unix.SYS_MKNODAT, dirFD, path, mode, 0)
	case Unlink:
		return call(unix.SYS_UNLINKAT, dirFD, path, flags)
	case Rename:
		if flags == 0 {
			return call(unix.SYS_RENAMEAT, dirFD, path, toFD, to)
		}
		return call(unix.SYS_RENAMEAT2, dirFD, path, toFD, to, flags)
	case Link:
		return call(unix.SYS_LINKAT, dirFD, path, toFD, to, flags)
	case Symlink:
		return call(unix.SYS_SYMLINKAT, to, dirFD, path)
	}
	return 0, fmt.Errorf("unknown kind of step %q", step.Kind)
}

//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// credentials are what the kernel judges a thread's access to files by.
type credentials struct {
	user, group  int
	groups       []int
	capabilities uint64
}

func (f procFields) credentials() credentials {
	numbers := func(key string) (numbers []int) {
		for _, word := range f.words(key) {
			number, _ := strconv.Atoi(word) // the kernel wrote it
			numbers = append(numbers, number)
		}
		return numbers
	}
	// The real, effective and saved ids come before the one that is used for files.
	const forFiles = 3
	return credentials{
		user: numbers("Uid")[forFiles], group: numbers("Gid")[forFiles],
		groups: numbers("Groups"), capabilities: f.number("CapEff", 16),
	}
}

func (c credentials) equal(other credentials) bool {
	return c.user == other.user && c.group == other.group &&
		slices.Equal(c.groups, other.groups) && c.capabilities == other.capabilities
}

func (r *request) readStatus() error {
	if r.status != "" {
		return nil
	}
	status, err := r.supervisor.program.handles.read(r.thread, "status")
	if err != nil {
		r.unseen(err)
		return err
	}
	r.status = procFields(status)
	return nil
}

// asCaller runs do with the caller's credentials. A program that has given up root
// must own the files that it makes, and be refused what the kernel would refuse it.
func (r *request) asCaller(do func() error) error {
	if err := r.readStatus(); err != nil {
		return err
	}
	ours, theirs := r.supervisor.host.credentials, r.status.credentials()
	theirs.capabilities &= ours.capabilities // any others count only in its own user namespace
	if theirs.equal(ours) {
		return do()
	}
	runtime.LockOSThread()
	err := ours.changeTo(theirs)
	if err == nil {
		err = do()
	} else {
		r.supervisor.doubt(fmt.Errorf("the supervisor cannot act as user %d: %w", theirs.user, err))
	}
	if restoreErr := theirs.changeBackTo(ours); restoreErr != nil {
		// The thread stays locked, so it ends with this goroutine and runs nothing else.
		r.supervisor.doubt(fmt.Errorf("the supervisor cannot take back its own credentials: %w", restoreErr))
		return err
	}
	runtime.UnlockOSThread()
	return err
}

// changeTo changes the calling thread's credentials. The capabilities go last, since
// changing the ids needs some of them, and clears others.
func (c credentials) changeTo(next credentials) error {
	var groupsErr error
	if !slices.Equal(c.groups, next.groups) {
		groupsErr = unix.Setgroups(next.groups) // unlike syscall.Setgroups, this is for one thread
	}
	return errors.Join(groupsErr, unix.Setfsgid(next.group), unix.Setfsuid(next.user), setCapabilities(next.capabilities))
}

func (c credentials) changeBackTo(ours credentials) error {
	return errors.Join(setCapabilities(ours.capabilities), c.changeTo(ours))
}

// setCapabilities sets the calling thread's effective capabilities.
func setCapabilities(effective uint64) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var halves [2]unix.CapUserData
	if err := unix.Capget(&header, &halves[0]); err != nil {
		return err
	}
	halves[0].Effective, halves[1].Effective = uint32(effective), uint32(effective>>32)
	return unix.Capset(&header, &halves[0])
}

// creationMode returns the mode to create a file with, in the folder at dirPath. The
// supervisor's own umask applies too, and cannot be changed for one thread. So the
// bits that it takes away are returned as well, to be put back afterwards.
func (r *request) creationMode(dirPath string, mode uint32) (masked, lost uint32) {
	if _, err := unix.Getxattr(dirPath, "system.posix_acl_default", nil); err == nil {
		return mode, 0 // a default ACL takes the place of any umask
	}
	if r.readStatus() == nil {
		mode &^= uint32(r.status.number("Umask", 8))
	}
	return mode, mode & r.supervisor.host.umask
}

func addModeBits(path string, bits uint32) error {
	if bits == 0 {
		return nil
	}
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return err
	}
	return unix.Chmod(path, stat.Mode&^unix.S_IFMT|bits)
}

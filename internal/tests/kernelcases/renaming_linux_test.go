package kernelcases

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// The methods here never change a file that is in use. They write a new one, and then give it its name.

const (
	recordsDir  = "records"
	incomingDir = "incoming"
)

// fileCall is what is done to a new file once it is written, and before it gets its name.
type fileCall func(fd int) error

func noSync(int) error { return nil }

// spooling is the method that keeps each record in a file of its own.
type spooling struct {
	place  func(dir *folder, path string, record []byte) error
	synced []string // These folders are synced once the file is in place.
}

func (s spooling) open(dir *folder) ([]byte, func([]byte) error, error) {
	count := 0
	nextPath := func() string { return filepath.Join(dir.path(recordsDir), fmt.Sprintf("%06d", count)) }
	add := func(record []byte) error {
		if err := s.place(dir, nextPath(), record); err != nil {
			return err
		}
		count++
		return syncFolders(dir, s.synced...)
	}

	for _, name := range []string{recordsDir, incomingDir} {
		if err := unless(fs.ErrExist, unix.Mkdir(dir.path(name), 0o700)); err != nil {
			return nil, nil, err
		}
	}
	paths, err := filepath.Glob(filepath.Join(dir.path(recordsDir), "*"))
	if err != nil {
		return nil, nil, err
	}
	var records []byte
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, nil, err
		}
		if path == nextPath() && len(wholeRecords(data)) > 0 {
			records = append(records, data...)
			count++
		} else if err := unix.Unlink(path); err != nil {
			return nil, nil, err
		}
	}
	return records, add, syncFolders(dir, ".", recordsDir, incomingDir)
}

func syncFolders(dir *folder, names ...string) error {
	for _, name := range names {
		if err := syncPath(dir.path(name)); err != nil {
			return err
		}
	}
	return nil
}

// linkingTmpfile writes a file that has no name, and links it in.
func linkingTmpfile(beforeLink, afterLink fileCall) func(*folder, string, []byte) error {
	return func(dir *folder, path string, record []byte) error {
		link := func(fd int) error {
			return unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", fd), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
		}
		return withFile(dir.path(recordsDir), unix.O_TMPFILE|unix.O_WRONLY, writing(record), beforeLink, link, afterLink)
	}
}

// renamingFrom writes a file in another folder, which is given relative to the store's, and moves it in.
func renamingFrom(source string, finish fileCall) func(*folder, string, []byte) error {
	return func(dir *folder, path string, record []byte) error {
		fresh := filepath.Join(dir.path(source), fmt.Sprint("new-", os.Getpid()))
		// A crash can leave this name on a record that is in place, so it is not truncated.
		if err := removeIfThere(fresh); err != nil {
			return err
		}
		if err := withFile(fresh, createOrEmpty, writing(record), finish); err != nil {
			return err
		}
		return unix.Rename(fresh, path)
	}
}

// sealAndSync makes a file read-only, as stores do with a finished segment.
func sealAndSync(fd int) error {
	if err := unix.Fchmod(fd, 0o400); err != nil {
		return err
	}
	return unix.Fsync(fd)
}

const currentName = "CURRENT"

// replacing is the method that writes all records anew each time, under the name CURRENT.
type replacing struct {
	replace func(dir *folder, old, contents []byte) error
	synced  []string // These folders are synced afterwards.
}

func (r replacing) open(dir *folder) ([]byte, func([]byte) error, error) {
	data, err := readIfThere(dir.path(currentName))
	if err != nil {
		return nil, nil, err
	}
	contents := wholeRecords(data)
	add := func(record []byte) error {
		old := contents
		contents = append(contents, record...)
		if err := r.replace(dir, old, contents); err != nil {
			return err
		}
		return syncFolders(dir, r.synced...)
	}
	return contents, add, syncPath(dir.root)
}

// exchanging writes a spare file, and swaps its name with that of the current one.
func exchanging(finish fileCall) func(*folder, []byte, []byte) error {
	return func(dir *folder, old, contents []byte) error {
		spare := dir.path("spare")
		if err := withFile(spare, createOrEmpty, writing(contents), finish); err != nil {
			return err
		}
		if len(old) == 0 {
			return unix.Rename(spare, dir.path(currentName))
		}
		return unix.Renameat2(unix.AT_FDCWD, spare, unix.AT_FDCWD, dir.path(currentName), unix.RENAME_EXCHANGE)
	}
}

// pointing writes whichever of two files is not in use, and turns a symbolic link to it.
func pointing(finish fileCall) func(*folder, []byte, []byte) error {
	return func(dir *folder, _, contents []byte) error {
		target, pointer := "even", dir.path("CURRENT.new")
		if inUse, _ := os.Readlink(dir.path(currentName)); inUse == target {
			target = "odd"
		}
		if err := withFile(dir.path(target), createOrEmpty, writing(contents), finish); err != nil {
			return err
		}
		if err := removeIfThere(pointer); err != nil {
			return err
		}
		if err := unix.Symlink(target, pointer); err != nil {
			return err
		}
		// The target's name must be durable before the link that needs it.
		if err := syncPath(dir.root); err != nil {
			return err
		}
		return unix.Rename(pointer, dir.path(currentName))
	}
}

// overwriting empties the current file and writes it again.
func overwriting(dir *folder, _, contents []byte) error {
	return withFile(dir.path(currentName), createOrEmpty, writing(contents), unix.Fsync)
}

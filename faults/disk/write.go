package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// WriteTo writes the folder into dir. If dir does not exist, it is made, with the
// mode and owner of the folder's top. WriteTo fails rather than replace anything, follows no
// symbolic link below dir, and does not sync. Pages of zeros become holes.
func (f *Folder) WriteTo(dir string) error {
	if err := f.writeTo(dir); err != nil {
		return fmt.Errorf("write a folder into %s: %w", dir, classifyRoom(err))
	}
	return nil
}

func (f *Folder) writeTo(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	_, err = os.Lstat(dir)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	top, err := openAt(unix.AT_FDCWD, dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer top.Close()
	topFD := int(top.Fd())
	for item, linkOf := range f.withLinks() {
		if err := item.create(topFD, dir, linkOf); err != nil {
			return fmt.Errorf("%q: %w", item.path, err)
		}
	}
	// Directories get their modes and owners last, deepest first. A mode may forbid adding
	// to one, and another user could swap what lies in it.
	for _, item := range slices.Backward(f.items) {
		if err := item.setAttributes(topFD); err != nil {
			return fmt.Errorf("%q: %w", item.path, err)
		}
	}
	if !isNew {
		return nil
	}
	itself := item{path: ".", inode: inode{mode: fs.ModeDir | f.topMode(), owner: f.top.owner}}
	return itself.setAttributes(topFD)
}

func (i *item) setAttributes(topFD int) error {
	if !i.mode.IsRegular() && !i.isSymlink() { // a file has its mode already, and a link has none
		if err := unix.Fchmodat(topFD, i.path, uint32(i.mode.Perm()), 0); err != nil {
			return err
		}
	}
	if i.owner == (owner{}) {
		return nil
	}
	err := unix.Fchownat(topFD, i.path, int(i.owner.user), int(i.owner.group), unix.AT_SYMLINK_NOFOLLOW)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EINVAL) {
		return nil // root in a container may lack that user, and then so does the store
	}
	return err
}

// create makes the item below top. Each call here fails if the name exists, and the
// item's parent is a directory that was made the same way, so none can be led astray.
func (i *item) create(topFD int, top, linkOf string) error {
	if err := i.checkTarget(i.path); err != nil {
		return err
	}
	switch {
	case linkOf != "":
		return unix.Linkat(topFD, linkOf, topFD, i.path, 0)
	case i.mode.IsRegular():
		return i.writeFile(topFD)
	case i.mode.IsDir():
		return unix.Mkdirat(topFD, i.path, 0o700)
	case i.fromTop:
		return unix.Symlinkat(filepath.Join(top, i.target), topFD, i.path)
	case i.isSymlink():
		return unix.Symlinkat(i.target, topFD, i.path)
	case i.mode.Type() == fs.ModeNamedPipe:
		return unix.Mkfifo(filepath.Join(top, i.path), 0o600)
	}
	// A socket that nobody listens on, which is what a crash leaves of one.
	return unix.Mknod(filepath.Join(top, i.path), unix.S_IFSOCK|0o600, 0)
}

func (i *item) writeFile(topFD int) (err error) {
	file, err := openAt(topFD, i.path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	buffer := readBuffers.Get().(*readBuffer)
	defer readBuffers.Put(buffer)
	written := int64(0)
	for _, extent := range i.extents() {
		written = extent.Offset
		for end := extent.Offset + extent.Length; written < end; {
			chunk := buffer[:min(int64(len(buffer)), end-written)]
			i.read(chunk, written)
			if _, err := file.WriteAt(chunk, written); err != nil {
				return err
			}
			written += int64(len(chunk))
		}
	}
	if written < i.size {
		if err := file.Truncate(i.size); err != nil {
			return err
		}
	}
	return file.Chmod(i.mode) // the mode given to open would be masked by the umask
}

// Footprint returns about how many bytes of space [Folder.WriteTo] needs.
func (f *Folder) Footprint() int64 {
	pages := int64(len(f.items)) // for the names and inodes
	for item, linkOf := range f.withLinks() {
		if linkOf != "" {
			continue
		}
		for _, extent := range item.extents() {
			pages += pagesIn(extent.Length)
		}
	}
	return pages * PageSize
}

// RemoveAll is [os.RemoveAll] for a folder that [Folder.WriteTo] made, whose
// directories may have modes that forbid emptying them.
func RemoveAll(dir string) error {
	err := os.RemoveAll(dir)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, 0o700)
	})
	if err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

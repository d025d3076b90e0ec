package repair

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"example.com/commitlab/internal/rocketmq/ondisk"
	"example.com/commitlab/internal/rocketmq/verify"
)

// ownership is what new files and folders must look like. A broker cannot start on a
// queue that it may not write, and a store that is private must stay so. So neither
// the user who repairs nor their umask may show in what a repair creates.
type ownership struct {
	user, group          int
	fileMode, folderMode fs.FileMode
}

// ownershipOf takes the modes from a queue file or log file that the broker made, and from its folder.
func ownershipOf(folder *ondisk.Folder) (ownership, error) {
	root, err := os.Stat(folder.Dir)
	if err != nil {
		return ownership{}, err
	}
	o := ownership{fileMode: root.Mode().Perm() &^ 0o111, folderMode: root.Mode().Perm()}
	o.user, o.group = ownerOf(root)
	path, found := modelFile(folder)
	if !found {
		return o, nil
	}
	file, fileErr := os.Stat(path)
	dir, dirErr := os.Stat(filepath.Dir(path))
	if err := errors.Join(fileErr, dirErr); err != nil {
		return ownership{}, err
	}
	o.fileMode = file.Mode().Perm() | 0o600
	o.folderMode = dir.Mode()&(fs.ModePerm|fs.ModeSetgid) | 0o700
	// The store's own folder is often a mount point that root keeps, so the files come first.
	// Root among them is more likely an accident, such as a copy, than the broker.
	if user, group := ownerOf(file); user != 0 || o.user == 0 {
		o.user, o.group = user, group
	}
	return o, nil
}

// modelFile passes over empty files, which a repair that was killed may have left half made.
func modelFile(folder *ondisk.Folder) (path string, found bool) {
	var files []ondisk.File
	for _, q := range folder.Queues {
		files = append(files, q.Files...)
	}
	files = append(files, folder.Log.Files...)
	for _, file := range files {
		info, err := os.Lstat(file.Path)
		if err != nil || !info.Mode().IsRegular() || file.Length == 0 {
			continue
		}
		if user, _ := ownerOf(info); user != 0 {
			return file.Path, true
		}
		if !found {
			path, found = file.Path, true
		}
	}
	return path, found
}

// checkCanCreate refuses a plan whose new files would belong to the wrong user.
func (o ownership) checkCanCreate(steps []Step) error {
	creates := slices.ContainsFunc(steps, func(step Step) bool { return step.Action == Create })
	if me := os.Geteuid(); creates && me != 0 && me != o.user && o.user != 0 {
		return fmt.Errorf("the store belongs to user %d, and new files would belong to user %d: "+
			"run the repair as the store's owner or as root. Nothing was changed", o.user, me)
	}
	return nil
}

// give sets the owner and mode of a file or folder that a repair has created.
func (o ownership) give(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	mode := o.fileMode
	if info.IsDir() {
		mode = o.folderMode
	}
	user, group := ownerOf(info)
	me := os.Geteuid()
	switch {
	case me == 0:
		err = os.Lchown(path, o.user, o.group)
	case me != user:
		return nil // another user's run made it, and only they may change it
	case group != o.group:
		// An owner may pick only a group that they are in, and needs none to use the file.
		_ = os.Lchown(path, -1, o.group)
	}
	if err != nil || info.Mode()&^fs.ModeDir == mode {
		return err
	}
	return os.Chmod(path, mode)
}

// handOver gives whatever this and earlier runs have created to the store's owner.
func (u *undoFolder) handOver(owner ownership) error {
	for path, o := range u.originals {
		info, err := os.Lstat(path)
		if err != nil || o.checkPlace(path) != nil {
			continue
		}
		newFolder := info.IsDir() && o.Was != wasFolder
		newFile := info.Mode().IsRegular() && o.Was != wasFile && o.Was != wasShorter && !verify.HasOtherNames(info)
		if newFolder || newFile {
			if err := owner.give(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func ownerOf(info fs.FileInfo) (user, group int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// setOwner does nothing unless we are root, since nobody else can give a file away.
func setOwner(path string, user, group int) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Lchown(path, user, group)
}

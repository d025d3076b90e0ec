package disk

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// An inode is what a name leads to, apart from the bytes of a regular file.
type inode struct {
	mode  fs.FileMode // the type and the nine permission bits
	owner owner

	// The target of a symbolic link. A state is written out under another path than
	// the live folder, so an absolute target is kept relative to the folder's top.
	target  string
	fromTop bool
}

// An owner is the user and group of something that belongs to another user than the
// harness, as the files of a store that gives up root do. The zero value is the harness.
type owner struct {
	user, group uint32
}

var harnessIsRoot = os.Geteuid() == 0

// ownerOf ignores owners unless the harness is root, since it could neither give
// files to another user nor run a store as one.
func ownerOf(user, group uint32) owner {
	if !harnessIsRoot || user == 0 {
		return owner{}
	}
	return owner{user, group}
}

func ownerIn(info fs.FileInfo) owner {
	stat := info.Sys().(*syscall.Stat_t)
	return ownerOf(stat.Uid, stat.Gid)
}

// The modes of what was stored, or built, without one.
const (
	defaultFileMode fs.FileMode = 0o644
	defaultDirMode              = fs.ModeDir | 0o755
	symlinkMode                 = fs.ModeSymlink | fs.ModePerm
)

func (i inode) isSymlink() bool { return i.mode.Type() == fs.ModeSymlink }

// inodeOf describes what lies at path, which is relative to the absolute path top.
func inodeOf(top, path string, info fs.FileInfo) (inode, error) {
	mode := info.Mode()
	switch mode.Type() {
	case 0, fs.ModeDir, fs.ModeSocket, fs.ModeNamedPipe:
		return inode{mode: mode.Type() | mode.Perm(), owner: ownerIn(info)}, nil
	case fs.ModeSymlink:
		target, err := os.Readlink(filepath.Join(top, path))
		if err != nil {
			return inode{}, err
		}
		link := symlinkTo(top, target)
		link.owner = ownerIn(info)
		return link, nil
	}
	return inode{}, cannotHold("%q is a device", path)
}

func symlinkTo(top, target string) inode {
	if filepath.IsAbs(target) {
		// The program may know the folder by the path that it was given, or by its real one.
		resolved, _ := filepath.EvalSymlinks(top)
		for _, prefix := range []string{top, resolved} {
			inside := target == prefix || strings.HasPrefix(target, prefix+"/")
			if prefix != "" && inside {
				return inode{mode: symlinkMode, target: strings.TrimLeft(target[len(prefix):], "/"), fromTop: true}
			}
		}
	}
	return inode{mode: symlinkMode, target: target}
}

// checkTarget refuses a symbolic link at path that may lead out of the folder. What
// lies out there is neither recorded nor reset between states, and a saved folder
// could use such a link to steer a store's writes onto the user's own files.
//
// A target may climb only at its start, where each step leaves a real directory.
// Later on, ".." could follow another link, and the text would not say where it ends.
func (i inode) checkTarget(path string) error {
	if !i.isSymlink() {
		return nil
	}
	depth := strings.Count(path, "/")
	if i.fromTop {
		depth = 0
	}
	steps := strings.Split(i.target, "/")
	for len(steps) > 0 && (steps[0] == "." || steps[0] == "..") {
		if steps[0] == ".." {
			depth--
		}
		steps = steps[1:]
	}
	if filepath.IsAbs(i.target) || depth < 0 || slices.Contains(steps, "..") {
		return cannotHold("%q is a symbolic link to %q, which may lie outside the folder", path, i.target)
	}
	return nil
}

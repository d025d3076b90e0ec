package repair

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"example.com/commitlab/internal/rocketmq/verify"
)

// Restore undoes every repair that undoDir records, and returns how many paths
// that concerns. Like a repair, it can be cut and run again.
func Restore(ctx context.Context, dir, undoDir string) (paths int, err error) {
	held, err := lock(dir)
	if err != nil {
		return 0, err
	}
	defer held.Close()
	if _, err := os.Stat(undoDir); err != nil {
		return 0, err
	}
	u, err := openUndo(ctx, dir, undoDir, nil)
	if err != nil {
		return 0, err
	}
	outermostFirst := slices.Sorted(maps.Keys(u.originals))
	innermostFirst := slices.Clone(outermostFirst)
	slices.Reverse(innermostFirst)
	each := func(paths []string, do func(string, original) error) func() error {
		return func() error {
			for _, path := range paths {
				if err := inOrder(ctx.Err, func() error { return do(path, u.originals[path]) }); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return len(u.originals), inOrder(
		each(outermostFirst, checkTarget),
		each(outermostFirst, checkCopy),
		each(innermostFirst, u.clearAway),
		each(outermostFirst, u.putBack),
		each(innermostFirst, restoreAttributes),
		u.makeDurable,
	)
}

// checkTarget keeps a restore from writing through a link that has been made since the repair.
func checkTarget(path string, o original) error {
	if err := o.checkPlace(path); err != nil {
		return fmt.Errorf("%w; nothing was restored", err)
	}
	if o.Was != wasShorter {
		return nil
	}
	info, err := os.Lstat(path)
	if err == nil && (!info.Mode().IsRegular() || verify.HasOtherNames(info)) {
		return fmt.Errorf("%s is now a link, and cutting it back would also cut a file elsewhere; nothing was restored", path)
	}
	return err
}

func checkCopy(path string, o original) error {
	if o.Was != wasFile {
		return nil
	}
	digest, err := readRuns(o.Copy, func(int64, []byte) error { return nil })
	if err == nil && digest != o.Digest {
		return fmt.Errorf("%s, the saved copy of %s, has changed; nothing was restored", o.Copy, path)
	}
	return err
}

// clearAway removes what stands where something else, or nothing, was.
func (u *undoFolder) clearAway(path string, o original) error {
	info, err := os.Lstat(path)
	switch {
	case isAbsent(err):
		return nil
	case err != nil:
		return err
	case o.Was == wasShorter || o.Was == wasFolder && info.IsDir():
		return nil
	case o.Was == wasFile && info.Mode().IsRegular() && !verify.HasOtherNames(info):
		return nil
	}
	return u.disk.remove(path)
}

func (u *undoFolder) putBack(path string, o original) error {
	_, err := os.Lstat(path)
	absent := isAbsent(err)
	switch {
	case o.Was == wasShorter:
		return u.disk.truncate(path, o.Length)
	case o.Was == wasLink:
		return os.Symlink(string(o.Link), path)
	case o.Was == wasFolder && absent:
		return u.disk.mkdir(path, 0o700)
	case o.Was != wasFile:
		return nil
	case absent:
		err = u.disk.create(path, 0o600)
	default:
		err = u.disk.truncate(path, 0)
	}
	if err == nil {
		_, err = u.disk.copySparse(o.Copy, path, o.Length)
	}
	return err
}

func restoreAttributes(path string, o original) error {
	if o.Was == wasAbsent {
		return nil
	}
	if err := setOwner(path, o.User, o.Group); err != nil || o.Mode&fs.ModeSymlink != 0 {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	// Only a file's owner may set these, and a repair by another has left the mode alone.
	if user, _ := ownerOf(info); os.Geteuid() != 0 && os.Geteuid() != user {
		return nil
	}
	if err := os.Chmod(path, o.Mode); err != nil {
		return err
	}
	return os.Chtimes(path, time.Time{}, o.Modified)
}

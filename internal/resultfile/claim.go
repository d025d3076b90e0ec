package resultfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Claim reserves dir for one run's result of the given kind, and makes it if need
// be. It refuses a folder that another run has claimed, one that cannot be written
// to, and one whose result.json is of another kind or is not ours at all.
//
// The claim lasts until release is called or the process ends. Release removes the
// folders that Claim made if they are still empty, so a refused run leaves nothing.
func Claim(dir, kind string) (release func(), err error) {
	made := missingFolders(dir)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	release = func() {
		for _, folder := range made {
			_ = os.Remove(folder) // It fails, as it should, once the folder holds a result.
		}
		_ = lock.Close()
	}
	if err := checkUsable(dir, kind); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// missingFolders lists dir and those of its parents that do not exist, deepest first.
func missingFolders(dir string) []string {
	var missing []string
	for folder := filepath.Clean(dir); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Lstat(folder); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, folder)
	}
	return missing
}

// lockFolder locks the folder itself, so that a killed run leaves no lock file behind.
func lockFolder(dir string) (*os.File, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	// Any other error means that the file system cannot lock a folder, as NFS
	// cannot. A run there goes unguarded, which is better than no run.
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		_ = folder.Close()
		return nil, errors.New("another run is writing its result there; give each run a folder of its own")
	}
	return folder, nil
}

func checkUsable(dir, kind string) error {
	path := filepath.Join(dir, FileName)
	found, err := Kind(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case found != kind:
		return fmt.Errorf("%s is a %q result, which a %q result would overwrite; choose another folder", path, found, kind)
	}
	probe, err := os.MkdirTemp(dir, ".probe-")
	if err != nil {
		return err
	}
	return os.Remove(probe)
}

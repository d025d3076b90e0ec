package explore

import (
	"errors"
	"iter"
	"os"
	"path/filepath"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/kernel"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/property"
)

// kernelCutter shuts a real file system down, and reads what is there once it is mounted again.
type kernelCutter struct {
	disk       *kernel.Disk
	fileSystem string
	paths      paths
}

func (c *kernelCutter) Place(folder *disk.Folder) (string, error) {
	dir := c.paths.next()
	if err := folder.WriteTo(dir); err != nil {
		return dir, err
	}
	failures := []error{syncPath(c.paths.parent), syncPath(dir)}
	for _, name := range append(folder.Dirs(), folder.Files()...) {
		failures = append(failures, syncPath(filepath.Join(dir, name)))
	}
	return dir, errors.Join(failures...)
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (*kernelCutter) UsesMoments() bool { return false }

// States yields nothing, because a real disk cannot go back to an earlier moment.
func (*kernelCutter) States(session.Moment, uint64) iter.Seq[*disk.State] {
	return func(func(*disk.State) bool) {}
}

func (c *kernelCutter) Cut(dir string, outcome session.Outcome, seed uint64) (CrashState, error) {
	if err := writeBackSome(dir, seed); err != nil {
		return CrashState{}, err
	}
	if err := c.disk.Cut(); err != nil {
		return CrashState{}, err
	}
	if err := c.disk.Remount(); err != nil {
		return CrashState{}, err
	}
	event := property.Event{Kind: property.PowerCut, Detail: "then, on a real " + c.fileSystem}
	folder, err := disk.ReadFolder(dir)
	return CrashState{Folder: folder, History: outcome.History.With(event, session.FaultEffect{})}, err
}

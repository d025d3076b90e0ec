// Package scratch makes the folder that a run works in, and removes only that.
package scratch

import (
	"fmt"
	"os"
	"path/filepath"
)

// New makes a fresh folder in parent, which must exist or be creatable, and
// returns its absolute path with no symbolic links in it.
func New(parent string) (dir string, remove func() error, err error) {
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return "", nil, fmt.Errorf("--dir: %w", err)
	}
	parent, err = filepath.Abs(parent)
	if err == nil {
		parent, err = filepath.EvalSymlinks(parent)
	}
	if err == nil {
		dir, err = Mkdir(parent, "commitlab-")
	}
	if err != nil {
		return "", nil, fmt.Errorf("--dir: %w", err)
	}
	return dir, func() error { return os.RemoveAll(dir) }, nil
}

// Mkdir is [os.MkdirTemp], except that under root others may pass through the folder. A
// server that has given up root must be able to reach its files.
func Mkdir(parent, prefix string) (string, error) {
	dir, err := os.MkdirTemp(parent, prefix)
	if err == nil && os.Geteuid() == 0 {
		err = os.Chmod(dir, 0o711)
	}
	return dir, err
}

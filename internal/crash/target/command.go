package target

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/store"
)

// Command stands in for a store: a program that changes a folder, and a shell
// command that says whether a folder is acceptable.
type Command struct {
	Argv  []string `json:"argv"`
	Check string   `json:"check"`
}

// PassesCheck is the promise of a [Command].
const PassesCheck store.Promise = "check"

// NewCommand finds the program from the present folder, since it will run in another.
// A relative path that leads nowhere from here may name a file of the prepared folder.
func NewCommand(argv []string, check string, from *disk.Folder) (*Command, error) {
	c := &Command{Argv: slices.Clone(argv), Check: check}
	if err := c.Validate(); err != nil {
		return nil, err
	}
	path, err := exec.LookPath(argv[0])
	switch {
	case err != nil && from != nil && slices.Contains(from.Files(), filepath.Clean(argv[0])) && strings.Contains(argv[0], "/"):
		return c, nil
	case err == nil && strings.Contains(argv[0], "/"):
		c.Argv[0], err = filepath.Abs(path)
	}
	return c, err
}

// Validate refuses a command that could only pass for want of a test.
func (c *Command) Validate() error {
	if len(c.Argv) == 0 {
		return errors.New("no program is named")
	}
	if strings.TrimSpace(c.Check) == "" {
		return errors.New("the check is empty")
	}
	return nil
}

// String returns the program's command line, which names it in results.
func (c *Command) String() string { return shellquote.Join(c.Argv...) }

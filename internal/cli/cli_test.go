package cli

import (
	"errors"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestAnErrorReachesTheTerminalAsText(t *testing.T) {
	var stderr strings.Builder
	root := &cobra.Command{Use: "tool", RunE: func(*cobra.Command, []string) error {
		return errors.New("open a\x1b[2J\n::error::b ##[error]c")
	}}
	root.SetArgs([]string{})
	root.SetErr(&stderr)
	want := `tool: open a\x1b[2J` + "\n" + `  \x3a:error::b ##\x5berror]c` + "\n"
	if code := Run(root); code != 2 || stderr.String() != want {
		t.Errorf("exit code %d after %q, want 2 after %q", code, &stderr, want)
	}
}

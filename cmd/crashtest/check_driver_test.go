package main

import (
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

func TestCheckDriverShowsADriversWordsAsText(t *testing.T) {
	for _, script := range []string{
		`printf '::error::a ##[error]b\033[2J\nok    forged\n' >&2`,
		`read -r line <&3; printf '%s\n' '{"error":"\n::error::a ##[error]b\u001b[2J\nok    forged"}' >&4`,
	} {
		var out strings.Builder
		cmd := checkDriverCommand()
		cmd.SetOut(&out)
		cmd.SilenceErrors, cmd.SilenceUsage = true, true
		cmd.SetArgs([]string{"--dir", t.TempDir(), "exec:" + shellquote.Join("sh", "-c", `eval "$SCRIPT"`)})
		t.Setenv("SCRIPT", script)
		if err := cmd.ExecuteContext(t.Context()); err == nil || !strings.Contains(out.String(), `b\x1b[2J`) {
			t.Errorf("%v, after:\n%s", err, &out)
		}
		for line := range strings.Lines(out.String()) {
			start := strings.TrimSpace(line)
			if strings.HasPrefix(start, "::") || strings.HasPrefix(start, "ok") || strings.Contains(line, "##[") {
				t.Errorf("it printed %q", line)
			}
		}
	}
}

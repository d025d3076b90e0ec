package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/commitlab/internal/cli"
	"example.com/commitlab/internal/report"
	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/internal/text/plain"
)

func reportCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "report RESULT_DIR... [--out FILE]",
		Short: "Write one HTML page of benchmark and crash results",
		Long: `Report writes one HTML file that works offline, and prints its name. It takes the
results of 'bench run', of 'crashtest run' and 'crashtest merge', or of both.

Given both, it sets each crash verdict beside the speed of the same store, version,
promise and options, and says which store was fastest among those that held.

The results may have up to 2,000 benchmark cases, 100,000 runs, 2,000 crash targets
and 10,000 violations between them.

Exit codes: 0 written, whatever the verdicts are, 2 could not run, 3 interrupted.`,
		Example: `  bench report speed
  bench report speed crash --out report.html`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if out == "" {
				out = filepath.Join(filepath.Dir(resultfile.Locate(paths[0])), "report.html")
			}
			page, err := cli.Interruptible(cmd, func() ([]byte, error) { return drawPage(paths, out) })
			if err != nil {
				return err
			}
			if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
				return err
			}
			if err := os.WriteFile(out, page, 0o644); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), plain.Line(out))
			return err
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "write the page to `FILE` (default: report.html in the first RESULT_DIR)")
	return cmd
}

// drawPage returns the report on the results at paths, if out is a safe place for it.
func drawPage(paths []string, out string) ([]byte, error) {
	if isResult(out) {
		return nil, fmt.Errorf("--out %s would overwrite a result", out)
	}
	input, err := report.Load(paths)
	if err != nil {
		return nil, err
	}
	var page bytes.Buffer
	err = input.WriteHTML(&page)
	return page.Bytes(), err
}

// isResult reports whether path is a result or replay file, be it in the report or not.
// The name counts too, since a result of a newer format cannot be read.
func isResult(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false // reading a terminal or a pipe, such as /dev/stdout, would wait for ever
	}
	_, err = resultfile.Kind(path)
	return err == nil || filepath.Base(path) == resultfile.FileName
}

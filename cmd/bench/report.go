package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/commitlab/internal/report"
	"example.com/commitlab/internal/resultfile"
)

func reportCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "report RESULT_DIR... [--out FILE]",
		Short: "Write one HTML page of benchmark and crash results",
		Long: `Report writes one HTML file that works offline, and prints its name. It takes the
results of 'bench run', of 'crashtest run' and 'crashtest merge', or of both.

Given both, it sets each crash verdict beside the speed of the same store, version,
promise and options, and says which store was fastest among those that held.`,
		Example: `  bench report speed
  bench report speed crash --out report.html`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			input, err := report.Load(paths)
			if err != nil {
				return err
			}
			if out == "" {
				out = filepath.Join(filepath.Dir(resultfile.Locate(paths[0])), "report.html")
			}
			if input.Includes(out) {
				return fmt.Errorf("--out %s would overwrite a result", out)
			}
			var page bytes.Buffer
			if err := input.WriteHTML(&page); err != nil {
				return err
			}
			if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
				return err
			}
			if err := os.WriteFile(out, page.Bytes(), 0o644); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), out)
			return err
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "write the page to `FILE` (default: report.html in the first RESULT_DIR)")
	return cmd
}

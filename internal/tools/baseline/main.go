// Command baseline turns benchmark and crash results into the published baseline:
// README.md, chart.svg and replay files in one folder.
//
//	go run ./internal/tools/baseline -out results [-append FRAGMENT.md]... RESULT_DIR...
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"example.com/commitlab/internal/report"
)

const pageFile, chartFile = "README.md", "chart.svg"

func main() {
	var fragments []string
	out := flag.String("out", "", "write "+pageFile+" and "+chartFile+" to `DIR`")
	flag.Func("append", "add this Markdown `FILE` after the page's first table; may be repeated", func(path string) error {
		fragments = append(fragments, path)
		return nil
	})
	flag.Parse()
	if err := publish(flag.Args(), fragments, *out); err != nil {
		fmt.Fprintln(os.Stderr, "baseline:", err)
		os.Exit(2)
	}
}

func publish(paths, fragments []string, out string) error {
	if out == "" {
		return errors.New("-out DIR is needed, before the result folders")
	}
	input, err := report.Load(paths)
	if err != nil {
		return err
	}
	if len(input.Benches) == 0 {
		return errors.New("none of the results is that of a benchmark")
	}
	var added []string
	for _, path := range fragments {
		fragment, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		added = append(added, strings.TrimSpace(strings.TrimPrefix(string(fragment), "\uFEFF")))
	}
	examples, err := examplesOf(input.Targets())
	if err != nil {
		return err
	}
	if err := writeReplays(out, examples); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(out, pageFile), []byte(markdown(input, added, examples)), 0o644),
		os.WriteFile(filepath.Join(out, chartFile), []byte(picture(input.Benches, input.Targets())), 0o644),
	)
}

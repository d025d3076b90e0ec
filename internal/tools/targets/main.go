// Command targets prints refstore's speed targets beside what `make bench-peers`
// measured.
//
//	targets [-markdown] DIR    DIR has a folder for each part that has been measured
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/perf/benchfmt"

	benchresult "example.com/commitlab/internal/bench/result"
)

func main() {
	markdown := flag.Bool("markdown", false, "print the table as Markdown")
	flag.Parse()
	show := printText
	if *markdown {
		show = printMarkdown
	}
	err := errors.New("usage: targets [-markdown] DIR")
	if flag.NArg() == 1 {
		err = printTargets(flag.Arg(0), show)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

func printTargets(dir string, show func(io.Writer, [][]string)) error {
	var measured []summary
	for _, part := range []string{"sustained", "kill", "power", "sync-1", "steady", "open"} {
		result, err := benchresult.Read(filepath.Join(dir, part))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		measured = append(measured, result.Summaries...)
	}
	verify, err := os.ReadFile(filepath.Join(dir, "verify", "result.txt"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	show(os.Stdout, tableOf(measured, verifyRatio(verify)))
	return nil
}

// verifyRatio finds BenchmarkVerify's ratio to a plain read in its output, or returns 0.
func verifyRatio(output []byte) (ratio float64) {
	for reader := benchfmt.NewReader(bytes.NewReader(output), "result.txt"); reader.Scan(); {
		if result, ok := reader.Result().(*benchfmt.Result); ok {
			ratio, _ = result.Value("verify/read")
		}
	}
	return ratio
}

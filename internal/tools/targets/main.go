// Command targets prints refstore's speed targets beside what `make bench-peers`
// measured.
//
//	targets DIR    DIR has a folder for each part that has been measured
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/perf/benchfmt"

	benchresult "example.com/commitlab/internal/bench/result"
)

func main() {
	err := errors.New("usage: targets DIR")
	if len(os.Args) == 2 {
		err = printTargets(os.Args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

func printTargets(dir string) error {
	var measured []summary
	for _, part := range []string{"sustained", "kill", "power", "steady", "open"} {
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
	show(os.Stdout, measured, verifyRatio(verify))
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

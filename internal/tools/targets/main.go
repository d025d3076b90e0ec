// Command targets prints refstore's speed targets beside what `make bench-peers`
// measured.
//
//	targets DIR              DIR holds the results kill, power, steady, open and history
//	targets -half-rate DIR   prints half of the rate that a search found
package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	benchresult "example.com/commitlab/internal/bench/result"
)

func main() {
	halfRate := flag.Bool("half-rate", false, "print half of the rate that the search in DIR found")
	flag.Parse()
	err := errors.New("usage: targets [-half-rate] DIR")
	if flag.NArg() == 1 && *halfRate {
		err = printHalfRate(flag.Arg(0))
	} else if flag.NArg() == 1 {
		err = printTargets(flag.Arg(0))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

func printHalfRate(dir string) error {
	result, err := benchresult.Read(dir)
	if err != nil {
		return err
	}
	if len(result.Summaries) != 1 || result.Summaries[0].Rate == 0 {
		return fmt.Errorf("%s does not hold one store's highest rate", dir)
	}
	_, err = fmt.Printf("%.0f\n", result.Summaries[0].Rate/2)
	return err
}

func printTargets(dir string) error {
	parts := map[string][]benchresult.BenchSummary{}
	for _, part := range []string{"kill", "power", "steady", "open", "history"} {
		result, err := benchresult.Read(filepath.Join(dir, part))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		parts[part] = result.Summaries
	}
	parts["table"] = slices.Concat(parts["kill"], parts["power"])
	show(os.Stdout, targets(parts))
	return nil
}

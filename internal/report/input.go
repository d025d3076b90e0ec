// Package report sets each store's speed beside its crash verdict, and writes the
// two as one HTML page that needs no script and no network.
package report

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	benchresult "example.com/commitlab/internal/bench/result"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/resultfile"
)

// Input is the results that a report covers.
type Input struct {
	Benches []benchresult.Bench
	Crashes []CrashResult

	files []os.FileInfo
}

// CrashResult is a crash result and the folder that holds its replay files.
type CrashResult struct {
	crashresult.Crash
	Dir string
}

// Load reads results of both kinds from their folders or files. One that is named
// twice is read once.
func Load(paths []string) (Input, error) {
	var in Input
	for _, path := range paths {
		path = resultfile.Locate(path)
		if in.Includes(path) {
			continue
		}
		if err := in.add(path); err != nil {
			return Input{}, err
		}
	}
	return in, nil
}

// Includes reports whether path is one of the files that were read.
func (in Input) Includes(path string) bool {
	info, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(in.files, func(file os.FileInfo) bool { return os.SameFile(file, info) })
}

func (in *Input) add(path string) error {
	kind, err := resultfile.Kind(path)
	if err != nil {
		return err
	}
	switch kind {
	case benchresult.KindBench:
		bench, err := resultfile.Read[benchresult.Bench](path, kind)
		if err != nil {
			return err
		}
		in.Benches = append(in.Benches, bench)
	case crashresult.KindCrash:
		crash, err := resultfile.Read[crashresult.Crash](path, kind)
		if err != nil {
			return err
		}
		in.Crashes = append(in.Crashes, CrashResult{crash, filepath.Dir(path)})
	default:
		return fmt.Errorf("%s: this is a %q file, and a report needs the result of 'bench run' or 'crashtest run'", path, kind)
	}
	info, err := os.Stat(path)
	in.files = append(in.files, info)
	return err
}

// Campaign is a row of a crash result, in its setting.
type Campaign struct {
	crashresult.Target
	ID     string // its anchor in the page
	Result *CrashResult
}

// Campaigns returns the rows of all the crash results.
func (in Input) Campaigns() []Campaign {
	var all []Campaign
	for i := range in.Crashes {
		for _, row := range in.Crashes[i].Stores {
			all = append(all, Campaign{row, fmt.Sprint("campaign-", len(all)+1), &in.Crashes[i]})
		}
	}
	return all
}

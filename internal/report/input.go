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
	rows  rowCount // of all the files together
}

// The limits on the crash results of one report. Those on benchmarks are the ones
// that hold for a single result, [benchresult.MaxCases] and [benchresult.MaxRuns].
const (
	maxTargets    = 2_000
	maxViolations = 10_000
)

type rowCount struct{ cases, runs, targets, violations int }

func (r rowCount) check() error {
	switch {
	case r.targets > maxTargets:
		return fmt.Errorf("%d crash targets (stores × promises) are over the limit of %d", r.targets, maxTargets)
	case r.violations > maxViolations:
		return fmt.Errorf("%d violations are over the limit of %d", r.violations, maxViolations)
	}
	return benchresult.CheckSize(r.cases, r.runs)
}

// CrashResult is a crash result and the folder that holds its replay files.
type CrashResult struct {
	crashresult.Crash
	Dir string
}

// Load reads results of both kinds from their folders or files. One that is named
// twice is read once. It stops at the file that takes the rows over a limit.
func Load(paths []string) (Input, error) {
	var in Input
	for _, path := range paths {
		path = resultfile.Locate(path)
		if in.includes(path) {
			continue
		}
		if err := in.add(path); err != nil {
			return Input{}, err
		}
	}
	return in, nil
}

// includes reports whether path is one of the files that were read.
func (in Input) includes(path string) bool {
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
		err = in.addBench(path)
	case crashresult.KindCrash:
		err = in.addCrash(path)
	default:
		err = fmt.Errorf("%s: this is a %q file, and a report needs the result of 'bench run' or 'crashtest run'", path, kind)
	}
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	in.files = append(in.files, info)
	return err
}

func (in *Input) addBench(path string) error {
	bench, err := benchresult.Read(path)
	if err != nil {
		return err
	}
	in.Benches = append(in.Benches, bench)
	in.rows.cases += len(bench.Summaries)
	in.rows.runs += len(bench.Runs)
	return in.checkRows(path)
}

func (in *Input) addCrash(path string) error {
	// The rows are counted first, because decoding millions would fill the memory.
	type outline struct {
		Stores []struct {
			Violations []struct{} `json:"violations"`
		} `json:"stores"`
	}
	rows, err := resultfile.Read[outline](path, crashresult.KindCrash)
	if err != nil {
		return err
	}
	in.rows.targets += len(rows.Stores)
	for _, target := range rows.Stores {
		in.rows.violations += len(target.Violations)
	}
	if err := in.checkRows(path); err != nil {
		return err
	}
	crash, err := resultfile.Read[crashresult.Crash](path, crashresult.KindCrash)
	in.Crashes = append(in.Crashes, CrashResult{crash, filepath.Dir(path)})
	return err
}

func (in *Input) checkRows(path string) error {
	err := in.rows.check()
	switch {
	case err == nil:
		return nil
	case len(in.files) > 0:
		return fmt.Errorf("%s: with the results before it, %w; make several reports", path, err)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// Target is one store under one promise in a crash result, with the result that it is from.
type Target struct {
	crashresult.Target
	ID     string // its anchor in the page
	Result *CrashResult
}

// Targets returns the rows of all the crash results.
func (in Input) Targets() []Target {
	var all []Target
	for i := range in.Crashes {
		for _, row := range in.Crashes[i].Stores {
			all = append(all, Target{row, fmt.Sprint("campaign-", len(all)+1), &in.Crashes[i]})
		}
	}
	return all
}

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/report"
	"example.com/commitlab/internal/text/units"
)

const replayFolder = "replays"

// An example is a violation that the page lists, and so one whose replay file is published.
type example struct {
	crashresult.Violation
	store, promise string
	published      string // The path is relative to the page.
	replay         []byte
	sizes          string // These are the file sizes that the store was asked for.
}

var notForNames = regexp.MustCompile(`[^A-Za-z0-9]+`)

// examplesOf picks the smallest violation of each signature in each target, and reads its replay file.
func examplesOf(targets []report.Target) ([]example, error) {
	var examples []example
	for _, t := range targets {
		smallestFirst := slices.SortedStableFunc(slices.Values(t.Violations), func(a, b crashresult.Violation) int { return a.Operations - b.Operations })
		seen := map[string]bool{}
		for _, v := range smallestFirst {
			if seen[v.Signature] {
				continue
			}
			seen[v.Signature] = true
			if !filepath.IsLocal(v.Replay) {
				return nil, fmt.Errorf("%s: %q of %q names no replay file in that folder", t.Result.Dir, v.Signature, t.Store)
			}
			replay, err := os.ReadFile(filepath.Join(t.Result.Dir, v.Replay))
			if err != nil {
				return nil, err
			}
			sizes, err := fileSizes(replay)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", filepath.Join(t.Result.Dir, v.Replay), err)
			}
			// The number keeps apart what the rest of the name does not.
			name := notForNames.ReplaceAllString(fmt.Sprint(len(examples)+1, " ", t.Store, " ", v.Signature), "-")
			examples = append(examples, example{v, t.Store, t.Promise, path.Join(replayFolder, name+".json"), replay, sizes})
		}
	}
	return examples, nil
}

// fileSizes describes the sizes in a replay file's operations, which each scenario chooses anew.
func fileSizes(replay []byte) (string, error) {
	var file struct {
		Operations scenario.Scenario `json:"operations"`
	}
	if err := json.Unmarshal(replay, &file); err != nil {
		return "", err
	}
	log, index := "default", "default"
	if bytes := file.Operations.LogFileBytes; bytes > 0 {
		log = units.Bytes(float64(bytes))
	}
	if entries := file.Operations.QueueFileEntries; entries > 0 {
		index = units.Counted(entries, "entry")
	}
	return log + "; " + index, nil
}

func writeReplays(out string, examples []example) error {
	if err := os.MkdirAll(filepath.Join(out, replayFolder), 0o755); err != nil {
		return err
	}
	for _, e := range examples {
		if err := os.WriteFile(filepath.Join(out, e.published), e.replay, 0o644); err != nil {
			return err
		}
	}
	return nil
}

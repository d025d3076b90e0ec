// Package resultfile reads and writes the JSON files that runs leave behind, such
// as result.json. Each opens with a header that gives its kind and format.
package resultfile

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// Format is the newest version of the result files that this build knows.
const Format = 1

// FileName is the result file in a run's output folder.
const FileName = "result.json"

// Header opens every file that the harness stores.
type Header struct {
	Format int    `json:"format"`
	Kind   string `json:"kind"`
}

// NewHeader returns the header for a new file of this kind.
func NewHeader(kind string) Header { return Header{Format: Format, Kind: kind} }

// Write stores value as JSON, so that a reader sees the old file or the new one.
func Write[T any](path string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	partial := path + ".partial"
	if err := os.WriteFile(partial, append(data, '\n'), 0o644); err != nil {
		_ = os.Remove(partial) // the write's error is the one to report
		return err
	}
	return os.Rename(partial, path)
}

// Locate returns the result file that path names: itself, or the one inside it.
func Locate(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, FileName)
	}
	return path
}

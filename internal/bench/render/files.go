package render

import (
	"bytes"
	"encoding/csv"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/perf/benchfmt"

	"example.com/commitlab/internal/bench/figure"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/text/plain"
)

// The files beside result.json.
const (
	csvFile       = "result.csv"
	benchmarkFile = "result.txt"
)

// WriteFiles writes the repetitions to dir as CSV, and in Go's benchmark format.
func WriteFiles(dir string, result *benchresult.Bench) error {
	table, tableErr := asCSV(result)
	benchmarks, benchmarksErr := asBenchmarks(result)
	if err := errors.Join(tableErr, benchmarksErr); err != nil {
		return err
	}
	return errors.Join(
		writeWhole(filepath.Join(dir, csvFile), table),
		writeWhole(filepath.Join(dir, benchmarkFile), benchmarks),
	)
}

// writeWhole leaves no file if the disk fills up, since a table that was cut short
// would read as a benchmark of fewer runs.
func writeWhole(path string, content []byte) error {
	err := os.WriteFile(path, content, 0o644)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		_ = os.Remove(path) // the write's error is the one to report
	}
	return err
}

func asCSV(result *benchresult.Bench) ([]byte, error) {
	figures := slices.DeleteFunc(slices.Clone(figure.All), func(f *figure.Figure) bool { return f.Column == "" })
	header := []string{"store", "workload", "promise", "sweep", "repetition", "verdict", "rate"}
	for _, f := range figures {
		header = append(header, f.Column)
	}
	rows := [][]string{header}
	for _, r := range result.Runs {
		row := []string{
			asText(r.Store), asText(r.Workload), r.Promise, r.Point(),
			strconv.Itoa(r.Repetition), string(r.Verdict), asNumber(r.Rate),
		}
		for _, f := range figures {
			value := f.OfRun(&r)
			row = append(row, onlyIf(value != 0, asNumber(value)))
		}
		rows = append(rows, row)
	}
	var text bytes.Buffer
	err := csv.NewWriter(&text).WriteAll(rows)
	return text.Bytes(), err
}

func asNumber(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

// asText keeps a spreadsheet from taking a name for a formula.
func asText(name string) string {
	name = plain.Line(name)
	if strings.IndexAny(name, "=+-@") == 0 {
		return "'" + name
	}
	return name
}

// asBenchmarks leaves out seeds, dates and versions, since benchstat splits its
// tables by any configuration that differs.
func asBenchmarks(result *benchresult.Bench) ([]byte, error) {
	var text bytes.Buffer
	writer := benchfmt.NewWriter(&text)
	goos, goarch, _ := strings.Cut(result.Machine.OS, "/")
	config := []benchfmt.Config{
		{Key: "goos", Value: []byte(goos), File: true},
		{Key: "goarch", Value: []byte(goarch), File: true},
		{Key: "cpu", Value: []byte(plain.Line(result.Machine.CPU)), File: true},
	}
	for _, r := range result.Runs {
		if r.MessagesPerSecond == nil {
			continue
		}
		line := benchfmt.Result{Config: config, Name: benchmarkName(r.BenchCase), Iters: int(r.Messages)}
		for _, f := range figure.All {
			if value := f.OfRun(&r); value != 0 && f.GoUnit != "" {
				line.Values = append(line.Values, benchfmt.Value{Value: value, Unit: f.GoUnit})
			}
		}
		if err := writer.Write(&line); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}

// benchmarkName ends with the promise, since a trailing "-64" would be read as
// the number of processors.
func benchmarkName(c benchresult.BenchCase) benchfmt.Name {
	parts := []string{"Append", "store=" + c.Store, "workload=" + c.Workload}
	if c.Knob != "" {
		parts = append(parts, c.Point())
	}
	for i, part := range parts {
		parts[i] = strings.NewReplacer(" ", "_", "/", "_").Replace(plain.Line(part))
	}
	return benchfmt.Name(strings.Join(parts, "/") + "/promise=" + c.Promise)
}

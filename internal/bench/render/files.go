package render

import (
	"bytes"
	"encoding/csv"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/perf/benchfmt"

	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/text/plain"
)

// The files beside result.json.
const (
	csvFile       = "result.csv"
	benchmarkFile = "result.txt"
)

type run = benchresult.BenchRun

// figure is a number that a run may have.
type figure struct {
	column string
	unit   string // in Go's benchmark format; empty to leave it out there
	of     func(run) *float64
}

func known[T int64 | float64](value T) *float64 {
	if value == 0 {
		return nil
	}
	return new(float64(value))
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

var figures = []figure{
	{"rate", "", func(r run) *float64 { return &r.Rate }},
	{"messages_per_second", "msgs/s", func(r run) *float64 { return r.MessagesPerSecond }},
	{"messages", "", func(r run) *float64 { return known(r.Messages) }},
	{"payload_bytes", "", func(r run) *float64 { return known(r.PayloadBytes) }},
	{"seconds", "", func(r run) *float64 { return known(r.Seconds) }},
	{"append_p50_ns", "append-p50-ns", func(r run) *float64 { return known(r.AppendNS.P50) }},
	{"append_p99_ns", "append-p99-ns", func(r run) *float64 { return known(r.AppendNS.P99) }},
	{"append_p999_ns", "append-p999-ns", func(r run) *float64 { return known(r.AppendNS.P999) }},
	{"append_max_ns", "", func(r run) *float64 { return known(r.AppendNS.Max) }},
	{"service_p50_ns", "", func(r run) *float64 { return known(r.ServiceNS.P50) }},
	{"service_p99_ns", "service-p99-ns", func(r run) *float64 { return known(r.ServiceNS.P99) }},
	{"end_to_end_p50_ns", "", func(r run) *float64 { return known(orZero(r.EndToEndNS).P50) }},
	{"end_to_end_p99_ns", "end-to-end-p99-ns", func(r run) *float64 { return known(orZero(r.EndToEndNS).P99) }},
	{"pacer_late_p99_ns", "", func(r run) *float64 { return known(orZero(r.PacerLateNS).P99) }},
	{"anon_rss_bytes", "anon-rss-B", func(r run) *float64 { return known(r.AnonRSSBytes) }},
	{"cpu_seconds", "", func(r run) *float64 { return known(r.CPUSeconds) }},
	{"written_bytes", "", func(r run) *float64 { return known(r.WrittenBytes) }},
	{"backlog_messages_per_second", "backlog-msgs/s", func(r run) *float64 { return known(orZero(r.Backlog).MessagesPerSecond) }},
	{"cold_read_messages_per_second", "cold-msgs/s", func(r run) *float64 { return known(orZero(r.ColdRead).MessagesPerSecond) }},
	{"create_ns", "", func(r run) *float64 { return known(r.CreateNS) }},
	{"open_after_kill_ns", "open-after-kill-ns", func(r run) *float64 { return known(r.OpenAfterKillNS) }},
	{"open_after_close_ns", "open-after-close-ns", func(r run) *float64 { return known(r.OpenAfterCloseNS) }},
}

// WriteFiles writes the repetitions to dir as CSV, and in Go's benchmark format.
func WriteFiles(dir string, result *benchresult.Bench) error {
	table, tableErr := asCSV(result)
	benchmarks, benchmarksErr := asBenchmarks(result)
	return errors.Join(tableErr, benchmarksErr,
		os.WriteFile(filepath.Join(dir, csvFile), table, 0o644), os.WriteFile(filepath.Join(dir, benchmarkFile), benchmarks, 0o644))
}

func asCSV(result *benchresult.Bench) ([]byte, error) {
	rows := [][]string{{"store", "workload", "promise", "sweep", "repetition", "verdict"}}
	for _, f := range figures {
		rows[0] = append(rows[0], f.column)
	}
	for _, r := range result.Runs {
		row := []string{asText(r.Store), asText(r.Workload), r.Promise, r.Point(), strconv.Itoa(r.Repetition), string(r.Verdict)}
		for _, f := range figures {
			cell := ""
			if value := f.of(r); value != nil {
				cell = strconv.FormatFloat(*value, 'f', -1, 64)
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	var text bytes.Buffer
	err := csv.NewWriter(&text).WriteAll(rows)
	return text.Bytes(), err
}

// asText keeps a spreadsheet from taking a name for a formula.
func asText(name string) string {
	if name = plain.Line(name); strings.IndexAny(name, "=+-@") == 0 {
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
		for _, f := range figures {
			if value := f.of(r); value != nil && f.unit != "" {
				line.Values = append(line.Values, benchfmt.Value{Value: *value, Unit: f.unit})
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

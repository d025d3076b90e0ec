package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/internal/rocketmq/verify"
)

// The exit codes of verify and repair.
const (
	exitSound     = 0
	exitDamaged   = 1
	exitCannotRun = 2
	exitUndecided = 3
)

// storeFolder is a folder that a test writes, and then hands to the commands.
type storeFolder struct {
	*fixture.Writer
	t   *testing.T
	dir string
}

// newFolder has log files of 4 KiB, and queue files of ten entries.
func newFolder(t *testing.T) storeFolder { return newFolderOfSize(t, 4096, 10) }

func newFolderOfSize(t *testing.T, logFileSize, fileEntries int64) storeFolder {
	dir := t.TempDir()
	return storeFolder{fixture.NewWriter(t, dir, logFileSize, fileEntries), t, dir}
}

func (f storeFolder) path(name string) string { return filepath.Join(f.dir, name) }

func (f storeFolder) file(stream string, start int64) string {
	return filepath.Join(f.dir, stream, fmt.Sprintf("%020d", start))
}

func (f storeFolder) put(name, content string) { fixture.Put(f.t, f.path(name), content) }

func (f storeFolder) remove(name string) { fixture.Must(f.t, os.RemoveAll(f.path(name))) }

// wantVerify checks the exit code, and the findings as "effect kind".
func (f storeFolder) wantVerify(code int, findings []string, flags ...string) (report verify.Report) {
	f.t.Helper()
	output := wantExit(f.t, code, "", append([]string{"verify", f.dir, "--json"}, flags...)...)
	fixture.Must(f.t, json.Unmarshal([]byte(output), &report))
	var got []string
	for _, finding := range report.Findings {
		got = append(got, fmt.Sprint(finding.Effect, " ", finding.Kind))
	}
	if !slices.Equal(got, findings) {
		f.t.Fatalf("with %q: got %q, want %q\n%s", flags, got, findings, output)
	}
	return report
}

// repair applies a repair, and returns its undo folder.
func (f storeFolder) repair(code int, part string, flags ...string) (undo string) {
	f.t.Helper()
	undo = f.t.TempDir()
	wantExit(f.t, code, part, append([]string{"repair", f.dir, "--apply", "--undo", undo}, flags...)...)
	return undo
}

func (f storeFolder) wantLeftAlone(code int, part string, flags ...string) {
	f.t.Helper()
	defer watchFolder(f.t, f.dir)()
	f.repair(code, part, flags...)
}

// watchFolder returns a function that fails the test if anything in dir has changed since.
func watchFolder(t *testing.T, dir string) (wantUnchanged func()) {
	before := fixture.Fingerprint(t, dir)
	return func() {
		t.Helper()
		if diff := cmp.Diff(before, fixture.Fingerprint(t, dir)); diff != "" {
			t.Errorf("%s has changed:\n%s", dir, diff)
		}
	}
}

// served returns what the queues point at.
func (f storeFolder) served() string {
	f.t.Helper()
	return wantExit(f.t, exitSound, "", "dump", f.dir, "--json")
}

func (f storeFolder) wantServed(want string) {
	f.t.Helper()
	if diff := cmp.Diff(want, f.served()); diff != "" {
		f.t.Errorf("the queues serve something else:\n%s", diff)
	}
}

func wantReadings(t *testing.T, finding verify.Finding, flags ...string) {
	t.Helper()
	if !slices.EqualFunc(finding.Readings, flags, func(r verify.Reading, flag string) bool { return r.Flag == flag && r.Text != "" }) {
		t.Errorf("want readings for %q, got %+v", flags, finding)
	}
}

func writeBrokerConf(t *testing.T, lines ...string) (path string) {
	path = filepath.Join(t.TempDir(), "broker.conf")
	fixture.Put(t, path, "brokerName = broker-a\n"+strings.Join(lines, "\n")+"\n")
	return path
}

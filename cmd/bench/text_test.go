package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"example.com/commitlab/store"
)

// awkward has what a terminal or a CI runner would act on, and a line of its own.
const awkward = "::error::a\x1b[2J\r\n  ::error::b ##[error]c\nforged"

// awkwardDriver is the fake store with awkward text wherever a driver gives any. Its
// option "fail" has it refuse to open, or die.
func awkwardDriver() store.Driver {
	d := fakeDriver()
	d.Name, d.Version, d.Note = awkward, awkward, awkward
	open := d.Open
	d.Open = func(c store.Config) (store.Store, error) {
		switch c.Options["fail"] {
		case "refuse":
			return nil, errors.New(awkward)
		case "die":
			fmt.Fprintln(os.Stderr, awkward)
			os.Exit(7)
		}
		return open(c)
	}
	return d
}

// expectText requires that the awkward text was shown, and only as text.
func (p *process) expectText(code int) {
	p.t.Helper()
	p.expect(code, `a\x1b[2J`)
	for line := range strings.Lines(p.stdout.String() + p.stderr.String()) {
		start := strings.TrimSpace(line)
		startsLine := strings.HasPrefix(start, "::") || strings.HasPrefix(start, "forged")
		if startsLine || strings.Contains(line, "##[") || strings.ContainsAny(line, "\x1b\r") {
			p.t.Errorf("%q printed %q", p.Args[1], line)
		}
	}
}

func quoted(t *testing.T, text string) string {
	encoded, err := json.Marshal(text)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func TestADriversTextStaysText(t *testing.T) {
	for flag, code := range map[string]int{
		"--opt=exec.setting=" + awkward: 0,
		"--opt=exec.fail=refuse":        3,
		"--opt=exec.fail=die":           3,
		"--promise=power":               2, // the error names the store as it names itself
	} {
		startRun(t, simple, "--store", testStore(t, "awkward"), flag).wait().expectText(code)
	}

	dir := t.TempDir()
	script := "#!/bin/sh\nexec " + shellquote.Join(self(t), asStore, "awkward") + "\n"
	if err := os.WriteFile(filepath.Join(dir, "commitlab-driver-::error::x"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	runBench(t, "list").expectText(0)
}

func TestAUsersTextStaysText(t *testing.T) {
	named := simple + "name: " + quoted(t, awkward)
	startRun(t, named, "--out", filepath.Join(t.TempDir(), awkward)).wait().expectText(0)
	startRun(t, named, "--sweep=producers=9999").wait().expectText(2)
	startRun(t, simple, "--store", awkward).wait().expectText(2)
}

func TestAResultFilesTextStaysText(t *testing.T) {
	row := strings.ReplaceAll(`{"store":T,"workload":T,"promise":T,"knob":T,"verdict":"violated","reason":T}`, "T", quoted(t, awkward))
	path := resultWith(t, "bench", fmt.Sprintf(`"partial":%s,"summaries":[%[2]s],"runs":[%[2]s]`, quoted(t, awkward), row))
	runBench(t, "compare", path, path).expectText(1)
	runBench(t, "report", path, "--out", filepath.Join(t.TempDir(), awkward)).expectText(0)
	runBench(t, "report", resultWith(t, awkward, `"runs":[]`)).expectText(2)
}

package callsite

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
)

func TestMain(m *testing.M) {
	supervisor.Main()
	os.Exit(m.Run())
}

const source = `package main

import "os"

//go:noinline
func save(name string) {
	file, _ := os.Create(name + ".tmp")
	file.WriteString("x")
	retry(func() error { return file.Sync() })
	os.Rename(name+".tmp", name)
}

func main() {
	save("state")
}

//go:noinline
func retry(call func() error) {
	for call() != nil {
	}
}
`

// sitesOf runs a program, and returns the frames of its calls with no folders in their file names.
func sitesOf(t *testing.T, argv ...string) (sites []string) {
	t.Helper()
	if err := supervisor.Check(); err != nil {
		t.Skip(err)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = t.TempDir()
	recorder, err := disk.NewRecorder(cmd.Dir)
	if err != nil {
		t.Fatal(err)
	}
	defer recorder.Close()
	var taker Taker
	defer taker.Close()
	decide := func(call supervisor.Call) supervisor.Answer {
		var frames []string
		for _, frame := range taker.Take(call.Thread).Frames() {
			frame.File = filepath.Base(frame.File)
			frames = append(frames, frame.String())
		}
		sites = append(sites, strings.Join(frames, ", "))
		return supervisor.Proceed
	}
	started, err := supervisor.StartAttached(cmd, supervisor.Options{Writes: true}, supervisor.Watcher{Recorder: recorder, Decide: decide})
	if err != nil {
		t.Fatal(err)
	}
	defer started.Close()
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	return sites
}

func TestEachCallOfAGoProgramHasItsLine(t *testing.T) {
	for name, flag := range map[string]string{"as built": "-ldflags=", "stripped": "-ldflags=-s -w"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			file, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "program")
			if err := os.WriteFile(file, []byte(source), 0o644); err != nil {
				t.Fatal(err)
			}
			if output, err := exec.Command("go", "build", flag, "-o", program, file).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			var want []string
			for _, line := range []string{"7", "8", "9", "10"} {
				want = append(want, "main.save main.go:"+line+", main.main main.go:14")
			}
			if got := sitesOf(t, program); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestAnotherKindOfProgramHasNone(t *testing.T) {
	if got := sitesOf(t, "/bin/sh", "-c", "echo x > state"); !slices.Equal(got, []string{"", ""}) {
		t.Errorf("got %q", got)
	}
}

//go:build linux && (amd64 || arm64)

package probe_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"example.com/commitlab/faults/internal/probe"
)

func TestMain(m *testing.M) {
	probe.Main()
	os.Exit(m.Run())
}

// A generator whose calls mostly fail would test little, and nothing else would show it.
func TestEveryKindOfStepSucceedsOften(t *testing.T) {
	tried, succeeded := map[probe.Kind]int{}, map[probe.Kind]int{}
	for seed := range uint64(60) {
		program := probe.Generate(seed, probe.Full)
		if !slices.Equal(program, probe.Generate(seed, probe.Full)) {
			t.Fatalf("seed %d gives two programs", seed)
		}
		// syncfs would wait for everything else that is being written to this disk.
		program = slices.DeleteFunc(program, func(step probe.Step) bool { return step.Kind == probe.Syncfs })
		for i, result := range run(t, program) {
			tried[program[i].Kind]++
			if result.Errno == 0 {
				succeeded[program[i].Kind]++
			}
		}
	}
	for kind, count := range tried {
		if count >= 10 && succeeded[kind]*5 < count {
			t.Errorf("%s succeeded %d times of %d", kind, succeeded[kind], count)
		}
	}
	t.Log(tried, succeeded)
}

func run(t *testing.T, program probe.Program) (results []probe.Result) {
	dir := filepath.Join(t.TempDir(), "folder")
	for _, folder := range []string{dir, filepath.Join(dir, probe.Beside)} {
		if err := os.Mkdir(folder, 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.Chmod(folder, 0o777); err != nil {
			t.Fatal(err)
		}
	}
	process, err := probe.Start(dir, (*exec.Cmd).Start)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range program {
		result, err := process.Do(step)
		if err != nil {
			break // Close says why
		}
		results = append(results, result)
	}
	if err := process.Close(); err != nil {
		t.Fatalf("%v\nat step %d of:\n%v", err, len(results), program)
	}
	return results
}

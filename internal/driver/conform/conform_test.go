package conform

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/driver"
)

func specOf(name string) driver.Spec {
	spec := must(driver.Builtin(name))
	spec.Env = append(spec.Env, "GORACE=atexit_sleep_ms=0")
	return spec
}

func runAll(t *testing.T, spec driver.Spec) (results []Result) {
	t.Helper()
	if err := Run(t.Context(), spec, t.TempDir(), nil, driver.DefaultTimeout, func(r Result) { results = append(results, r) }); err != nil {
		t.Fatal(err)
	}
	if len(results) != len(checks) {
		t.Fatalf("got %d results for %d checks", len(results), len(checks))
	}
	return results
}

func requireAllPass(t *testing.T, spec driver.Spec) {
	t.Helper()
	for _, result := range runAll(t, spec) {
		if result.Problem != nil || result.Skipped != "" && !result.Unclaimed {
			t.Errorf("%+v", result)
		}
	}
}

func TestAPreparedFolderKeepsItsMode(t *testing.T) {
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o710); err != nil {
		t.Fatal(err)
	}
	prepared, err := disk.ReadFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	s := &tester{dir: t.TempDir(), from: prepared}
	if info, err := os.Stat(s.newStoreFolder()); err != nil || info.Mode().Perm() != 0o710 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestSoundDriverPasses(t *testing.T) {
	t.Parallel()
	requireAllPass(t, specOf(sound))
}

func TestADriverMeetsNothingThatItDidNotClaim(t *testing.T) {
	t.Parallel()
	for i, result := range runAll(t, specOf(unclaiming)) {
		if result.Problem != nil || result.Unclaimed != (checks[i].claim != "") {
			t.Errorf("%+v", result)
		}
	}
}

func TestEveryCheckHasADefect(t *testing.T) {
	caught := map[string]bool{}
	for _, d := range defects {
		caught[d.check] = true
	}
	for _, c := range checks {
		if !caught[c.name] {
			t.Errorf("no broken driver fails %q", c.name)
		}
	}
}

// problemWith runs the one check that a defect must fail.
func problemWith(t *testing.T, spec driver.Spec, d defect, timeout time.Duration) (problem error) {
	t.Helper()
	only := checks[slices.IndexFunc(checks, func(c check) bool { return c.name == d.check })]
	s := newTester(t.Context(), spec, t.TempDir(), timeout)
	if err := runChecks(s, []check{only}, func(r Result) { problem = r.Problem }); err != nil {
		t.Fatal(err)
	}
	return problem
}

func TestDefectsAreNamed(t *testing.T) {
	for name, d := range defects {
		if name == "leaves an orphan" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			timeout := driver.DefaultTimeout
			if d.hangs {
				timeout = 500 * time.Millisecond
			}
			problem := problemWith(t, specOf(name), d, timeout)
			// On a loaded machine, a short timeout may strike before the defect does.
			for errors.Is(problem, driver.ErrTimeout) && !strings.Contains(problem.Error(), d.says) && timeout < driver.DefaultTimeout {
				timeout *= 4
				problem = problemWith(t, specOf(name), d, timeout)
			}
			if problem == nil || !strings.Contains(problem.Error(), d.says) {
				t.Errorf("the check %q found: %v\nwant it to say %q", d.check, problem, d.says)
			}
		})
	}
}

func TestNoProcessIsLeftBehind(t *testing.T) {
	t.Parallel()
	witness := filepath.Join(t.TempDir(), "witness")
	must(0, syscall.Mkfifo(witness, 0o600))
	holder := must(os.OpenFile(witness, os.O_RDWR, 0))
	pipe := must(os.Open(witness))
	defer pipe.Close()
	spec := specOf("leaves an orphan")
	spec.Env = append(spec.Env, witnessVariable+"="+witness)
	if problem := runAll(t, spec)[0].Problem; !errors.Is(problem, driver.ErrDied) {
		t.Fatalf("got %v, want the driver's death", problem)
	}
	must(0, holder.Close())
	_ = pipe.SetReadDeadline(time.Now().Add(time.Minute)) // macOS has no deadlines for named pipes
	if said, err := io.ReadAll(pipe); err != nil || string(said) != "started" {
		t.Errorf("the orphan's pipe gave %q, %v; want it started and gone", said, err)
	}
}

func TestOneFailureSparesTheOtherChecks(t *testing.T) {
	t.Parallel()
	for _, result := range runAll(t, specOf("dies of unknown keys")) {
		if failed := result.Problem != nil; failed != (result.Check == "unknown keys") || result.Skipped != "" {
			t.Errorf("%+v", result)
		}
	}
}

func TestFailedOpenSkipsTheRest(t *testing.T) {
	t.Parallel()
	for _, result := range runAll(t, specOf("dies"))[2:] {
		if result.Skipped != "open failed" {
			t.Errorf("%+v", result)
		}
	}
}

func TestInterruptionIsNotHeldAgainstTheDriver(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := Run(ctx, specOf("hangs"), t.TempDir(), nil, driver.DefaultTimeout, func(r Result) { t.Errorf("reported %+v", r) })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

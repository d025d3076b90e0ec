package kernelcases

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/crash"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
)

const mebibyte = 1 << 20

const (
	reserving   = "reserves-64-MiB"
	cataloguing = "makes-2000-files"
)

// largeStores are sound, and too costly for the table of cases.
var largeStores = map[string]method{
	reserving:   appending{before: reserve(64 * mebibyte), add: writeAndSync},
	cataloguing: withFiles(2000, writeAndSync),
}

const insideVariable = "COMMITLAB_TEST_IN_NAMESPACE"

// inNamespaces runs the test again in a child with mounts of its own, which go when it
// ends, and any further namespaces. Only there does body run.
func inNamespaces(t *testing.T, further uintptr, body func()) {
	t.Helper()
	if os.Getenv(insideVariable) != "" {
		body()
		return
	}
	if testing.Short() {
		t.Skip("it starts the test binary again")
	}
	needSupervisor(t)
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	only := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	child := exec.CommandContext(t.Context(), self, "-test.v", "-test.run", only, "-seed", fmt.Sprint(*seed))
	child.Env = append(os.Environ(), insideVariable+"=1")
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Cloneflags: further}
	output, err := child.CombinedOutput()
	if errors.Is(err, fs.ErrPermission) {
		t.Skipf("namespaces need root: %v", err)
	}
	t.Logf("%s", output)
	if err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name())) {
		t.Errorf("the test did not pass in its namespaces: %v", err)
	}
}

func mountTmpfs(t *testing.T, mebibytes int) string {
	t.Helper()
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm", mebibytes)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := unix.Unmount(dir, unix.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// wantNoBlame runs a sound store on a machine that is in trouble. The campaign must
// name the cause, unless it may hold and does.
func wantNoBlame(t *testing.T, config crash.Config, cause string, mayHold bool) {
	t.Helper()
	result, err := crash.Run(t.Context(), config)
	var reason string
	for _, got := range result.Stores {
		reason = got.Reason
		for _, v := range got.Violations {
			t.Errorf("the store is blamed for %s:\n%s", v.Signature, timeline(v))
		}
	}
	if err != nil {
		reason = err.Error()
	}
	t.Logf("%s: %s", result.Verdict(), reason)
	if err == nil && result.Verdict() == crashresult.Held {
		if !mayHold {
			t.Error("the store held, which this machine cannot show")
		}
	} else if !strings.Contains(reason, cause) {
		t.Errorf("the reason does not say %q", cause)
	}
}

// shortOfSpace is how the harness names the cause. The store's own "no space left on
// device" would not do, as that does not say whose trouble it is.
const shortOfSpace = "ran short of space"

// fillOnceStarted has another writer take all the free space in the campaign's folder,
// again and again, from the first crash state on. After each time it calls between.
func fillOnceStarted(t *testing.T, config *crash.Config, between func(filler *os.File)) {
	t.Helper()
	filler, err := os.OpenFile(filepath.Join(config.Dir, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	var writer sync.WaitGroup
	start := sync.OnceFunc(func() {
		writer.Go(func() {
			chunk := make([]byte, mebibyte)
			for t.Context().Err() == nil {
				if _, err := filler.Write(chunk); err != nil {
					between(filler)
				}
			}
		})
	})
	config.Progress = func(p crash.Progress) {
		if p.States > 0 {
			start()
		}
	}
	t.Cleanup(func() {
		writer.Wait()
		filler.Close()
	})
}

func refstoreCampaign(t *testing.T, states int64) crash.Config {
	t.Helper()
	config := storeCase{}.campaign(t, served(t, driver.Refstore))
	config.Faults, config.States, config.Jobs = target.DefaultClasses(), states, 2
	return config
}

func TestAScratchFolderThatFillsUpIsNotTheStoresFault(t *testing.T) {
	inNamespaces(t, 0, func() {
		config := refstoreCampaign(t, brokenStates)
		config.Dir = mountTmpfs(t, 32)
		fillOnceStarted(t, &config, func(*os.File) { time.Sleep(time.Millisecond) })
		wantNoBlame(t, config, shortOfSpace, false)
	})
}

func TestAScratchFolderThatIsFullNowAndThenIsNotTheStoresFault(t *testing.T) {
	for _, full := range []time.Duration{time.Millisecond, 10 * time.Millisecond, 100 * time.Millisecond} {
		t.Run(full.String(), func(t *testing.T) {
			inNamespaces(t, 0, func() {
				config := refstoreCampaign(t, 2000)
				config.Dir = mountTmpfs(t, 32)
				fillOnceStarted(t, &config, func(filler *os.File) {
					time.Sleep(full)
					if err := filler.Truncate(0); err != nil {
						t.Error(err)
					}
					time.Sleep(50 * time.Millisecond)
				})
				wantNoBlame(t, config, shortOfSpace, true)
			})
		})
	}
}

func TestAReservationThatDoesNotFitIsNotTheStoresFault(t *testing.T) {
	// The first size is that of /dev/shm in a Docker container. The second holds one
	// of the store's folders, but not two at once.
	for _, mebibytes := range []int{64, 100} {
		t.Run(fmt.Sprint(mebibytes, "MiB"), func(t *testing.T) {
			inNamespaces(t, 0, func() {
				config := storeCase{slow: true}.campaign(t, served(t, reserving))
				config.Dir, config.Jobs = mountTmpfs(t, mebibytes), 2
				wantNoBlame(t, config, shortOfSpace, mebibytes > 64)
			})
		})
	}
}

func TestAReservationThatFitsHolds(t *testing.T) {
	inNamespaces(t, 0, func() {
		var sound storeCase
		config := sound.campaign(t, served(t, reserving))
		config.Dir, config.States = mountTmpfs(t, 1024), 5
		sound.check(t, run(t, config))
	})
}

func TestASmallScratchFolderExcusesNoBrokenStore(t *testing.T) {
	inNamespaces(t, 0, func() {
		broken := storeCase{breaks: lostInACut}
		config := broken.campaign(t, served(t, "flock/unsynced"))
		config.Dir = mountTmpfs(t, 64)
		broken.check(t, run(t, config))
	})
}

// This is what `unshare -pf` does without --mount-proc.
func TestAForeignProcIsNotTheStoresFault(t *testing.T) {
	inNamespaces(t, syscall.CLONE_NEWPID, func() {
		wantNoBlame(t, refstoreCampaign(t, soundStates), "/proc", false)
	})
}

func TestAPIDNamespaceWithItsOwnProcHolds(t *testing.T) {
	inNamespaces(t, syscall.CLONE_NEWPID, func() {
		if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
			t.Fatal(err)
		}
		var sound storeCase
		sound.check(t, run(t, sound.campaign(t, served(t, driver.Refstore))))
	})
}

// A store that trusts its pages while the boot ID is unchanged can tell that the cut
// was not real. No verdict can make up for that, so users must be told.
func TestTheBootIDIsADocumentedLimit(t *testing.T) {
	page, err := os.ReadFile("../../../docs/supervisor.md")
	if err != nil || !bytes.Contains(page, []byte("boot_id")) {
		t.Errorf("docs/supervisor.md does not mention boot_id: %v", err)
	}
}

// BenchmarkManyFiles counts the states that a default campaign of 30 s checks on a
// store that makes 2,000 files of 8 KiB at its first open. It should be at least 100.
func BenchmarkManyFiles(b *testing.B) {
	needSupervisor(b)
	var sound storeCase
	config := sound.campaign(b, served(b, cataloguing))
	config.Faults, config.Jobs = target.DefaultClasses(), crash.DefaultJobs()
	config.States, config.Duration = 0, crash.DefaultDuration
	var states int64
	for b.Loop() {
		got := run(b, config)
		sound.check(b, got)
		states += got.States
	}
	b.ReportMetric(float64(states)/float64(b.N), "states/30s")
	b.ReportMetric(0, "ns/op")
}

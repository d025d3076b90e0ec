package crash

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/explore"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/scratch"
	"example.com/commitlab/store"
)

// BenchmarkStates compares the distinct states that a default campaign checks on
// refstore with how many of the same folders the same cores can write, map and
// remove with no store at all.
func BenchmarkStates(b *testing.B) {
	const each = 10 * time.Second
	for _, promise := range []store.Promise{store.Power, store.Kill} {
		b.Run(string(promise), func(b *testing.B) {
			c := config(b, driver.Refstore, 0, target.DefaultClasses()...)
			c.Promises, c.Duration, c.Jobs = []store.Promise{promise}, each, DefaultJobs()
			dir, remove, err := scratch.New(scratch.Default())
			if err != nil {
				b.Fatal(err)
			}
			defer func() { _ = remove() }()
			folders := crashStates(b, c, dir)
			var states, bare float64
			for b.Loop() {
				result := runOne(b, c)
				if result.Verdict != crashresult.Held {
					b.Fatalf("%s: %+v", result.Reason, result.Violations)
				}
				states, bare = float64(result.States)/result.Seconds, churn(b, folders, dir, runtime.GOMAXPROCS(0), each)
			}
			b.ReportMetric(states, "states/s")
			b.ReportMetric(bare, "bare-folders/s")
			b.ReportMetric(states/bare, "ratio")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// crashStates returns folders of the kind that the campaign checks.
func crashStates(b *testing.B, c Config, dir string) []*disk.Folder {
	const scenarios, perScenario = 40, 25
	searches, err := plan(b.Context(), c, dir)
	if err != nil {
		b.Fatal(err)
	}
	s := searches[0]
	explorer := explorerFor(b, s.target)
	var folders []*disk.Folder
	for range scenarios {
		var checked branchFolders
		for found, err := range explorer.Explore(b.Context(), s.generator.Generate(s.quick.nextSeed(c.Seed), false), explore.Broadly(1000), &checked) {
			b.Fatal(found, err)
		}
		folders = append(folders, checked.folders[:min(perScenario, len(checked.folders))]...)
	}
	return folders
}

type branchFolders struct {
	explore.Uncounted
	folders []*disk.Folder
}

func (f *branchFolders) IsNew(c explore.TestCase) bool {
	f.folders = append(f.folders, c.Folder)
	return true
}

func churn(b *testing.B, folders []*disk.Folder, dir string, jobs int, duration time.Duration) (perSecond float64) {
	var done atomic.Int64
	var group errgroup.Group
	began := time.Now()
	for job := range jobs {
		group.Go(func() error {
			home := filepath.Join(dir, fmt.Sprint("bare", job))
			for time.Since(began) < duration {
				folder := folders[int(done.Add(1))%len(folders)]
				if err := errors.Join(folder.WriteTo(home), mapAll(folder, home), os.RemoveAll(home)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
	return float64(done.Load()) / time.Since(began).Seconds()
}

func mapAll(folder *disk.Folder, dir string) error {
	for _, name := range folder.Files() {
		content, _ := folder.File(name)
		if content.Size() == 0 {
			continue
		}
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR, 0)
		if err != nil {
			return err
		}
		mapped, err := syscall.Mmap(int(file.Fd()), 0, int(content.Size()), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
		if err == nil {
			err = syscall.Munmap(mapped)
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

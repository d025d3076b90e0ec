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
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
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
			c := config(b, driver.Refstore, 0, DefaultFaults()...)
			c.Promises, c.Duration, c.Jobs = []store.Promise{promise}, each, DefaultJobs()
			dir, remove, err := scratch.New(scratchParent(""))
			if err != nil {
				b.Fatal(err)
			}
			defer func() { _ = remove() }()
			folders := crashStates(b, c, dir)
			var states, bare float64
			for b.Loop() {
				row := runOne(b, c)
				if row.Verdict != crashresult.Held {
					b.Fatalf("%s: %+v", row.Reason, row.Violations)
				}
				states, bare = float64(row.States)/row.Seconds, churn(b, folders, dir, runtime.GOMAXPROCS(0), each)
			}
			b.ReportMetric(states, "states/s")
			b.ReportMetric(bare, "bare-folders/s")
			b.ReportMetric(states/bare, "ratio")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// crashStates returns folders of the kind that the campaign checks.
func crashStates(b *testing.B, c Config, dir string) (folders []*disk.Folder) {
	const scenarios, perScenario = 40, 25
	rows, err := plan(b.Context(), c, dir)
	if err != nil {
		b.Fatal(err)
	}
	r := rows[0]
	w, err := newWorker(r.subject, newTally(r.subject, 1), dir)
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = w.close() }()
	for range scenarios {
		s := r.generator.Generate(r.nextSeed(false), false)
		folders = append(folders, branchFolders(b, w, s, perScenario)...)
	}
	return folders
}

func branchFolders(b *testing.B, w *worker, s scenario.Scenario, most int) (folders []*disk.Folder) {
	c := &chain{worker: w, scenario: &s, recorded: true, density: broadly.density}
	if _, err := c.run(b.Context(), trial{folder: &disk.Folder{}, sessions: s.Sessions}); err != nil {
		b.Fatal(err)
	}
	for branch := range w.branches(&s, c.forks, false) {
		if folders = append(folders, branch.folder); len(folders) == most {
			break
		}
	}
	return folders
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

// Package crash crashes a store in generated scenarios, has the judge check
// what it kept, and turns violations into small replay files.
package crash

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"example.com/commitlab/faults/disk"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/internal/scratch"
	"example.com/commitlab/internal/version"
	"example.com/commitlab/store"
	"example.com/commitlab/workloads"
)

// Defaults for a Config.
const (
	DefaultDuration  = 30 * time.Second
	DefaultOpTimeout = 60 * time.Second
	DefaultWorkload  = "crash"
	DefaultDisk      = string(disk.Linux)
	DefaultFS        = "ext4"
)

// DefaultJobs keeps every core busy, as a job spends a part of its time waiting.
func DefaultJobs() int { return min(maxJobs, (3*runtime.GOMAXPROCS(0)+1)/2) }

// maxJobs refuses a slip of the finger that would start thousands of drivers.
const maxJobs = 256

// Config describes a campaign.
type Config struct {
	Stores   []driver.Spec
	Options  map[string]map[string]string // by store
	Promises []store.Promise              // none means each that a store offers
	Workload workloads.Workload

	Faults     []string
	Disk       string
	FileSystem string // for DiskKernel

	// The search ends after Duration in all, and for each store and promise after
	// States. At least one must be set. Calls in flight may take a little longer.
	Duration time.Duration
	States   int64

	Seed          uint64
	Shard, Shards int // from 1
	Jobs          int
	OpTimeout     time.Duration

	Known []string // accepted signatures

	// FirstOnly ends each store and promise at its first new violation, and
	// Unshrunk saves violations as they were found.
	FirstOnly, Unshrunk bool

	Dir string // where to make the scratch folder; "" picks a tmpfs if there is one
	Out string // receives the replay files

	// Progress, if set, is called several times a second.
	Progress func(Progress)
}

// Progress is how far a campaign has come with one store and promise.
type Progress struct {
	Store, Promise     string
	States, Violations int64
	Done               float64 // of the whole campaign, from 0 to 1
}

func checkFaults(classes []string, diskName string) error {
	if len(classes) == 0 {
		return errors.New("faults: name at least one class")
	}
	for _, class := range classes {
		if !slices.Contains(Classes(), class) {
			return fmt.Errorf("faults: %q is none of %s", class, strings.Join(Classes(), ", "))
		}
	}
	if !slices.Contains([]string{string(disk.Linux), string(disk.Posix), DiskKernel}, diskName) {
		return fmt.Errorf("disk: %q is none of linux, posix and kernel", diskName)
	}
	return nil
}

func (c Config) check() error {
	if err := checkFaults(c.Faults, c.Disk); err != nil {
		return fmt.Errorf("--%w", err)
	}
	switch {
	case c.Duration < 0 || c.States < 0 || c.Duration == 0 && c.States == 0:
		return errors.New("--duration or --states must be above zero")
	case c.Jobs < 1 || c.Jobs > maxJobs:
		return fmt.Errorf("--jobs must be from 1 to %d", maxJobs)
	case c.OpTimeout <= 0:
		return errors.New("--op-timeout must be above zero")
	case c.Shard < 1 || c.Shard > c.Shards:
		return fmt.Errorf("--shard: %d/%d is not one of 1/N to N/N", c.Shard, c.Shards)
	}
	return nil
}

// errFinished is the cause with which a campaign's own limits end its work.
var errFinished = errors.New("the campaign is over")

// Run carries out a campaign. If ctx ends, the result is marked as partial. An
// error means that the campaign could not run; the result holds what came before.
func Run(ctx context.Context, c Config) (result crashresult.Crash, err error) {
	began := time.Now()
	result = crashresult.Crash{
		Header: resultfile.NewHeader(crashresult.KindCrash), Version: version.String(), Started: began.UTC().Truncate(time.Second),
		Known: c.Known, Stores: []crashresult.Target{},
	}
	if err := c.check(); err != nil {
		return result, err
	}
	dir, remove, err := scratch.New(scratchParent(c.Dir))
	if err != nil {
		return result, err
	}
	defer func() {
		if err = errors.Join(err, remove()); err != nil {
			result.Partial = firstLine(err.Error())
		} else if ctx.Err() != nil {
			result.Partial = "interrupted"
		}
		result.Decide()
	}()
	limited := ctx
	if c.Duration > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithDeadlineCause(ctx, began.Add(c.Duration), errFinished)
		defer cancel()
	}
	rows, err := plan(limited, c, dir)
	for i, r := range rows {
		if err != nil {
			break
		}
		var share time.Duration
		if c.Duration > 0 {
			share = max(time.Nanosecond, (c.Duration-time.Since(began))/time.Duration(len(rows)-i))
		}
		r.index, r.of = i, len(rows)
		err = r.run(ctx, share)
		result.Stores = append(result.Stores, r.result(ctx.Err() != nil || err != nil))
	}
	return result, err
}

// scratchParent prefers a tmpfs: the model, not the disk, decides what survives.
func scratchParent(dir string) string {
	const sharedMemory = "/dev/shm"
	if dir != "" {
		return dir
	}
	if probe, err := os.MkdirTemp(sharedMemory, "commitlab-"); err == nil && os.Remove(probe) == nil {
		return sharedMemory
	}
	return os.TempDir()
}

// plan makes a row for each store and promise, so that mistakes show before any work.
func plan(ctx context.Context, c Config, dir string) ([]*row, error) {
	var rows []*row
	for _, spec := range c.Stores {
		base := subject{
			spec: spec, options: c.Options[spec.Name], disk: c.Disk, fileSystem: c.FileSystem, opTimeout: c.OpTimeout,
			faults: slices.DeleteFunc(Classes(), func(class string) bool { return !slices.Contains(c.Faults, class) }),
		}
		greeting, cancel := ctx, context.CancelFunc(func() {})
		if c.Duration > 0 { // one mute driver must not take the others' time
			greeting, cancel = context.WithTimeoutCause(ctx, c.Duration/time.Duration(len(c.Stores)), errFinished)
		}
		var err error
		base.hello, err = driver.Greet(greeting, spec, base.helloArguments(), c.OpTimeout)
		if interrupted(greeting, err) {
			err = fmt.Errorf("%s: the driver %w: the campaign ended before it said hello", spec.Name, driver.ErrTimeout)
		}
		if cancel(); errors.Is(err, driver.ErrTimeout) {
			mute := newRow(c, &base, dir)
			mute.doubt(err.Error())
			rows = append(rows, mute)
			continue
		} else if err != nil {
			return nil, err
		}
		promises := c.Promises
		if len(promises) == 0 {
			promises = driver.Offered(base.hello)
		}
		for _, promise := range promises {
			s, err := base.under(promise)
			if err == nil {
				err = s.checkMachine()
			}
			if err != nil {
				return nil, err
			}
			rows = append(rows, newRow(c, s, dir))
		}
	}
	return rows, nil
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// Package crash runs a campaign: it crashes a store in generated scenarios, has the
// judge check what it kept, and turns violations into small replay files.
//
// # How a violation is found
//
// A campaign has one target for each store and promise, and searches them in turn.
// Several workers search one target at once, and each repeats these steps:
//
//	seed ─▶ scenario ─▶ sessions ─▶ moments ─▶ crash states ─▶ checker ─▶ finding
//
// Package scenario turns a seed into a chain of sessions. Package session runs each
// on a driver process, and records a history of what the store was sent and what it
// answered. Now and then it stops the store to take a moment, which is that history
// together with what was durable and what was at risk. Package explore turns moments
// into the folders that a power cut could have left, has the store recover each, and
// asks package property whether what it then serves is allowed by the history.
//
// Acknowledgements are recorded by the harness and never in the store's folder, so no
// crash can lose the evidence. And because a state is built from a moment after the
// fact, the store is not really cut hundreds of times: it only recovers that often.
//
// A command takes the same path. Its one session runs a program, and its checker is the
// user's own shell command; see command.go here and in the packages below.
//
// # Why a finding is not yet a verdict
//
// A false alarm costs a user as much as a missed bug. So findings go through triage. Package
// diagnosis gives one its cause, and the first with each cause and signature must show
// again in a fresh process. It is then shrunk, and saved by package repro. A finding that
// cannot be confirmed, a call that hangs and a fault class that never fired each become
// a doubt, and a target with a doubt is undecided. It holds only if there is neither a
// violation nor a doubt.
//
// # Time
//
// A target's time ends in steps, each of which is a context. First no new work starts;
// that happens early once enough states have been checked. At the end of the target's
// share of the duration, shrinking stops too. Two things get longer, because cutting them
// short would change the verdict: calls in flight, so that a hang is seen for what it
// is, and the confirming of what has already been found.
package crash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"example.com/commitlab/faults/disk"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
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

	Command *target.Command // If it is set, it takes the place of all the above.
	From    *disk.Folder    // If it is set, scenarios start from it, and not from an empty folder.

	Faults     []string
	Disk       string
	FileSystem string // for target.DiskKernel

	// The search ends after Duration in all, and for each store and promise after
	// States. At least one must be set. Calls in flight may take a little longer.
	Duration time.Duration
	States   int64

	MinStates int64 // A pass on fewer states is undecided.

	Seed          uint64
	Shard, Shards int // from 1
	Jobs          int
	OpTimeout     time.Duration

	Known []string // accepted causes and signatures

	// FirstOnly ends each store and promise at its first new violation, and
	// Unshrunk saves violations as they were found.
	FirstOnly, Unshrunk bool

	// Diagnosed, if set, is told of each finding that is diagnosed, by several goroutines at
	// once. It is given the causes of which any one, if known, would accept that finding.
	Diagnosed func(causes []string)

	Dir string // where to make the scratch folder; "" picks a tmpfs if there is one
	Out string // receives the replay files

	// OutIsKept says that Out holds replay files which are kept as tests. None of
	// them is then replaced, and a known violation adds none.
	OutIsKept bool

	// Progress, if set, is called several times a second.
	Progress func(Progress)
}

// Progress is how far a campaign has come with one store and promise.
type Progress struct {
	Store, Promise     string
	States, Violations int64
	Done               float64 // of the whole campaign, from 0 to 1
}

func (c Config) check() error {
	if err := target.CheckNames(c.Faults, c.Disk); err != nil {
		return fmt.Errorf("--%w", err)
	}
	switch {
	case c.Duration < 0 || c.States < 0 || c.Duration == 0 && c.States == 0:
		return errors.New("--duration or --states must be above zero")
	case c.MinStates < 0 || c.States > 0 && c.MinStates > c.States:
		return errors.New("--min-states must not be negative, or above --states")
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
	dir, remove, err := scratch.New(cmp.Or(c.Dir, scratch.Default()))
	if err != nil {
		return result, err
	}
	defer func() {
		err = errors.Join(err, remove())
		if err != nil {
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
	searches, err := plan(limited, c, dir)
	if err != nil {
		return result, err
	}
	for i, s := range searches {
		// A target that ends early leaves its time to the later ones.
		var share time.Duration
		if c.Duration > 0 {
			share = max(time.Nanosecond, (c.Duration-time.Since(began))/time.Duration(len(searches)-i))
		}
		s.index, s.of = i, len(searches)
		err := s.run(ctx, share)
		result.Stores = append(result.Stores, s.result(ctx.Err() != nil || err != nil))
		if err != nil {
			return result, err
		}
	}
	return result, nil
}

// plan makes a search for each store and promise, so that mistakes show before any work.
func plan(ctx context.Context, c Config, dir string) ([]*search, error) {
	if c.Command != nil {
		return planCommand(ctx, c, dir)
	}
	var searches []*search
	for _, spec := range c.Stores {
		base := c.newTarget(spec)
		err := greet(ctx, base, c.Duration/time.Duration(len(c.Stores)))
		if errors.Is(err, driver.ErrTimeout) {
			mute := newSearch(c, base, dir)
			mute.doubts.add(err.Error())
			searches = append(searches, mute)
			continue
		}
		if err != nil {
			return nil, err
		}
		promises := c.Promises
		if len(promises) == 0 {
			promises = driver.Offered(base.Hello)
		}
		for _, promise := range promises {
			t, err := base.Under(promise)
			if err != nil {
				return nil, err
			}
			if err := t.CheckMachine(); err != nil {
				return nil, err
			}
			searches = append(searches, newSearch(c, t, dir))
		}
	}
	return searches, nil
}

func (c Config) newTarget(spec driver.Spec) *target.Target {
	return &target.Target{
		Spec: spec, Options: c.Options[spec.Name], From: c.From, Disk: c.Disk, FileSystem: c.FileSystem, OpTimeout: c.OpTimeout,
		Faults: slices.DeleteFunc(target.Classes(), func(class string) bool { return !slices.Contains(c.Faults, class) }),
	}
}

// greet waits for at most limit, if that is not zero, so that one mute driver does
// not take the time of the others.
func greet(ctx context.Context, t *target.Target, limit time.Duration) error {
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, errFinished)
		defer cancel()
	}
	err := t.Greet(ctx)
	if session.Interrupted(ctx, err) {
		return fmt.Errorf("%s: the driver %w: the campaign ended before it said hello", t.Spec.Name, driver.ErrTimeout)
	}
	return err
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

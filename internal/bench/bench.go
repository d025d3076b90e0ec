// Package bench runs a benchmark: it gives each store the same traffic through
// its driver, in interleaved repetitions, checks what the store kept, and
// summarises the timings.
package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/commitlab/internal/bench/machine"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/internal/scratch"
	"example.com/commitlab/internal/version"
	"example.com/commitlab/store/protocol"
)

// session is one call of Run.
type session struct {
	Options
	scratch     string
	subjects    []subject
	loads       []*load
	result      *benchresult.Bench
	done, total int // steps, for Progress
}

// subject is a store that was asked for.
type subject struct {
	driver.Spec
	options map[string]string
}

// Run measures, and writes the result to o.Out. If ctx ends or a store fails,
// the result is partial and says so. An error means that nothing could run, or,
// beside a result, that the harness itself failed later.
func Run(ctx context.Context, o Options) (result *benchresult.Bench, err error) {
	s := &session{Options: o, result: &benchresult.Bench{
		Header: resultfile.NewHeader(benchresult.KindBench), Version: version.String(), Command: o.Command,
		Started: time.Now().Truncate(time.Second), Seed: o.Seed, Summaries: []benchresult.BenchSummary{}, Runs: []benchresult.BenchRun{},
	}}
	if err := s.resolve(); err != nil {
		return nil, err
	}
	var removeScratch func() error
	if s.scratch, removeScratch, err = scratch.New(o.Dir); err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		return nil, errors.Join(err, removeScratch())
	}
	for _, l := range s.loads {
		if err != nil || ctx.Err() != nil {
			break
		}
		// Should the harness be killed, this is what remains.
		if err = s.save("still running, or killed"); err == nil {
			err = s.measure(ctx, l)
		}
	}
	// The scratch files go first, in case they have filled the disk.
	err = errors.Join(err, removeScratch())
	return s.result, errors.Join(err, s.save(s.whyPartial(ctx, err)))
}

func (s *session) resolve() (err error) {
	if err := s.check(); err != nil {
		return err
	}
	if s.loads, err = planLoads(s.Options); err != nil {
		return err
	}
	options, err := driver.ParseOptions(s.StoreOptions, s.Stores)
	if err != nil {
		return err
	}
	for _, name := range s.Stores {
		spec, err := driver.Resolve(name)
		if err != nil {
			return err
		}
		s.subjects = append(s.subjects, subject{spec, options[name]})
	}
	s.total = len(s.loads) * len(s.subjects) * (1 + s.Runs)
	return nil
}

// prepare finds whatever would stop the benchmark before any time is spent on it.
func (s *session) prepare(ctx context.Context) (err error) {
	if s.result.Machine, err = machine.Describe(s.scratch); err != nil {
		return err
	}
	for _, l := range s.loads {
		if err := l.fit(s.result.Machine, s.Dir, s.MaxBytes); err != nil {
			return err
		}
	}
	for _, subject := range s.subjects {
		hello, err := driver.Greet(ctx, subject.Spec, protocol.Open{Options: subject.options}, s.Timeout)
		for i := 0; err == nil && i < len(s.loads); i++ {
			_, err = driver.ChoosePromise(hello, s.loads[i].Promise)
		}
		if err != nil && ctx.Err() == nil { // an interruption still leaves a result
			return err
		}
	}
	if err := os.MkdirAll(s.Out, 0o755); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}

// measure runs every store on one load. A store that fails drops out, and the
// others go on.
func (s *session) measure(ctx context.Context, l *load) error {
	script, err := newScript(l, s.Seed, s.scratch)
	if err != nil {
		return err
	}
	contenders := make([]*contender, len(s.subjects))
	for i, subject := range s.subjects {
		c := newContender(s, script, subject, len(s.result.Summaries)+i+1)
		contenders[i] = c
		defer c.stop()
		s.step(ctx, c, "warming up", func() error { return c.getReady(ctx) })
	}
	for round := range s.Runs {
		for i := range contenders {
			c := contenders[(i+round)%len(contenders)] // each takes its turn at going first
			s.step(ctx, c, fmt.Sprintf("run %d of %d", round+1, s.Runs), func() error { return c.repeat(ctx, round+1) })
		}
	}
	for _, c := range contenders {
		c.stop()
		if s.CountSyncs && c.failure == nil && ctx.Err() == nil {
			s.report(c, "counting syncs")
			c.countSyncs(ctx)
		}
	}
	for _, c := range contenders {
		summary, writeErr := c.summarise(contenders)
		s.result.Summaries, err = append(s.result.Summaries, summary), errors.Join(err, writeErr)
	}
	return err
}

func (s *session) step(ctx context.Context, c *contender, doing string, do func() error) {
	if c.failure == nil && ctx.Err() == nil {
		s.report(c, doing)
		// Being interrupted is not the store's failure.
		if err := do(); err != nil && (ctx.Err() == nil || isLoss(err)) {
			c.failure = err
			c.stop()
		}
	}
	s.done++
}

func (s *session) report(c *contender, doing string) {
	if s.Progress != nil {
		s.Progress(float64(s.done)/float64(s.total), fmt.Sprintf("%s, %s: %s", c.Name, c.script.load, doing))
	}
}

func (s *session) whyPartial(ctx context.Context, err error) string {
	if err != nil {
		return err.Error()
	}
	if ctx.Err() != nil {
		return interrupted
	}
	for _, summary := range s.result.Summaries {
		if summary.Runs < s.Runs {
			return fmt.Sprintf("%s did not finish %s", summary.Store, summary.Workload)
		}
	}
	return ""
}

func (s *session) save(partial string) error {
	s.result.Partial, s.result.Seconds = partial, time.Since(s.result.Started).Seconds()
	return resultfile.Write(filepath.Join(s.Out, resultfile.FileName), s.result)
}

// Package bench runs a benchmark: it gives each store the same traffic through its
// driver, checks what the store kept, and summarises the timings.
//
// The flags expand to a list of loads (plan.go), each one workload under one promise
// at one point of a sweep. A load is turned once into the files that drivers run
// (script.go). Each store is then warmed up (store.go), and the stores take turns at
// repetitions (repetition.go), so that a machine whose speed drifts treats them alike.
// A repetition works in a new folder (folder.go), reads the driver's timings into a
// recording (recording.go), checks what was read back against a ledger (ledger.go),
// and returns its row. The rows of one store on one load make a summary (summary.go).
package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/commitlab/internal/bench/machine"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/internal/scratch"
	"example.com/commitlab/internal/version"
	"example.com/commitlab/store/protocol"
)

// interrupted is the reason given for whatever Ctrl-C cut short.
const interrupted = "interrupted"

// benchmark is one call of Run.
type benchmark struct {
	options Options
	stores  []storeSpec
	loads   []*load
	scratch string
	out     outFolder
	result  *benchresult.Bench

	stepsDone, steps int // for Progress
}

// Run measures, and writes the result and its other files to o.Out. If ctx ends or a
// store fails, the result is partial and says so.
//
// An error with no result means that nothing could run. An error beside a result
// means that the harness itself failed later, or could not save everything. The
// result still holds all that was measured, and the caller should show it.
func Run(ctx context.Context, o Options) (*benchresult.Bench, error) {
	b, err := newBenchmark(o)
	if err != nil {
		return nil, err
	}
	release, err := resultfile.Claim(o.Out, benchresult.KindBench)
	if err != nil {
		return nil, fmt.Errorf("--out %s: %w", o.Out, err)
	}
	defer release()
	dir, removeScratch, err := scratch.New(o.Dir)
	if err != nil {
		return nil, err
	}
	b.scratch = dir
	if err := b.prepare(ctx); err != nil {
		return nil, errors.Join(err, removeScratch())
	}
	err = b.measureAll(ctx)
	// The scratch files go before the result is saved, in case they have filled the disk.
	err = errors.Join(err, removeScratch())
	b.stamp(b.whyPartial(ctx, err))
	return b.result, errors.Join(err, b.out.finish(b.result))
}

// newBenchmark turns the options into stores and loads, without touching the disk.
func newBenchmark(o Options) (*benchmark, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	loads, err := planLoads(o)
	if err != nil {
		return nil, err
	}
	cases := len(loads) * len(o.Stores)
	if err := benchresult.CheckSize(cases, cases*o.Runs); err != nil {
		return nil, err
	}
	stores, err := resolveStores(o)
	if err != nil {
		return nil, err
	}
	return &benchmark{
		options: o, stores: stores, loads: loads,
		out:   outFolder{dir: o.Out},
		steps: cases * (1 + o.Runs), // a warm-up, and the runs
		result: &benchresult.Bench{
			Header:  resultfile.NewHeader(benchresult.KindBench),
			Version: version.String(), Command: o.Command, Seed: o.Seed,
			Started:   time.Now().Truncate(time.Second),
			Summaries: []benchresult.BenchSummary{}, Runs: []benchresult.BenchRun{},
		},
	}, nil
}

// prepare finds whatever would stop the benchmark before any time is spent on it.
func (b *benchmark) prepare(ctx context.Context) error {
	described, err := machine.Describe(b.scratch)
	if err != nil {
		return err
	}
	b.result.Machine = described
	for _, l := range b.loads {
		if err := l.fit(described, b.options.Dir, b.options.MaxBytes); err != nil {
			return err
		}
	}
	for _, spec := range b.stores {
		// An interruption is no fault of the store's, and still leaves a result.
		if err := b.checkStore(ctx, spec); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// checkStore makes sure that a store starts, takes its options and can keep every promise.
func (b *benchmark) checkStore(ctx context.Context, spec storeSpec) error {
	hello, err := driver.Greet(ctx, spec.Spec, protocol.Open{Options: spec.options}, b.options.Timeout)
	if err != nil {
		return err
	}
	for _, l := range b.loads {
		if _, err := driver.ChoosePromise(hello, l.Promise); err != nil {
			return err
		}
	}
	return nil
}

func (b *benchmark) measureAll(ctx context.Context) error {
	for _, l := range b.loads {
		if ctx.Err() != nil {
			break
		}
		b.stamp("still running, or killed")
		b.out.checkpoint(b.result)
		if err := b.measure(ctx, l); err != nil {
			return err
		}
	}
	return nil
}

// measure runs every store on one load. A store that fails drops out, and the
// others go on. An error is the harness's own.
func (b *benchmark) measure(ctx context.Context, l *load) error {
	script, err := newScript(l, b.options.Seed, b.scratch)
	if err != nil {
		return err
	}
	env := environment{scratch: b.scratch, timeout: b.options.Timeout, cores: b.result.Machine.Cores}
	cases := make([]*benchCase, len(b.stores))
	for i, spec := range b.stores {
		c := newCase(newStoreUnderTest(spec, script, env), len(b.result.Summaries)+i+1)
		cases[i] = c
		defer c.store.stop()
		if b.step(ctx, c, "warming up") {
			b.getReady(ctx, c)
		}
	}
	for round := range b.options.Runs {
		for i := range cases {
			// Going first may help or hurt, so each store takes its turn at it.
			c := cases[(i+round)%len(cases)]
			if b.step(ctx, c, fmt.Sprintf("run %d of %d", round+1, b.options.Runs)) {
				b.record(ctx, c, repeat(ctx, c.store, round+1))
			}
		}
	}
	for _, c := range cases {
		c.store.stop()
		if b.options.CountSyncs && c.failed == nil && ctx.Err() == nil {
			b.report(c, "counting syncs")
			c.countSyncs(ctx)
		}
	}
	for _, c := range cases {
		summary := c.summarise(cases)
		if summary.Verdict.Scored() {
			summary.Distribution = b.out.writeDistribution(c.fileName(), c.pooled.append)
		}
		b.result.Summaries = append(b.result.Summaries, summary)
	}
	return nil
}

// getReady does all that comes before a case's first repetition. A failure here is
// recorded as that of the first repetition, so that it has a row to show it.
func (b *benchmark) getReady(ctx context.Context, c *benchCase) {
	err := c.store.ensureWarm(ctx)
	if err == nil && c.store.script.load.FindRate {
		b.report(c, "searching for the highest rate")
		c.store.rate, c.search, err = searchRate(ctx, c.store)
	}
	if err != nil && !isInterruption(ctx, err) {
		row := c.store.row(1, newRecording(), err)
		b.result.Runs = append(b.result.Runs, row)
		c.dropOut(row)
	}
}

// record adds a repetition to the result, whatever became of it.
func (b *benchmark) record(ctx context.Context, c *benchCase, done outcome) {
	done.row.Histogram = b.out.writeHistograms(c.fileName(), done)
	b.result.Runs = append(b.result.Runs, done.row)
	c.note(done.notes...)
	switch {
	case done.row.Verdict.Scored():
		c.score(done)
	case done.row.Verdict == benchresult.BenchViolated || ctx.Err() == nil:
		c.dropOut(done.row)
	}
}

// isInterruption reports whether err is only due to Ctrl-C, and so is not held against
// the store. A loss of messages that was found before it still is.
func isInterruption(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() != nil && !isLoss(err)
}

// step counts a step of a case as progress, and reports whether it is to be taken.
func (b *benchmark) step(ctx context.Context, c *benchCase, doing string) bool {
	wanted := c.failed == nil && ctx.Err() == nil
	if wanted {
		b.report(c, doing)
	}
	b.stepsDone++
	return wanted
}

func (b *benchmark) report(c *benchCase, doing string) {
	if b.options.Progress != nil {
		label := fmt.Sprintf("%s, %s: %s", c.store.spec.Name, c.store.script.load, doing)
		b.options.Progress(float64(b.stepsDone)/float64(b.steps), label)
	}
}

func (b *benchmark) whyPartial(ctx context.Context, err error) string {
	if err != nil {
		return err.Error()
	}
	if ctx.Err() != nil {
		return interrupted
	}
	for _, summary := range b.result.Summaries {
		if summary.Runs < b.options.Runs {
			return fmt.Sprintf("%s did not finish %s", summary.Store, summary.Workload)
		}
	}
	return ""
}

// stamp notes in the result how long the benchmark has run, and why it is not whole.
func (b *benchmark) stamp(partial string) {
	b.result.Partial = partial
	b.result.Seconds = time.Since(b.result.Started).Seconds()
}

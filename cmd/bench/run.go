package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"example.com/commitlab/internal/bench"
	benchrender "example.com/commitlab/internal/bench/render"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/cli"
	"example.com/commitlab/internal/cli/progress"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/text/plain"
)

// runFlags holds the options, and the flags that need a look before they become one.
type runFlags struct {
	bench.Options
	warmup   time.Duration
	maxBytes string
	sweeps   []string
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Measure stores under workloads",
		Long: `Measure each store under each workload and promise, in interleaved repetitions.
After each, every message is read back; a store that lost one gets no score.

Exit codes: 0 all scored, 1 messages were lost, 2 could not run or save, 3 partial result.`,
		Example: `  bench run
  bench run --store refstore --store raw --promise kill --promise power --runs 6
  bench run --store safe=refstore --store fast=refstore --opt fast.flush=async --promise power
  bench run --workload steady --sweep rate=50k,100k,200k
  bench run --workload my-workload.yaml --duration 3s --rate 20k
  bench run --store 'exec:python3 driver.py' --opt exec.fsync=always`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.completeOptions(cmd); err != nil {
				return err
			}
			return run(cmd, f.Options)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.Stores, "store", []string{driver.Refstore}, "a `store` that 'bench list' shows, or exec:COMMAND; LABEL=STORE names one use of it; repeatable")
	flags.StringArrayVar(&f.Workloads, "workload", []string{"max-1k"}, "a built-in `workload` or a file; repeatable")
	flags.StringArrayVar(&f.Promises, "promise", nil, "the `promise` to keep: power, kill or none; repeatable (default the workload's, else kill)")
	flags.StringArrayVar(&f.StoreOptions, "opt", nil, "override a setting, as `STORE.KEY=VALUE` or LABEL.KEY=VALUE; repeatable")
	flags.DurationVar(&f.Duration, "duration", 0, "measured time of each run (default the workload's)")
	flags.DurationVar(&f.warmup, "warmup", 0, "least warm-up of each store (default the workload's, scaled by --duration)")
	flags.IntVar(&f.Runs, "runs", 3, "repetitions; intervals and 'bench compare' need 6")
	flags.StringVar(&f.Rate, "rate", "", "offered `rate` in messages a second, such as 50k; max is flat out, and 0 finds the highest sustainable")
	flags.StringArrayVar(&f.sweeps, "sweep", nil, "repeat for each of `KNOB=V1,V2,...`: rate, producers, in-flight, queues, size, batch or history")
	flags.Uint64Var(&f.Seed, "seed", 1, "seed of the traffic")
	flags.StringVar(&f.maxBytes, "max-bytes", "", "end a run once it has written this `size` (default 1GiB for each second)")
	flags.BoolVar(&f.CountSyncs, "count-syncs", true, "count syncs in a short extra pass")
	flags.DurationVar(&f.Timeout, "op-timeout", driver.DefaultTimeout, "how long a driver may take beyond the work it was given")
	// Not /tmp, which is often in memory.
	flags.StringVar(&f.Dir, "dir", cmp.Or(os.Getenv("TMPDIR"), "/var/tmp"), "`folder` on the disk to measure; only a new subfolder is touched")
	flags.StringVar(&f.Out, "out", "", "`folder` for the results (default a new one in results/local)")
	cli.CompleteCommonFlags(cmd, storeNames)
	return cmd
}

// completeOptions checks the flags that are not options yet, and turns them into options.
func (f *runFlags) completeOptions(cmd *cobra.Command) error {
	if cmd.Flags().Changed("duration") && f.Duration <= 0 {
		return fmt.Errorf("--duration %v: it must be above 0", f.Duration)
	}
	if cmd.Flags().Changed("warmup") {
		f.Warmup = &f.warmup
	}
	if len(f.sweeps) > 1 {
		return errors.New("--sweep takes one knob at a time")
	}
	f.Sweep = cmp.Or(f.sweeps...)
	if f.maxBytes != "" {
		bytes, err := bench.ParseBytes(f.maxBytes)
		if err != nil {
			return fmt.Errorf("--max-bytes: %w", err)
		}
		f.MaxBytes = int64(bytes)
	}
	f.Out = cmp.Or(f.Out, cli.FreshOut(benchresult.KindBench))
	f.Command = cli.Command(cmd)
	return nil
}

func run(cmd *cobra.Command, options bench.Options) error {
	bar := progress.New(cmd.ErrOrStderr())
	options.Progress = bar.Set
	result, err := bench.Run(cmd.Context(), options)
	bar.Close()
	if result == nil {
		return err
	}
	benchrender.Print(cmd.OutOrStdout(), result)
	if err == nil {
		fmt.Fprintln(cmd.OutOrStdout())
		plain.Printf(cmd.OutOrStdout(), "Results are in %s", options.Out)
	}
	violated := func(s benchresult.BenchSummary) bool { return s.Verdict == benchresult.BenchViolated }
	switch {
	case slices.ContainsFunc(result.Summaries, violated):
		// Lost messages matter more than a file that could not be saved, so they set the exit code.
		if err != nil {
			cli.PrintError(cmd, err)
		}
		return cli.ErrViolated
	case err == nil && result.Partial != "":
		return cli.ErrUndecided
	}
	return err
}

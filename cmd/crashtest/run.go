package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/commitlab/internal/cli"
	"example.com/commitlab/internal/cli/progress"
	"example.com/commitlab/internal/crash"
	crashrender "example.com/commitlab/internal/crash/render"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/workloads"
)

type runFlags struct {
	config                    crash.Config
	stores, promises, options []string
	workload, shard, known    string
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Crash a store in generated scenarios, and judge what it kept",
		Long: `Run writes to a store, crashes it, lets it recover, and checks the invariants,
in chains of several crashes. Each kind of violation is confirmed in a fresh
process, shrunk, and saved as a replay file in --out.

Exit codes: 0 held, 1 violated, 2 could not run, 3 undecided.`,
		Example: `  crashtest run --duration 60s
  crashtest run --store pebble --promise power --disk posix
  crashtest run --promise power --opt refstore.flush=async     # see a violation
  crashtest run --store safe=refstore --store fast=refstore --opt fast.flush=async --promise power
  crashtest run --store 'exec:python3 driver.py' --known known.txt --shard 2/4`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags, c := cmd.Flags(), &f.config
	flags.StringArrayVar(&f.stores, "store", []string{driver.Refstore}, "a store: refstore, exec:COMMAND, or the NAME of a commitlab-driver-NAME; LABEL=STORE names one use of it; repeatable")
	flags.StringVar(&f.workload, "workload", crash.DefaultWorkload, "the built-in workload or file whose shape the scenarios take")
	flags.StringSliceVar(&f.promises, "promise", nil, "what an acknowledgement must survive: power, kill or none (default each that the store offers)")
	flags.StringArrayVar(&f.options, "opt", nil, "override one setting, as STORE.KEY=VALUE or LABEL.KEY=VALUE; repeatable")
	flags.StringSliceVar(&c.Faults, "faults", target.DefaultClasses(), "fault classes, of "+strings.Join(target.Classes(), ", "))
	flags.StringVar(&c.Disk, "disk", crash.DefaultDisk, "what a power cut can lose: the linux or posix model, or a real kernel file system (needs root)")
	flags.StringVar(&c.FileSystem, "fs", crash.DefaultFS, "the file system for --disk kernel: ext4 or xfs")
	flags.DurationVar(&c.Duration, "duration", crash.DefaultDuration, "limit on the whole campaign, shrinking included; a call in flight and the confirming of a finding may go past it")
	flags.Int64Var(&c.States, "states", 0, "stop each store and promise after this many distinct crash states, in place of the default duration")
	flags.Int64Var(&c.MinStates, "min-states", 0, "call a pass on fewer distinct crash states undecided")
	flags.Uint64Var(&c.Seed, "seed", 1, "seed of the scenarios")
	flags.IntVar(&c.Jobs, "jobs", crash.DefaultJobs(), "scenarios to run at once")
	flags.DurationVar(&c.OpTimeout, "op-timeout", crash.DefaultOpTimeout, "how long a driver may take to answer")
	flags.StringVar(&f.known, "known", "", "file of accepted causes or signatures, one a line")
	flags.StringVar(&f.shard, "shard", "1/1", "run part I of N of the campaign, for crashtest merge")
	flags.StringVar(&c.Dir, "dir", "", "where to make the scratch folder (default /dev/shm if it has room, or else the temporary folder)")
	flags.StringVar(&c.Out, "out", "", "folder for the results (default a new one in results/local)")
	cli.CompleteCommonFlags(cmd, storeNames)
	cli.Complete(cmd, "faults", target.Classes()...)
	cli.Complete(cmd, "disk", "linux", "posix", "kernel")
	cli.Complete(cmd, "fs", "ext4", "xfs")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command) error {
	if cmd.Flags().Changed("states") && !cmd.Flags().Changed("duration") {
		f.config.Duration = 0
	}
	f.config.Out = cmp.Or(f.config.Out, cli.FreshOut(crashresult.KindCrash))
	release, err := crashrender.Prepare(f.config.Out)
	if err != nil {
		return fmt.Errorf("--out %s: %w", f.config.Out, err)
	}
	defer release()
	if err := f.resolve(); err != nil {
		return err
	}
	bar := progress.New(cmd.ErrOrStderr())
	f.config.Progress = func(p crash.Progress) {
		bar.Set(p.Done, fmt.Sprintf("%s under %s: %d states, %d violations", p.Store, p.Promise, p.States, p.Violations))
	}
	result, err := crash.Run(cmd.Context(), f.config)
	bar.Close()
	gotSomewhere := slices.ContainsFunc(result.Stores, func(t crashresult.Target) bool { return t.States > 0 || len(t.Violations) > 0 })
	if err != nil && !gotSomewhere {
		return err
	}
	return publish(cmd, result, f.config.Out, err)
}

// publish prints a result and stores it in out. It is printed even if it cannot be
// stored, and a violation decides the exit code whatever else went wrong.
func publish(cmd *cobra.Command, result crashresult.Crash, out string, earlier error) error {
	result.Command = cli.Command(cmd)
	err := errors.Join(earlier, crashrender.Write(out, result))
	crashrender.Print(cmd.OutOrStdout(), result, out)
	if err != nil && result.Verdict() != crashresult.Violated {
		return err
	}
	if err != nil {
		cli.PrintError(cmd, err)
	}
	return exitFor(result.Verdict())
}

// resolve turns the flags that name things into the things.
func (f *runFlags) resolve() (err error) {
	c := &f.config
	if slices.Contains(f.stores, driver.Raw) {
		return errors.New("raw cannot be read back, so it can only be benchmarked")
	}
	c.Stores, err = driver.ResolveAll(f.stores)
	if err != nil {
		return err
	}
	for _, text := range f.promises {
		promise, err := driver.ParsePromise(text)
		if err != nil {
			return err
		}
		if !slices.Contains(c.Promises, promise) {
			c.Promises = append(c.Promises, promise)
		}
	}
	c.Options, err = driver.ParseOptions(f.options, driver.Names(c.Stores))
	if err != nil {
		return err
	}
	c.Workload, err = workloads.Load(f.workload)
	if err != nil {
		return err
	}
	shard, shards, _ := strings.Cut(f.shard, "/")
	var shardsErr error
	c.Shard, err = strconv.Atoi(shard)
	c.Shards, shardsErr = strconv.Atoi(shards)
	if err != nil || shardsErr != nil {
		return fmt.Errorf("--shard %q: it must be I/N, such as 2/4", f.shard)
	}
	if f.known != "" {
		c.Known, err = crashresult.ReadKnown(f.known)
	}
	return err
}

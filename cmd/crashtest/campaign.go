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
)

// campaignFlags are the flags that run and exec share.
type campaignFlags struct {
	config             crash.Config
	shard, known, from string
}

func (f *campaignFlags) addTo(cmd *cobra.Command) {
	flags, c := cmd.Flags(), &f.config
	flags.StringVar(&f.from, "from", "", "start from a copy of this folder, taken as durable, in place of an empty one")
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
	cli.Complete(cmd, "faults", target.Classes()...)
	cli.Complete(cmd, "disk", "linux", "posix", "kernel")
	cli.Complete(cmd, "fs", "ext4", "xfs")
}

// run carries the campaign out, once resolveSubject has said what is to be crashed.
func (f *campaignFlags) run(cmd *cobra.Command, resolveSubject func() error) error {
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
	if err := resolveSubject(); err != nil {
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
func (f *campaignFlags) resolve() (err error) {
	c := &f.config
	c.From, err = target.ReadPrepared(f.from)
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

package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"example.com/commitlab/internal/cli"
	"example.com/commitlab/internal/crash"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/workloads"
)

type runFlags struct {
	campaignFlags
	stores, promises, options []string
	workload                  string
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
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd, f.resolveStores) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.stores, "store", []string{driver.Refstore}, "a store: refstore, exec:COMMAND, or the NAME of a commitlab-driver-NAME; LABEL=STORE names one use of it; repeatable")
	flags.StringVar(&f.workload, "workload", crash.DefaultWorkload, "the built-in workload or file whose shape the scenarios take")
	flags.StringSliceVar(&f.promises, "promise", nil, "what an acknowledgement must survive: power, kill or none (default each that the store offers)")
	flags.StringArrayVar(&f.options, "opt", nil, "override one setting, as STORE.KEY=VALUE or LABEL.KEY=VALUE; repeatable")
	f.addTo(cmd)
	cli.CompleteCommonFlags(cmd, storeNames)
	return cmd
}

func (f *runFlags) resolveStores() (err error) {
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
	return err
}

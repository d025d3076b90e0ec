package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"example.com/commitlab/internal/cli"
	"example.com/commitlab/internal/crash"
	crashrender "example.com/commitlab/internal/crash/render"
	"example.com/commitlab/internal/crash/repro"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/text/plain"
)

type replayFlags struct {
	config           repro.Config
	store, keep      string
	options          []string
	disk, fileSystem string
	hold             bool
}

func replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay FILE [-- PROGRAM [ARG]...]",
		Short: "Show a saved violation again, or confirm a fix",
		Long: `Replay has the store recover the crash state saved in FILE, and judges it again.
With --store it also runs the saved operations again, which confirms a fix on
the write side. Without --store it starts the store that FILE names, which may be
an exec: command: look at the "store" of a file from someone else first.

A file from exec holds a program and a check, which replay runs: look at its
"command" first. Name a program after -- to confirm a fix with that one.

With --disk kernel it runs the saved operations on a real file system, and cuts
that, to show the violation with no disk model. This needs root.

With --hold it stops the store as the guilty call returns, for a debugger to
attach. With --shrink it finishes a shrinking that was cut short.

Exit codes: 0 it now holds, 1 it still fails, 2 could not run, 3 undecided.`,
		Example: `  crashtest replay out/refstore-power-durable-acknowledged-lost-power.replay.json
  crashtest replay FILE --keep crashed       # leave the crashed folder for a debugger
  crashtest replay FILE --store 'exec:./fixed-driver'
  sudo crashtest replay FILE --disk kernel --fs xfs`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() == 1 {
				return nil
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0], args[1:]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.store, "store", "", "use this store, and run the saved operations again too")
	flags.StringArrayVar(&f.options, "opt", nil, "override one saved setting, as STORE.KEY=VALUE; repeatable")
	flags.StringVar(&f.keep, "keep", "", "write the crashed folder, as it was before recovery, to this new folder")
	flags.StringVar(&f.disk, "disk", "", "kernel tries to show the violation on a real file system (needs root)")
	flags.StringVar(&f.fileSystem, "fs", crash.DefaultFS, "the file system for --disk kernel: ext4 or xfs")
	flags.BoolVar(&f.hold, "hold", false, "stop the store at the guilty call, until Enter or Ctrl-C is pressed")
	flags.StringVar(&f.config.ShrinkInto, "shrink", "", "go on shrinking the violation, and write it to this new file")
	cmd.MarkFlagsMutuallyExclusive("hold", "shrink", "disk")
	flags.DurationVar(&f.config.OpTimeout, "op-timeout", crash.DefaultOpTimeout, "how long a driver may take to answer")
	flags.StringVar(&f.config.Dir, "dir", "", "where to make the scratch folder (default /dev/shm if it has room, or else the temporary folder)")
	cli.Complete(cmd, "disk", target.DiskKernel)
	cli.Complete(cmd, "fs", "ext4", "xfs")
	return cmd
}

func (f *replayFlags) run(cmd *cobra.Command, path string, program []string) error {
	switch {
	case f.disk == target.DiskKernel:
		f.config.FileSystem = cmp.Or(f.fileSystem, crash.DefaultFS)
	case f.disk != "":
		return fmt.Errorf("--disk %q: a replay can only be moved to kernel; without the flag it uses the saved disk", f.disk)
	case cmd.Flags().Changed("fs"):
		return errors.New("--fs needs --disk kernel")
	}
	saved, err := repro.Read(path)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(f.config.ShrinkInto); err == nil {
		return fmt.Errorf("--shrink: %s exists", f.config.ShrinkInto)
	}
	out := cmd.OutOrStdout()
	if f.hold {
		f.config.Hold = func(held repro.Held) {
			plain.Printf(out, "Process %d is stopped, with its thread %d just after %s.", held.Process, held.Thread, held.Call)
			plain.Printf(out, "Attach with `gdb -p %d` or `dlv attach %d`. Press Enter here to end it.", held.Process, held.Process)
			if _, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n'); err != nil {
				<-cmd.Context().Done() // There is no keyboard, so only a signal can end it.
			}
		}
	}
	if f.keep != "" {
		if err := saved.Keep(f.keep); err != nil {
			return err
		}
		plain.Printf(out, "The crashed folder is in %s.", f.keep)
	}
	if saved.Command != nil {
		err = f.chooseProgram(cmd, saved, program)
	} else {
		err = f.chooseStore(cmd, saved, program)
	}
	if err != nil {
		return err
	}
	outcome, err := saved.Replay(cmd.Context(), f.config)
	if err != nil {
		return err
	}
	for _, violation := range outcome.Violations {
		crashrender.PrintViolation(out, violation, "")
		fmt.Fprintln(out)
	}
	for _, note := range outcome.Notes {
		fmt.Fprintln(out, plain.Indented(note, "  "))
	}
	fmt.Fprintln(out, "Verdict:", outcome.Verdict)
	return exitFor(outcome.Verdict)
}

func (f *replayFlags) chooseStore(cmd *cobra.Command, saved *repro.File, program []string) (err error) {
	if len(program) > 0 {
		return errors.New("this file is a store's: name another with --store, and no program")
	}
	f.config.Rerun = f.store != ""
	if !f.config.Rerun {
		f.store = saved.Store
	}
	f.config.Store, err = driver.Resolve(f.store)
	if err != nil {
		return err
	}
	options, err := driver.ParseOptions(f.options, []string{f.config.Store.Name})
	if err != nil {
		return err
	}
	f.config.Options = options[f.config.Store.Name]
	plain.Printf(cmd.ErrOrStderr(), "Replaying %s on %s under the promise %s.", saved.Violation.Signature, f.store, saved.Promise)
	return nil
}

func (f *replayFlags) chooseProgram(cmd *cobra.Command, saved *repro.File, program []string) (err error) {
	if f.store != "" || len(f.options) > 0 {
		return errors.New("this file is from exec: name another program after --, with no --store or --opt")
	}
	f.config.Command, f.config.Rerun = saved.Command, len(program) > 0
	if f.config.Rerun {
		f.config.Command, err = target.NewCommand(program, saved.Command.Check, saved.From)
	}
	plain.Printf(cmd.ErrOrStderr(), "Replaying %s with the check: %s", saved.Violation.Signature, saved.Command.Check)
	return err
}

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"example.com/commitlab/internal/cli"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/driver/conform"
	"example.com/commitlab/internal/scratch"
	"example.com/commitlab/internal/text/plain"
)

func checkDriverCommand() *cobra.Command {
	var parent, from string
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "check-driver STORE",
		Short: "Check that a driver speaks the protocol",
		Long: `Walk a driver through every part of the driver protocol, and name each thing
that it gets wrong. This tests the driver: "run" tests the store behind it.

Exit code: 0 all is well, 1 a check failed, 2 could not run, 3 interrupted.`,
		Example: `  crashtest check-driver pebble
  crashtest check-driver 'exec:python3 examples/python/driver.py'`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if timeout <= 0 {
				return fmt.Errorf("--op-timeout %v: it must be positive", timeout)
			}
			spec, err := driver.Resolve(args[0])
			if err != nil {
				return err
			}
			prepared, err := target.ReadPrepared(from)
			if err != nil {
				return err
			}
			dir, remove, err := scratch.New(parent)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, remove()) }()
			tally := checkTally{out: cmd.OutOrStdout()}
			err = conform.Run(cmd.Context(), spec, dir, prepared, timeout, tally.add)
			if err != nil && cmd.Context().Err() == nil {
				return err
			}
			return tally.conclude(err != nil)
		},
	}
	cmd.Flags().StringVar(&parent, "dir", os.TempDir(), "where to put the stores, in a subfolder that is removed afterwards")
	cmd.Flags().StringVar(&from, "from", "", "start each store from a copy of this folder, in place of an empty one")
	cmd.Flags().DurationVar(&timeout, "op-timeout", driver.DefaultTimeout, "how long the driver may take over one request")
	return cmd
}

type checkTally struct {
	out                     io.Writer
	passed, failed, skipped int
	whySkipped              string
}

func (t *checkTally) add(result conform.Result) {
	switch {
	case result.Unclaimed:
		fmt.Fprintf(t.out, "-     %s: %s\n", result.Check, result.Skipped)
	case result.Skipped != "":
		t.skipped++
		t.whySkipped = result.Skipped
	case result.Problem != nil:
		t.failed++
		fmt.Fprintf(t.out, "FAIL  %s\n      %s\n", result.Check, plain.Indented(result.Problem.Error(), "      "))
	default:
		t.passed++
		fmt.Fprintf(t.out, "ok    %s\n", result.Check)
	}
}

func (t *checkTally) conclude(interrupted bool) (verdict error) {
	summary := fmt.Sprintf("%d passed, %d failed", t.passed, t.failed)
	if t.skipped > 0 {
		summary += fmt.Sprintf(", %d skipped because %s", t.skipped, t.whySkipped)
	}
	if interrupted {
		summary += ", and then interrupted"
		verdict = cli.ErrUndecided
	}
	if t.failed > 0 {
		verdict = cli.ErrViolated
	}
	fmt.Fprintln(t.out, summary)
	return verdict
}

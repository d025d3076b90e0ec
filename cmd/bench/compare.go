package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/commitlab/internal/bench/compare"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/cli"
)

func compareCommand() *cobra.Command {
	var failOn, oldStore, newStore string
	cmd := &cobra.Command{
		Use:   "compare OLD NEW",
		Short: "Gate a change on throughput and p99",
		Long: `Compare two results of 'bench run', each a folder or its result.json.
Both need six or more runs of the same workloads on the same machine.
A result may have up to 2,000 cases and 100,000 runs.

On a machine whose speed drifts, measure both builds in one run, where they take
turns, and pick them out of it with --old-store and --new-store.

Exit codes: 0 held, 1 regression, 2 could not run, 3 undecided or interrupted.`,
		Example: `  bench run --store refstore --store raw --runs 6 --out old
  bench run --store refstore --store raw --runs 6 --out new
  bench compare old new --fail-on 10%

  bench run --store old=exec:./old --store new=exec:./new --runs 20 --out both
  bench compare both both --old-store old --new-store new`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			number, isPercent := strings.CutSuffix(failOn, "%")
			percent, err := strconv.ParseFloat(number, 64)
			if !isPercent || err != nil || !(percent >= 0 && percent <= 1000) {
				return fmt.Errorf("--fail-on %q: it must be from 0%% to 1000%%, with the %% sign", failOn)
			}
			if oldStore != "" && oldStore == newStore && args[0] == args[1] {
				return fmt.Errorf("--old-store and --new-store are both %q, which would be compared with itself", oldStore)
			}
			outcome, err := cli.Interruptible(cmd, func() (compare.Outcome, error) {
				before, beforeErr := readSide(args[0], oldStore)
				after, afterErr := readSide(args[1], newStore)
				if err := errors.Join(beforeErr, afterErr); err != nil {
					return compare.Outcome{}, err
				}
				return compare.Results(before, after, percent/100), nil
			})
			if err != nil {
				return err
			}
			outcome.Print(cmd.OutOrStdout())
			switch outcome.Verdict {
			case compare.Regression:
				return cli.ErrViolated
			case compare.Undecided:
				return cli.ErrUndecided
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&failOn, "fail-on", "10%", "the `percentage` by which throughput may fall, or p99 rise")
	cmd.Flags().StringVar(&oldStore, "old-store", "", "take only this `store` from OLD")
	cmd.Flags().StringVar(&newStore, "new-store", "", "take only this `store` from NEW")
	cmd.MarkFlagsRequiredTogether("old-store", "new-store")
	return cmd
}

func readSide(path, store string) (benchresult.Bench, error) {
	result, err := benchresult.Read(path)
	if err != nil || store == "" {
		return result, err
	}
	result, err = compare.Only(result, store)
	if err != nil {
		return result, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

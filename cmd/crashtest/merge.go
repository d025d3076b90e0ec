package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/resultfile"
)

func mergeCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "merge RESULT_DIR... --out DIR",
		Short: "Add up the shards of one campaign",
		Long: `Merge adds up the results of 'crashtest run --shard I/N' and gives one verdict.
It keeps the smallest example of each violation, with its replay file.

A missing or interrupted shard makes the verdict undecided. Shards of different
campaigns, and a shard given twice, are refused.`,
		Example: `  crashtest run --seed 7 --shard 1/2 --out shard-1
  crashtest run --seed 7 --shard 2/2 --out shard-2
  crashtest merge shard-1 shard-2 --out merged`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if out == "" {
				return errors.New("--out DIR is needed: the folder for the merged result")
			}
			release, err := resultfile.Claim(out, crashresult.KindCrash)
			if err != nil {
				return fmt.Errorf("--out %s: %w", out, err)
			}
			defer release()
			merged, err := crashresult.Merge(paths, out)
			if len(merged.Stores) == 0 && err != nil {
				return err
			}
			return publish(cmd, merged, out, err)
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "write the merged result to `DIR`")
	return cmd
}

package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/commitlab/internal/cli"
	"example.com/commitlab/internal/rocketmq/dump"
	"example.com/commitlab/internal/rocketmq/verify"
	"example.com/commitlab/internal/text/plain"
)

func dumpCommand() *cobra.Command {
	var folder folderFlags
	var options dump.Options
	var queue int
	cmd := &cobra.Command{
		Use:   "dump STORE_DIR",
		Short: "List the messages in a RocketMQ or refstore folder",
		Long: `Dump lists each queue's entries with the records that they point at. With --log
it lists the CommitLog's records in order, whether or not a queue has them.
It only reads, and escapes whatever could disturb a terminal.

It exits with 1 if something that it listed is damaged.`,
		Example: `  crashtest dump ~/store --topic orders --queue 0 --from 1000 --limit 10
  crashtest dump ~/store --json
  crashtest dump ~/store --log --from 1073741824 --json --bodies`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.From < 0 || options.Limit < 0 {
				return errors.New("--from and --limit cannot be negative")
			}
			if cmd.Flags().Changed("queue") {
				options.Queue = &queue
			}
			settings, facts, err := folder.read(args[0])
			if err != nil {
				return err
			}
			options.Settings = settings
			if reason, err := verify.Recognize(args[0], settings.LogDirs, facts.Broker); err != nil {
				return err
			} else if reason != "" {
				fmt.Fprintln(cmd.ErrOrStderr(), "undecided:", plain.Line(reason))
				return cli.ErrUndecided
			}
			damaged, err := dump.Run(cmd.Context(), cmd.OutOrStdout(), args[0], options)
			if err == nil && damaged > 0 {
				fmt.Fprintf(cmd.ErrOrStderr(), "Problems listed: %d. 'crashtest verify' finds their cause.\n", damaged)
				return cli.ErrViolated
			}
			return err
		},
	}
	folder.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Topic, "topic", "", "list only topic `T`")
	flags.IntVar(&queue, "queue", 0, "list only queue `Q`")
	flags.Int64Var(&options.From, "from", 0, "start each queue at offset `N`; with --log, start at position N")
	flags.Int64Var(&options.Limit, "limit", 0, "stop after `N` entries or records")
	flags.BoolVar(&options.Log, "log", false, "list the log's records, not the queues' entries")
	flags.BoolVar(&options.JSON, "json", false, "print one JSON object a line")
	flags.BoolVar(&options.Bodies, "bodies", false, "print whole bodies; in JSON, add body_base64 and properties")
	return cmd
}

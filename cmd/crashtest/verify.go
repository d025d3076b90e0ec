package main

import (
	"cmp"
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"example.com/commitlab/internal/cli"
	"example.com/commitlab/internal/rocketmq/verify"
	"example.com/commitlab/internal/text/plain"
)

func verifyCommand() *cobra.Command {
	var folder folderFlags
	var quick, asJSON bool
	cmd := &cobra.Command{
		Use:   "verify STORE_DIR",
		Short: "Check a RocketMQ or refstore folder, and name the file at fault",
		Long: `Verify replays the CommitLog of a stopped store and compares the queue files
with it. It also checks file names and lengths, checksums and config/*.json.
It only reads.

Each finding has an effect on a broker that is started on the folder:
blocks-start, loses-data, self-heals or harmless. Where a healthy broker could
have left the same bytes, the effect is uncertain, and the finding gives both
readings with the flag that settles it.

Exit codes: 0 consistent, 1 inconsistent, 2 could not run, 3 undecided (an
uncertain finding, a running broker, a DLedger log or RocksDB queues).`,
		Example: `  crashtest verify ~/store
  crashtest verify ~/store --config conf/broker.conf
  crashtest verify ~/store --quick
  crashtest verify ~/store --commitlog /disk1/commitlog,/disk2/commitlog --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, facts, err := folder.read(args[0])
			if err != nil {
				return err
			}
			progress, pause := logProgress(cmd.ErrOrStderr())
			report, err := verify.Run(cmd.Context(), args[0], verify.Options{Settings: settings, Facts: facts, Quick: quick, Progress: progress})
			pause()
			if err != nil {
				return err
			}
			verdict := map[verify.Verdict]error{verify.Inconsistent: cli.ErrViolated, verify.Undecided: cli.ErrUndecided}[report.Verdict]
			return cmp.Or(printVerifyReport(cmd.OutOrStdout(), report, asJSON), verdict)
		},
	}
	folder.register(cmd)
	folder.registerFacts(cmd)
	cmd.Flags().BoolVar(&quick, "quick", false, "check the structure and the tails only")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}

func printVerifyReport(out io.Writer, report *verify.Report, asJSON bool) error {
	if !asJSON {
		_, err := io.WriteString(out, report.String())
		return err
	}
	encoded, err := json.MarshalIndent(report, "", "  ")
	if err == nil {
		_, err = out.Write(append(plain.JSON(encoded), '\n'))
	}
	return err
}

package main

import (
	"errors"

	"github.com/spf13/cobra"

	"example.com/commitlab/internal/crash/target"
)

func execCommand() *cobra.Command {
	var f campaignFlags
	var check string
	cmd := &cobra.Command{
		Use:   "exec --check COMMAND [flags] -- PROGRAM [ARG]...",
		Short: "Crash any program that changes files, and check what it leaves",
		Long: `Exec runs a program in a scratch folder, its working directory, and kills it, cuts
the power and fails its calls. It runs the check, through sh -c, in each folder that
such a crash can leave. Any exit code but 0 is a violation.

The check can ask what the program had promised by then:
  COMMITLAB_OUTPUT   names a file with what it had printed to standard output
  COMMITLAB_EXITED   is 1 only if it had already exited with 0

The check must pass before and after an undisturbed run.

Exit codes: 0 held, 1 violated, 2 could not run, 3 undecided.`,
		Example: `  crashtest exec --check 'test ! -e f || grep -q hello f' -- sh -c 'echo hello > tmp && mv tmp f'
  crashtest exec --from repo --check 'git fsck' -- git commit --allow-empty -m next`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the program after --")
			}
			return f.run(cmd, func() (err error) {
				f.config.Command, err = target.NewCommand(args, check, f.config.From)
				return err
			})
		},
	}
	cmd.Flags().SetInterspersed(false) // What follows the program's name is its own.
	cmd.Flags().StringVar(&check, "check", "", "shell command that fails in a folder which is not acceptable")
	_ = cmd.MarkFlagRequired("check") // It fails only for a flag that does not exist.
	f.addTo(cmd)
	cmd.Flag("faults").Usage = "fault classes, of kill, power, io"
	cmd.Flag("op-timeout").Usage = "how long the program, or the check, may take"
	cmd.Flag("states").Usage = "stop after this many distinct crash states, in place of the default duration"
	return cmd
}

package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"example.com/commitlab/internal/cli"
	"example.com/commitlab/internal/rocketmq/repair"
	"example.com/commitlab/internal/text/plain"
)

func repairCommand() *cobra.Command {
	var folder folderFlags
	var options repair.Options
	var apply bool
	var undoDir, restoreDir string
	cmd := &cobra.Command{
		Use:   "repair STORE_DIR",
		Short: "Rebuild a stopped store's queue files from its log",
		Long: `Repair prints a plan and changes nothing. With --apply --undo DIR it saves
whatever it will change in DIR, rebuilds queue files from the log and moves
stray files aside. --restore DIR puts every byte back.

It never changes a record. If the log is damaged, it lists the messages
affected and stops. It leaves alone what may be healthy, such as a queue that
may have been deleted, and names the flag that settles it. It writes through no
link. If it is cut short, run the same command again.

Exit codes: 0 planned or done, 1 stopped by damage or some is left that it
cannot mend, 2 could not run (as on a locked store), 3 a format it does not
read, or something is left alone until a flag settles it.`,
		Example: `  crashtest repair ~/store
  crashtest repair ~/store --config conf/broker.conf --lost orders
  crashtest repair ~/store --topic orders --apply --undo ~/store-undo
  crashtest repair ~/store --restore ~/store-undo`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if apply != (undoDir != "") {
				return errors.New("--apply and --undo DIR go together: DIR receives a copy of whatever changes. To undo a repair, use --restore DIR")
			}
			if cmd.Flags().Changed("restore") {
				return restoreStore(cmd, args[0], restoreDir)
			}
			options.Settings, options.Facts, err = folder.read(args[0])
			if err != nil {
				return err
			}
			left, err := repairStore(cmd, args[0], undoDir, options)
			if unsupported, ok := errors.AsType[*repair.UnsupportedError](err); ok {
				fmt.Fprintln(cmd.OutOrStdout(), "undecided:", plain.Line(unsupported.Reason))
				return cli.ErrUndecided
			}
			if err != nil {
				return err
			}
			return repairOutcome(left, apply)
		},
	}
	folder.register(cmd)
	folder.registerFacts(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Topic, "topic", "", "repair only topic `T`")
	flags.BoolVar(&apply, "apply", false, "carry out the plan")
	flags.StringVar(&undoDir, "undo", "", "first save whatever will change in `DIR`, outside the store")
	flags.StringVar(&restoreDir, "restore", "", "undo the repair that was saved in `DIR`")
	cmd.MarkFlagsMutuallyExclusive("restore", "apply")
	cmd.MarkFlagsMutuallyExclusive("restore", "topic")
	return cmd
}

// repairOutcome gives the exit code for what a repair has left, or would leave.
func repairOutcome(left *repair.Plan, applied bool) error {
	switch {
	case len(left.Blockers) > 0 || left.LeavesDamage || applied && len(left.Steps) > 0:
		return cli.ErrViolated
	case len(left.Unsettled) > 0:
		return cli.ErrUndecided
	}
	return nil
}

// repairStore prints the plan, and carries it out if there is an undo folder.
func repairStore(cmd *cobra.Command, dir, undoDir string, options repair.Options) (*repair.Plan, error) {
	out := cmd.OutOrStdout()
	progress, pause := logProgress(cmd.ErrOrStderr())
	options.Progress = progress
	steps, announced := 0, 0
	announce := func(plan *repair.Plan) {
		pause()
		fmt.Fprint(out, plan)
		steps = len(plan.Steps)
		announced = len(plan.Unmended) + len(plan.Unsettled)
	}
	if undoDir == "" {
		plan, err := repair.Make(cmd.Context(), dir, options)
		pause()
		if err == nil {
			announce(plan)
		}
		if steps > 0 {
			fmt.Fprintln(out, "\nNothing was changed. To carry out this plan, add --apply --undo DIR.")
		}
		return plan, err
	}
	left, err := repair.Apply(cmd.Context(), dir, undoDir, options, announce)
	pause()
	if steps == 0 {
		return left, err
	}
	switch {
	case err != nil:
	case len(left.Steps)+len(left.Blockers) > 0 || len(left.Unmended)+len(left.Unsettled) > announced:
		fmt.Fprintf(out, "\nThe plan was carried out, but a second check still finds:\n%s", left)
	case len(left.Unmended)+len(left.Unsettled) > 0:
		fmt.Fprintf(out, "\nRepaired in part: what is listed above as left is still there. Steps carried out: %d.\n", steps)
	default:
		fmt.Fprintf(out, "\nRepaired, and verified against the log. Steps carried out: %d.\n", steps)
	}
	fmt.Fprintf(out, "To undo, before a broker writes to the store:\n  %s\n", plain.Line(shellquote.Join(os.Args[0], "repair", dir, "--restore", undoDir)))
	return left, err
}

func restoreStore(cmd *cobra.Command, dir, undoDir string) error {
	paths, err := repair.Restore(cmd.Context(), dir, undoDir)
	if err == nil && paths == 0 {
		return fmt.Errorf("%s records no change to the store, so there is nothing to undo", undoDir)
	} else if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Restored. Paths put back as they were: %d.\n", paths)
	}
	return err
}

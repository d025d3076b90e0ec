// Command mutants proves that the harness catches bugs. It plants each bug in a
// build of refstore, and runs the ordinary crash campaign against it.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/cli"
	"example.com/commitlab/internal/crash"
	"example.com/commitlab/internal/scratch"
	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/workloads"
)

type options struct {
	set            string
	misses         int
	numbers        []int
	seeds          []uint
	limit, control time.Duration
	causes         time.Duration
	jobs           int
	markdown, keep string
}

// blindLimit is the time in which a blind set is scored.
const blindLimit = 20 * time.Second

func main() {
	supervisor.Main()
	os.Exit(cli.Run(command()))
}

func command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "mutants",
		Short: "Plant bugs in refstore, and see the crash campaign catch each",
		Long: `Each bug is a source edit, applied with go build -overlay. Every build meets the
same generated campaign, over all fault classes, both promises and both disk models.

--set takes the bugs of a blind set, in that set's own store. Those meet only the
default campaign, for 20 s.

Exit codes: 0 all caught and the control held, 1 not so, 2 could not run.`,
		Example: `  go run ./internal/tools/mutants --seeds 1,2,3 --markdown mutants.md
  go run ./internal/tools/mutants --bugs 15 --control 0 --keep /tmp/planted`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.IntSliceVar(&o.numbers, "bugs", nil, "the numbers of the bugs to plant (default all)")
	flags.StringVar(&o.set, "set", "", "plant the bugs of a blind set: "+strings.Join(blindSets(), " or "))
	flags.IntVar(&o.misses, "misses", 0, "pass even if this many bugs are missed")
	flags.UintSliceVar(&o.seeds, "seeds", []uint{1}, "run the campaign once with each of these seeds")
	flags.DurationVar(&o.limit, "limit", time.Minute, "how long to look for one bug with one seed")
	flags.DurationVar(&o.control, "control", 24*time.Second, "how long the store with no bug must hold at least; 0 skips that")
	flags.DurationVar(&o.causes, "causes", 0, "also gate each bug that is caught for this long, on the causes from runs 15 times as long")
	flags.IntVar(&o.jobs, "jobs", runtime.GOMAXPROCS(0), "scenarios to run at once")
	flags.StringVar(&o.markdown, "markdown", "", "also write the table to this file")
	flags.StringVar(&o.keep, "keep", "", "leave each bug's driver, overlay and replay files in a new folder inside this one")
	return cmd
}

func (o options) run(cmd *cobra.Command) (err error) {
	if o.limit < roundTime || o.control < 0 || len(o.seeds) == 0 {
		return fmt.Errorf("--limit must be at least %v, --control not negative, and --seeds not empty", roundTime)
	}
	if o.set != "" && !cmd.Flags().Changed("limit") {
		o.limit = blindLimit
	}
	if o.set != "" && !cmd.Flags().Changed("jobs") {
		o.jobs = crash.DefaultJobs()
	}
	bugs, err := loadBugs(o.set, o.numbers)
	if err != nil {
		return err
	}
	if o.control > 0 {
		bugs = append([]bug{{set: o.set}}, bugs...)
	}
	dir, remove, err := scratch.New(cmp.Or(o.keep, os.TempDir()))
	if err != nil {
		return err
	}
	if o.keep == "" {
		defer func() { err = errors.Join(err, remove()) }()
	} else {
		defer cmd.PrintErrln("The drivers, overlays and replay files are in", dir)
	}
	outcomes, err := o.huntAll(cmd, bugs, dir)
	if err != nil {
		return err
	}
	if err := outcomes.print(cmd.OutOrStdout()); err != nil {
		return err
	}
	if o.markdown != "" {
		if err := os.WriteFile(o.markdown, []byte(outcomes.markdown()), 0o644); err != nil {
			return err
		}
	}
	if !outcomes.passed(o.misses) {
		return cli.ErrViolated
	}
	return nil
}

func (o options) huntAll(cmd *cobra.Command, bugs []bug, dir string) (report, error) {
	ctx := cmd.Context()
	root, err := moduleRoot(ctx)
	if err != nil {
		return nil, err
	}
	workload, err := workloads.Load(crash.DefaultWorkload)
	if err != nil {
		return nil, err
	}
	var outcomes report
	for _, b := range bugs {
		h := hunter{bug: b, workload: workload, jobs: o.jobs, out: filepath.Join(dir, b.name())}
		h.program, err = b.build(ctx, root, h.out)
		if err != nil {
			return nil, err
		}
		seeds, limit := o.seeds, o.limit
		if b.number == 0 {
			seeds, limit = seeds[:1], o.control+o.limit
		}
		for _, seed := range seeds {
			found, err := h.hunt(ctx, uint64(seed), o.limit, o.control, limit)
			if err != nil {
				return nil, err
			}
			cmd.PrintErrf("%s, seed %d, %d states, %.1f s: %s\n", b.name(), seed, found.states, found.elapsed.Seconds(), plain.Line(found.detail()))
			if o.causes > 0 && found.violation != nil {
				found.causes, err = h.tryCauses(ctx, found, o.causes)
				if err != nil {
					return nil, err
				}
				cmd.PrintErrf("  accepted %s; then saw %s\n", found.causes.accepted, found.causes.seen)
			}
			outcomes = append(outcomes, found)
		}
	}
	return outcomes, nil
}

package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"example.com/commitlab/faults"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/workloads"
)

const faultsAndInvariants = `
Fault classes (--faults)
  kill	SIGKILL at a failpoint, at a system call or at any moment
  power	a power cut, which loses, reorders and tears what was not synced
  io	a failed sync, write, read, open, creation, rename, removal or truncation
  damage	flipped bits, and zeroed, copied, shortened, missing or stray pages and files

Disks (--disk)
  linux	a model of ext4 and XFS
  posix	a model in which a name is durable only once its directory is synced
  kernel	a real ext4 or XFS on a loop device; needs root

Invariants
  opens	the store opens, unaided, after every crash
  durable	every message under the promise is at the offset it was given
  intact	every readable message was sent, to that queue, with that content
  dense	offsets have no hole or duplicate, and keep each producer's order
  atomic	a batch is served whole or not at all, if the store claims so
  index-agrees	the queue files equal a replay of the CommitLog
  stable	what a recovery dropped stays away, and what it kept stays
  seen-stays	what a consumer has read survives, if the store claims so
  honest	nothing rests on a failed call, and damage is not passed over
  atomic	a batch survives whole or not at all, if the store claims so
  live	a store that has recovered serves and accepts messages
`

func storeNames() []string { return append([]string{driver.Refstore}, driver.Installed()...) }

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the stores, workloads, faults, invariants and failpoints",
		Example: "  crashtest list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			section := func(title string, names []string) {
				fmt.Fprintln(out, title)
				for _, name := range names {
					fmt.Fprintln(out, " ", plain.Line(name))
				}
			}
			section("Stores (--store)", append(storeNames(), "exec:COMMAND"))
			section("\nWorkloads (--workload)", workloads.Builtins())
			fmt.Fprint(out, faultsAndInvariants)
			section("\nFailpoints of refstore", faults.Points())
			return out.Flush()
		},
	}
}

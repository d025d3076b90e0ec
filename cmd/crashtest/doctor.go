package main

import (
	"github.com/spf13/cobra"

	"example.com/commitlab/internal/cli/doctor"
)

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Say what this machine supports, and how to get the rest",
		Long: `Doctor tries the supervisor, the scratch folder and kernel disks, and looks at
limits, Java and the peers' drivers. Run as root, it makes and removes two small
file systems. It exits 0 whatever it finds.`,
		Example: "  crashtest doctor",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return doctor.Print(cmd.OutOrStdout(), doctor.Examine(cmd.Context()))
		},
	}
}

// Command crashtest crashes commit-log message stores and judges what they kept.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/cli"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/driver/builtin"
	"example.com/commitlab/store"
)

func main() {
	supervisor.Main()
	driver.ServeBuiltin(map[string]func() store.Driver{driver.Refstore: builtin.Armed})
	root := &cobra.Command{
		Use:   "crashtest",
		Short: "Crash commit-log message stores and judge what they kept",
		Example: `  crashtest run --duration 60s
  crashtest verify ~/store`,
	}
	root.AddCommand(
		runCommand(), execCommand(), replayCommand(), mergeCommand(),
		verifyCommand(), dumpCommand(), repairCommand(),
		checkDriverCommand(), doctorCommand(), listCommand(),
	)
	os.Exit(cli.Run(root))
}

func exitFor(verdict crashresult.Verdict) error {
	return map[crashresult.Verdict]error{crashresult.Violated: cli.ErrViolated, crashresult.Undecided: cli.ErrUndecided}[verdict]
}

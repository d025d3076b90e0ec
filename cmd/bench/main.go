// Command bench measures commit-log message stores.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/bench/raw"
	"example.com/commitlab/internal/cli"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store"
	"example.com/commitlab/store/ref"
)

func main() {
	supervisor.Main()
	driver.ServeBuiltin(map[string]func() store.Driver{driver.Refstore: ref.Driver, driver.Raw: raw.Driver})
	root := &cobra.Command{
		Use:   "bench",
		Short: "Measure commit-log message stores",
		Example: `  bench run --store refstore --store raw --out speed
  bench report speed`,
	}
	root.AddCommand(runCommand(), compareCommand(), reportCommand(), listCommand())
	os.Exit(cli.Run(root))
}

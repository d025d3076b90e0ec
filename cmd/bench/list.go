package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	benchrender "example.com/commitlab/internal/bench/render"
	"example.com/commitlab/internal/cli"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store/protocol"
	"example.com/commitlab/workloads"
)

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list [WORKLOAD]",
		Short: "Show the stores and built-in workloads, or one workload's file",
		Example: `  bench list
  bench list steady > mine.yaml`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: workloads.Builtins(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return list(cmd)
			}
			file, err := workloads.Source(args[0])
			if err == nil {
				_, err = cmd.OutOrStdout().Write(file)
			}
			return err
		},
	}
}

func storeNames() []string {
	return slices.Concat([]string{driver.Refstore, driver.Raw}, driver.Installed())
}

func list(cmd *cobra.Command) error {
	stores := [][]string{{"STORE", "VERSION", "PROMISES"}}
	for _, name := range storeNames() {
		hello, err := greet(cmd, name)
		if cmd.Context().Err() != nil {
			return cli.Interrupted(cmd)
		}
		if err != nil {
			stores = append(stores, []string{name, "-", err.Error()})
			continue
		}
		stores = append(stores, []string{name, hello.Version, strings.Trim(fmt.Sprint(driver.Offered(hello)), "[]")})
	}
	builtins := [][]string{{"WORKLOAD", "DESCRIPTION"}}
	for _, name := range workloads.Builtins() {
		w, err := workloads.Load(name)
		if err != nil {
			return err
		}
		builtins = append(builtins, []string{name, w.Description})
	}
	benchrender.Table(cmd.OutOrStdout(), 3, stores)
	fmt.Fprintln(cmd.OutOrStdout())
	benchrender.Table(cmd.OutOrStdout(), 2, builtins)
	return nil
}

func greet(cmd *cobra.Command, name string) (protocol.Hello, error) {
	spec, err := driver.Resolve(name)
	if err != nil {
		return protocol.Hello{}, err
	}
	return driver.Greet(cmd.Context(), spec, protocol.Open{}, 10*time.Second)
}

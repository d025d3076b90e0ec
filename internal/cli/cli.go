// Package cli holds what both commands share: signals, the version, exit codes and common flags.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/internal/version"
)

// A command returns one of these after it has printed its result. Any other
// error is printed, and means that the command could not run.
var (
	ErrViolated  = errors.New("violated")
	ErrUndecided = errors.New("undecided")
)

// Run executes root and returns the exit code. SIGINT, SIGTERM and SIGHUP only
// cancel the command's context, so that it can save a partial result. A command
// must therefore watch its context, or use [Interruptible].
func Run(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	root.Version = version.String()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
	})
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, ErrViolated):
		return 1
	case errors.Is(err, ErrUndecided):
		return 3
	}
	PrintError(root, err)
	return 2
}

// PrintError writes err to the command's standard error. Errors quote file names
// and what drivers said, so the text is escaped. A command calls this itself only
// for an error that must not replace its verdict, such as a result left unsaved.
func PrintError(cmd *cobra.Command, err error) {
	fmt.Fprintln(cmd.ErrOrStderr(), plain.Indented(cmd.Root().Name()+": "+err.Error(), "  "))
}

// Interruptible does work that takes no context, and stops waiting for it at Ctrl-C.
// It then returns what [Interrupted] does. The work runs on until the process
// exits, so it must only read and compute, and leave all output to the caller.
func Interruptible[T any](cmd *cobra.Command, work func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := work()
		done <- outcome{value, err}
	}()
	select {
	case finished := <-done:
		return finished.value, finished.err
	case <-cmd.Context().Done():
		var nothing T
		return nothing, Interrupted(cmd)
	}
}

// Interrupted says that the command stopped with no result, and returns [ErrUndecided].
func Interrupted(cmd *cobra.Command) error {
	PrintError(cmd, errors.New("interrupted"))
	return ErrUndecided
}

// Command returns the command line for a result to record, without the program's path.
func Command(cmd *cobra.Command) []string {
	return append([]string{cmd.Root().Name()}, os.Args[1:]...)
}

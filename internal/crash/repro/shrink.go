package repro

import (
	"context"
	"fmt"
	"time"

	"example.com/commitlab/internal/crash/explore"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/internal/text/units"
)

// shrinkLimit is far more than a campaign can spare, and enough for a JVM.
const shrinkLimit = 30 * time.Minute

// shrink goes on shrinking the saved operations, and writes a new replay file.
func (r *File) shrink(ctx context.Context, t *target.Target, explorer *explore.Explorer, path string) (Outcome, error) {
	for try := range uint64(rerunTries) {
		found := explorer.Reproduce(ctx, explore.Varied(r.Operations, try), r.Violation.Signature)
		if ctx.Err() != nil {
			return Outcome{}, context.Cause(ctx)
		}
		if found == nil || found.Hang {
			continue
		}
		confirmation, err := explorer.Confirm(ctx, found)
		if err != nil {
			return Outcome{}, err
		}
		if confirmation != explore.Confirmed {
			continue
		}
		smallest := explorer.Shrink(ctx, explorer.Diagnose(ctx, found), shrinkLimit)
		if smallest.Unprovable() != "" {
			continue
		}
		file := New(t, smallest)
		note := fmt.Sprintf("It went from %s to %d, and is saved as %s.", units.Counted(r.Violation.Operations, "operation"), file.Violation.Operations, path)
		return violated(file.Violation, note), resultfile.Write(path, file)
	}
	return undecided(fmt.Sprintf("The saved operations did not show it in %d runs, so they cannot be shrunk.", rerunTries)), nil
}

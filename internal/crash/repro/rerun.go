package repro

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/commitlab/internal/crash/explore"
	"example.com/commitlab/internal/crash/target"
)

// The operations are run again rerunTries times, or as often as fits in
// rerunLimit, but at least rerunFewest times: a violation that shows every other
// time then slips through once in a thousand.
const (
	rerunTries  = 30
	rerunFewest = 10
	rerunLimit  = 20 * time.Second
)

// rerun runs the saved operations from an empty folder, and checks their crash states.
func (r *File) rerun(ctx context.Context, t *target.Target, explorer *explore.Explorer, known []string) (Outcome, error) {
	var refusals explore.Refusals // A store must not pass for fixed by refusing the appends.
	var doubt string
	complete := 0 // Runs that no known violation ended early.
	began := time.Now()
	for try := range uint64(rerunTries) {
		if complete >= rerunFewest && time.Since(began) >= rerunLimit {
			break
		}
		complete++
		for found, err := range explorer.Explore(ctx, explore.Varied(r.Operations, try), explore.Closely, &refusals) {
			if err != nil {
				return Outcome{}, err
			}
			if found.Hang {
				return undecided(found.Violation.Message), nil
			}
			excused := slices.Contains(known, found.Violation.Signature)
			confirmation := explore.NotShown
			if !excused {
				confirmation, err = explorer.Confirm(ctx, found)
			}
			switch {
			case err != nil:
				return Outcome{}, err
			case excused, confirmation == explore.NeedsSurvivor:
				if found.EndedChain {
					complete--
				}
			case confirmation.Doubt() != "":
				doubt = fmt.Sprintf("they show %s, but %s", found.Violation.Signature, confirmation.Doubt())
			case found.Unprovable() != "":
				doubt = fmt.Sprintf("they show %s, but %s", found.Violation.Signature, found.Unprovable())
			default:
				violation := describe(t, explorer.ShrinkState(ctx, found))
				return violated(violation, fmt.Sprintf("The saved operations fail, on run %d.", try+1)), nil
			}
		}
	}
	doubt = cmp.Or(refusals.First, doubt)
	if complete < rerunFewest {
		doubt = fmt.Sprintf("a known violation ended all but %d of their runs", complete)
	}
	if doubt != "" {
		return undecided(fmt.Sprintf("The saved operations cannot confirm a fix: %s.", doubt)), nil
	}
	return held(fmt.Sprintf("The saved operations hold, in %d runs.", complete)), nil
}

package repro

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/explore"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/property"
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
	var coverage faultCount
	var doubt string
	complete := 0 // Runs that no known violation ended early.
	began := time.Now()
	for try := range uint64(rerunTries) {
		if complete >= rerunFewest && time.Since(began) >= rerunLimit {
			break
		}
		complete++
		for found, err := range explorer.Explore(ctx, explore.Varied(r.Operations, try), explore.Closely, &coverage) {
			if err != nil {
				return Outcome{}, err
			}
			if found.Hang {
				return undecided(found.Violation.Message), nil
			}
			endedChain := found.EndedChain
			excused := slices.Contains(known, found.Violation.Signature)
			if !excused {
				found = explorer.Diagnose(ctx, found)
				found.Prefer(known)
				excused = slices.Contains(known, found.Diagnosis.Cause)
			}
			confirmation := explore.NotShown
			if !excused {
				confirmation, err = explorer.Confirm(ctx, found)
			}
			switch {
			case err != nil:
				return Outcome{}, err
			case excused, confirmation == explore.NeedsSurvivor:
				if endedChain {
					complete--
				}
			case confirmation.Doubt() != "":
				doubt = fmt.Sprintf("they show %s, but %s", found.Violation.Signature, confirmation.Doubt())
			case found.Unprovable() != "":
				doubt = fmt.Sprintf("they show %s, but %s", found.Violation.Signature, found.Unprovable())
			default:
				return violated(describe(t, found), fmt.Sprintf("The saved operations fail, on run %d.", try+1)), nil
			}
		}
	}
	doubt = cmp.Or(coverage.First, doubt, coverage.missing(r))
	if complete < rerunFewest {
		doubt = fmt.Sprintf("a known violation ended all but %d of their runs", complete)
	}
	if doubt != "" {
		return undecided(fmt.Sprintf("The saved operations cannot confirm a fix: %s.", doubt)), nil
	}
	return held(fmt.Sprintf("The saved operations hold, in %d runs.", complete)), nil
}

// faultCount notes which faults reached the store, since a store must not pass for fixed
// because it no longer met them. Nor must it by refusing the appends.
type faultCount struct {
	explore.Refusals
	trigger, ioError, powerCut, damage bool
}

func (c *faultCount) Ran(folder *disk.Folder, d session.Description, outcome session.Outcome) {
	c.Refusals.Ran(folder, d, outcome)
	c.trigger = c.trigger || outcome.Delivered.Triggered
	c.ioError = c.ioError || outcome.Delivered.IOErrors > 0
	c.powerCut = c.powerCut || d.History.Has(property.PowerCut)
	c.damage = c.damage || d.History.Has(property.Damaged)
}

// missing names a fault of the saved violation that never fired, or is empty.
func (c *faultCount) missing(r *File) string {
	saved := session.History{Events: r.History}
	// A kill may have been aimed at a call that never came. Shrinking takes such an aim out.
	shrunk := r.Repeats && !r.Violation.ShrinkingCutShort
	aimed := shrunk && slices.ContainsFunc(r.Operations.Sessions, func(s scenario.Session) bool { return s.Kill != nil })
	failsLater := slices.ContainsFunc(r.Then, func(s scenario.Session) bool { return s.Error != nil })
	switch {
	case (saved.HasIOError() || failsLater) && !c.ioError:
		return "the saved I/O error never fired"
	case aimed && !c.trigger:
		return "the saved kill never fired"
	case saved.Has(property.PowerCut) && !c.powerCut:
		return "the power was never cut"
	case saved.Has(property.Damaged) && !c.damage:
		return "the folder was never damaged"
	}
	return ""
}

package repro

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/explore"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/text/units"
)

// A replay on a real disk gives up after so many cuts, or after kernelLimit.
const (
	defaultKernelCuts = 200
	kernelLimit       = time.Minute
)

// showOnKernel runs the saved operations on a real file system and cuts its power, to
// see whether that too shows the violation.
//
// A real disk cannot be cut after the fact, and a store's threads never make their
// calls in quite the same order. So the saved moment cannot be aimed at. In its place,
// each try kills the store at another call of the last session, and cuts the disk there.
func (r *File) showOnKernel(ctx context.Context, t *target.Target, explorer *explore.Explorer, mostCuts int) (Outcome, error) {
	rng := rand.New(rand.NewPCG(r.Operations.Seed, 0))
	var calls callCount
	var others []string
	cuts := 0
	for began := time.Now(); cuts < mostCuts && time.Since(began) < kernelLimit; {
		// With no call to be killed at, the session runs to its end and shows how many it makes.
		atCall := math.MaxInt32
		if calls.inLastSession > 0 && cuts%3 != 0 {
			atCall = 1 + rng.IntN(calls.inLastSession)
		}
		calls.sessionsLeft = len(r.Operations.Sessions)
		cuts++
		for found, err := range explorer.Explore(ctx, cutAt(r.Operations, atCall, rng), explore.Closely, &calls) {
			confirmation := explore.NotShown
			if err == nil && found.Hang {
				return undecided(found.Violation.Message), nil
			}
			if err == nil {
				confirmation, err = explorer.Confirm(ctx, found)
			}
			switch {
			case err != nil:
				return Outcome{}, err
			case confirmation != explore.Confirmed:
			case found.Violation.Signature == r.Violation.Signature:
				return violated(describe(t, found), fmt.Sprintf("A real %s shows it, on cut %d.", t.FileSystem, cuts)), nil
			case !slices.Contains(others, found.Violation.Signature):
				others = append(others, found.Violation.Signature)
			}
		}
	}
	outcome := undecided(fmt.Sprintf("A real %s did not show it in %s. That does not clear the store: these cuts reach only some of the states that a power loss can leave.",
		t.FileSystem, units.Counted(cuts, "cut")))
	for _, signature := range others {
		outcome.Notes = append(outcome.Notes, fmt.Sprintf("They did show %s, which `crashtest run --disk kernel` may find and save.", signature))
	}
	return outcome, nil
}

// cutAt returns the scenario with the power cut as its last session enters a call,
// and with the follow-up workload, which ran on a branch, as a part of the chain.
func cutAt(s scenario.Scenario, call int, rng *rand.Rand) scenario.Scenario {
	s.Sessions = slices.Clone(s.Sessions)
	for i := range s.Sessions {
		s.Sessions[i].Seed = rng.Uint64() // It picks what is written back before a cut.
	}
	last := &s.Sessions[len(s.Sessions)-1]
	last.End, last.Kill = scenario.Power, &scenario.Trigger{Call: call}
	s.Sessions = append(s.Sessions, slices.Concat(s.FollowUps...)...)
	s.FollowUps = nil
	return s
}

// callCount learns how many system calls the last of the saved sessions makes.
type callCount struct {
	explore.Uncounted
	sessionsLeft  int
	inLastSession int
}

func (c *callCount) Ran(_ *disk.Folder, _ session.Description, outcome session.Outcome) {
	c.sessionsLeft--
	if c.sessionsLeft == 0 {
		c.inLastSession = max(c.inLastSession, len(outcome.Trace))
	}
}

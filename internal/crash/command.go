package crash

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/commitlab/internal/crash/explore"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
)

// planCommand makes the one search of a command, once that has been rehearsed.
func planCommand(ctx context.Context, c Config, dir string) (searches []*search, err error) {
	t := c.newTarget(driver.Spec{})
	t.SetCommand(c.Command)
	if slices.Contains(t.Faults, target.Damage) {
		return nil, errors.New("--faults: damage is not for a command, whose check cannot tell damage that was reported from damage that was not")
	}
	if err := t.CheckMachine(); err != nil {
		return nil, err
	}
	s := newSearch(c, t, dir)
	explorer, err := explore.New(t, dir, &s.shared)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, explorer.Close()) }()
	began := time.Now()
	s.warnings, err = explorer.Rehearse(ctx)
	t.StartTime = time.Since(began) / 2 // It has run the check three times, and the program once.
	switch {
	case errors.Is(err, explore.ErrHung):
		s.doubts.add(err.Error())
	case session.Interrupted(ctx, err):
		s.doubts.add(fmt.Sprintf("the campaign ended after %v, with the program or the check still in its undisturbed run", time.Since(began).Round(time.Second/10)))
	case err != nil:
		return nil, err
	}
	return []*search{s}, nil
}

// commandIsExhausted reports whether a command has shown all that it can. Unlike a store,
// a program that does the same each time has only so many crash states.
func (s *search) commandIsExhausted(barrenScenarios int) bool {
	// The more moments there are, the longer the last of them takes to be picked.
	const fewest = 20
	return int64(barrenScenarios) >= fewest+s.tally.stateCount()/2 && s.guide.triedAll()
}

package scenario

import (
	"errors"
	"math/rand/v2"
	"slices"
)

// CommandGenerator makes the scenarios of a command. Each is one run of its program, so
// they differ only in their faults, and in the moments and states that their seeds pick.
type CommandGenerator struct{ Faults Faults }

// RunOnce returns a scenario in which the program runs undisturbed, and then ends so.
func RunOnce(seed uint64, end End) Scenario {
	return Scenario{Seed: seed, Sessions: []Session{{Steps: []Step{{Op: Run}}, End: end, Seed: seed}}}
}

// RunsProgram reports whether the session is a run of a command's program.
func (s Session) RunsProgram() bool { return len(s.Steps) == 1 && s.Steps[0].Op == Run }

func (g CommandGenerator) begin(seed uint64) (*draft, Scenario) {
	d := &draft{faults: g.Faults, rng: rand.New(rand.NewPCG(seed, 0))}
	return d, RunOnce(seed, oneOf(d.rng, d.crashes()...))
}

// Generate returns the scenario for a seed. No step of a command is slow.
func (g CommandGenerator) Generate(seed uint64, _ bool) Scenario {
	d, s := g.begin(seed)
	run := &s.Sessions[0]
	// A real disk can be cut only where the program has been stopped.
	if run.End == Kill && d.faults.Kill || run.End == Power && d.chance(0.4) {
		run.Kill = &Trigger{Call: 1 + d.few(oneOf(d.rng, 3.0, 10, 100))}
	}
	if d.faults.IO && (!d.faults.Power || d.chance(0.2)) {
		run.Error = d.ioError()
	}
	return s
}

// Vary is Generate, since a program cannot be made to go on in another way.
func (g CommandGenerator) Vary(_ Site, seed uint64) Scenario { return g.Generate(seed, false) }

// Aim is [Generator.Aim] for a command.
func (g CommandGenerator) Aim(site Site, fault Fault, round int, seed uint64) Scenario {
	d, s := g.begin(seed)
	d.aim(&s.Sessions[0], site, fault, round)
	return s
}

// ValidateCommand checks a command's scenario that was read from a file.
func (s Scenario) ValidateCommand() error {
	if len(s.Sessions) != 1 || len(s.FollowUps) > 0 || slices.ContainsFunc(s.Sessions, func(plan Session) bool { return len(plan.Steps) > 0 && !plan.RunsProgram() }) {
		return errors.New("a command's scenario is one run of its program")
	}
	faults := s.Sessions[0]
	faults.Steps = nil
	return faults.validate()
}

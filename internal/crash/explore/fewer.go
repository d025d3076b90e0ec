package explore

import (
	"context"
	"iter"
	"slices"
	"strings"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/property"
)

// This file looks for the same bug under fewer faults. A fault that is blamed only for
// having been there would give the bug a second cause, which no list of known ones has.

// bySimplerFollowUp returns the violation as the same crash state shows it with nothing run
// on it, or with no error in what is run.
func (e *Explorer) bySimplerFollowUp(ctx context.Context, f *Finding) *Finding {
	state := f.origin
	if f.cut != nil {
		state = f.cut.testCase(&f.Operations)
	}
	if len(f.Operations.FollowUps) == 0 || len(state.Sessions) == 0 || state.History.Sessions != len(f.Operations.Sessions) {
		return nil
	}
	state.Scenario = &f.Operations
	for _, followUp := range f.simplerFollowUps(state) {
		b := branch{testCase: state, session: len(f.Operations.Sessions) - 1, cut: f.cut}
		b.testCase.Sessions = followUp
		found, _ := e.checkBranch(ctx, b, Uncounted{})
		if found != nil && (found.comesFrom(f) || found.hasSymptomOf(f)) && f.givesWayTo(found, e.target) {
			found.EndedChain = f.EndedChain
			return found
		}
	}
	return nil
}

func (f *Finding) simplerFollowUps(state TestCase) [][]scenario.Session {
	followUps := [][]scenario.Session{nil}
	whole := scenario.Scenario{Sessions: state.Sessions}
	for candidate := range whole.WithoutErrors {
		followUps = append(followUps, candidate.Sessions)
	}
	if call := f.Diagnosis.KillInPlaceOfError(f.History); call != nil {
		if index := call.Session - state.History.Sessions; index >= 0 && index < len(state.Sessions) && state.Sessions[index].Error != nil {
			followUps = append(followUps, killedAt(state.Sessions, index, call))
		}
	}
	return followUps
}

// byWholeRecovery returns the violation as it shows if the last recovery is not cut short.
func (e *Explorer) byWholeRecovery(ctx context.Context, f *Finding) *Finding {
	const tries = 2
	if !f.Diagnosis.BlamesAnInterruption() || len(f.Operations.FollowUps) > 0 || len(f.Operations.Sessions) < 2 {
		return nil
	}
	shorter := f.Operations
	shorter.Sessions = shorter.Sessions[:len(shorter.Sessions)-1]
	for range tries {
		found, _ := e.Check(ctx, TestCase{Scenario: &shorter, Folder: e.target.Start(), Sessions: shorter.Sessions})
		if found != nil && found.hasSymptomOf(f) && f.givesWayTo(found, e.target) && e.ShrinkState(ctx, found).lostKindOfFile() == "" {
			found.EndedChain = f.EndedChain
			return found
		}
	}
	return nil
}

// byKillAlone returns the violation as a kill shows it, if one does.
//
// A cut that takes a store's latest changes only sets it back to before it made them. If
// the store cannot bear being stopped there, the mistake is not in what it syncs.
func (e *Explorer) byKillAlone(ctx context.Context, f *Finding) *Finding {
	guilty := f.Diagnosis.Guilty
	if f.cut == nil || guilty == nil || guilty.Session != len(f.Operations.Sessions)-1 || !guilty.Changes() {
		return nil
	}
	if f.History.HasIOError() || e.target.Command != nil || !e.target.Uses(target.Kill) {
		return nil
	}
	killed := f.Operations
	killed.Sessions = killedAt(killed.Sessions, guilty.Session, guilty)
	killed.Sessions[guilty.Session].End = scenario.Kill
	sessions := slices.Concat(killed.Sessions, f.cut.followUp)
	found, _ := e.Check(ctx, TestCase{Scenario: &killed, Folder: e.target.Start(), Sessions: sessions})
	// Only an earlier cut may remain, or this could go on for ever.
	if found == nil || !found.hasSymptomOf(f) || found.cut != nil && len(found.Operations.Sessions) > guilty.Session {
		return nil
	}
	if !f.givesWayTo(found, e.target) {
		return nil
	}
	found.EndedChain = f.EndedChain
	return found
}

// hasSymptomOf compares two signatures, apart from the kind of crash that some end in.
func (f *Finding) hasSymptomOf(other *Finding) bool {
	symptom := func(f *Finding) []string { return strings.SplitN(f.Violation.Signature+"/", "/", 3)[:2] }
	return slices.Equal(symptom(f), symptom(other))
}

// killedAt gives one of the sessions a kill on entering a call, and no error.
func killedAt(sessions []scenario.Session, index int, call *session.Call) []scenario.Session {
	sessions = slices.Clone(sessions)
	plan := &sessions[index]
	plan.Error, plan.Kill = nil, &scenario.Trigger{At: call.Kind, Call: call.Number}
	if plan.End != scenario.Power {
		plan.End = scenario.Kill
	}
	return sessions
}

// byFewerFaults runs the operations again without an error or an earlier crash, and returns
// the violation if it still shows.
//
// That they then hold proves little if they seldom fail with the fault either. So the
// diagnosis keeps its simpler ones, unless the operations fail each time with the error, and
// never without it. Both sides are judged by the symptom alone. Otherwise a bug that shows
// in most states would prove any error guilty whose own rare state did not return.
func (e *Explorer) byFewerFaults(ctx context.Context, f *Finding) *Finding {
	const tries = 2
	if len(f.Diagnosis.Simpler) == 0 || len(f.Operations.Sessions) == 0 {
		return nil
	}
	sameEffect := func(found *Finding) bool { return found.comesFrom(f) && found.History.HasIOError() }
	failsWithout := false
	for try := range uint64(tries) {
		for candidate := range f.fewerFaults() {
			found, alike := e.findSameBug(ctx, f, Varied(candidate, try))
			if found != nil {
				return found
			}
			failsWithout = failsWithout || alike
		}
		if !f.Diagnosis.BlamesAnError() {
			return nil
		}
		if !failsWithout && e.reproduce(ctx, Varied(f.Operations, try), sameEffect) == nil {
			return nil
		}
	}
	if !failsWithout {
		f.Diagnosis.Simpler = nil
	}
	return nil
}

// findSameBug runs a scenario that has a fault fewer than f, for a finding that can take its place.
// It also reports whether any finding had a like symptom.
//
// A like symptom is not enough. The operations may also meet another bug, perhaps a known
// one, and f would then pass for that. So the two must also need the same kind of loss.
func (e *Explorer) findSameBug(ctx context.Context, f *Finding, s scenario.Scenario) (same *Finding, alike bool) {
	looksLeft := 6 // Each look shrinks a state.
	for found, err := range e.Explore(ctx, s, Closely, Uncounted{}) {
		if err != nil || !found.comesFrom(f) && !found.hasSymptomOf(f) && !found.isGraverFormOf(f) {
			continue
		}
		alike = true
		found = e.ShrinkState(ctx, found)
		if found.needsTheLossOf(f) && f.givesWayTo(found, e.target) {
			return found, alike
		}
		looksLeft--
		if looksLeft == 0 {
			break
		}
	}
	return nil, alike
}

// isGraverFormOf allows for an error that makes a store refuse appends. Losing one of those
// leaves only a hole. With no error the append is acknowledged, and the same loss is a lost message.
func (f *Finding) isGraverFormOf(other *Finding) bool {
	failed, lost := other.Diagnosis.Failed, other.lostKindOfFile()
	if failed == nil || lost == "" || lost == session.FileKind(failed.Path) {
		return false
	}
	return f.Violation.Invariant == property.Durable && (other.Violation.Invariant == property.Dense || other.Violation.Invariant == property.Atomic)
}

// needsTheLossOf compares two findings whose states have been shrunk.
func (f *Finding) needsTheLossOf(other *Finding) bool {
	ours, theirs, failed := f.lostKindOfFile(), other.lostKindOfFile(), other.Diagnosis.Failed
	switch {
	case ours == theirs, failed == nil: // With no error, the crash that is taken out has losses of its own.
		return true
	case theirs == "" && other.Violation.Lost == (property.Message{}):
		// A write that fails half-way leaves what a torn one does.
		return failed.Op == supervisor.Write && ours == session.FileKind(failed.Path)
	}
	return false
}

// lostKindOfFile returns the kind of file of the last cut's first loss, or "".
func (f *Finding) lostKindOfFile() string {
	if f.cut == nil {
		return ""
	}
	losses := f.cut.state.Losses()
	if len(losses) == 0 {
		return ""
	}
	return session.FileKind(losses[0].File)
}

// fewerFaults takes out an error, or with no error an earlier crash. A store that gave up
// at an error may have needed only to stop there, so a kill is tried in its place too.
func (f *Finding) fewerFaults() iter.Seq[scenario.Scenario] {
	if !f.History.HasIOError() {
		return f.Operations.WithoutCrashes
	}
	return func(yield func(scenario.Scenario) bool) {
		for candidate := range f.Operations.WithoutErrors {
			if !yield(candidate) {
				return
			}
		}
		// In the last session this also puts the states where the error was, since a search
		// of a scenario that has been cut down begins at its end.
		call := f.Diagnosis.KillInPlaceOfError(f.History)
		if call != nil && call.Session < len(f.Operations.Sessions) && f.Operations.Sessions[call.Session].Error != nil {
			killed := f.Operations
			killed.Sessions = killedAt(killed.Sessions, call.Session, call)
			yield(killed)
		}
	}
}

package explore

import (
	"context"
	"iter"
	"slices"
	"strings"

	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/property"
)

// This file looks for the same bug under fewer faults. A fault that is blamed only for
// having been there would give the bug a second cause, which no list of known ones has.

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
	killed := killedAt(f.Operations, guilty)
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

// killedAt returns the operations with a kill on entering a call, and no error in that session.
func killedAt(s scenario.Scenario, call *session.Call) scenario.Scenario {
	s.Sessions = slices.Clone(s.Sessions)
	plan := &s.Sessions[call.Session]
	plan.Error, plan.Kill = nil, &scenario.Trigger{At: call.Kind, Call: call.Number}
	if plan.End != scenario.Power {
		plan.End = scenario.Kill
	}
	return s
}

// byFewerFaults runs the operations again without an error or an earlier crash, and returns
// the violation if it still shows.
//
// That they then hold proves little if they seldom fail with the fault either. So the
// diagnosis keeps its simpler ones, unless the operations also fail each time with it.
func (e *Explorer) byFewerFaults(ctx context.Context, f *Finding) *Finding {
	const tries = 2
	if len(f.Diagnosis.Simpler) == 0 || len(f.Operations.Sessions) == 0 {
		return nil
	}
	sameEffect := func(found *Finding) bool { return MayComeDownTo(f.Violation.Signature, found.Violation.Signature) }
	sameLoss := e.needsTheLossOf(ctx, f)
	sameBug := func(found *Finding) bool { return sameEffect(found) || sameLoss(found) }
	for try := range uint64(tries) {
		for candidate := range f.fewerFaults() {
			if found := e.findInPlaceOf(ctx, f, Varied(candidate, try), sameBug); found != nil {
				return found
			}
		}
		if !f.History.HasIOError() || e.reproduce(ctx, Varied(f.Operations, try), sameEffect) == nil {
			return nil
		}
	}
	f.Diagnosis.Simpler = nil
	return nil
}

// needsTheLossOf returns a test for a finding that is f with a graver symptom.
//
// An error makes a store refuse appends, and losing one of those leaves only a hole. With
// no error the append is acknowledged, and the judge calls the same loss a lost message. The
// two are taken for one bug if they need a loss from the same kind of file, and the error
// was on another kind.
func (e *Explorer) needsTheLossOf(ctx context.Context, f *Finding) func(*Finding) bool {
	failed, lost := f.failedCall(), f.lostKindOfFile()
	lesser := slices.Contains([]property.Invariant{property.Dense, property.Atomic}, f.Violation.Invariant)
	looksLeft := 3 // Each look shrinks a state.
	return func(found *Finding) bool {
		if !lesser || failed == nil || lost == "" || lost == session.FileKind(failed.Path) {
			return false
		}
		if found.Violation.Invariant != property.Durable || found.History.HasIOError() || looksLeft == 0 {
			return false
		}
		looksLeft--
		return e.ShrinkState(ctx, found).lostKindOfFile() == lost
	}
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

// failedCall returns the first call that was made to fail, or nil.
func (f *Finding) failedCall() *session.Call {
	i := slices.IndexFunc(f.History.Calls, func(r session.Record) bool { return r.Stage == session.Failed })
	if i < 0 {
		return nil
	}
	return f.History.Calls[i].Call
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
		if call := f.failedCall(); call != nil && call.Session < len(f.Operations.Sessions) && call.Changes() {
			yield(killedAt(f.Operations, call))
		}
	}
}

package explore

import (
	"context"
	"slices"
	"strings"

	"example.com/commitlab/internal/crash/diagnosis"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/property"
)

// Diagnose returns the finding with its Diagnosis, and with no loss or fault that it can
// do without. That is far less work than [Explorer.Shrink], and all that a cause needs.
func (e *Explorer) Diagnose(ctx context.Context, f *Finding) *Finding {
	return descend(e.diagnoseState(ctx, f), func(f *Finding) *Finding {
		// The cheaper and surer ways come first.
		for _, simpler := range []func(context.Context, *Finding) *Finding{e.bySimplerFollowUp, e.byKillAlone, e.byWholeRecovery, e.byFewerFaults} {
			if found := simpler(ctx, f); found != nil {
				return e.diagnoseState(ctx, found)
			}
		}
		return nil
	})
}

func (e *Explorer) diagnoseState(ctx context.Context, f *Finding) *Finding {
	diagnosed := *e.ShrinkState(ctx, f)
	untraced := diagnosis.Of(diagnosed.evidence())
	e.trace(ctx, &diagnosed)
	diagnosed.Diagnosis = diagnosis.Of(diagnosed.evidence())
	diagnosed.Marks = []string{diagnosed.Diagnosis.Cause, untraced.Cause}
	return &diagnosed
}

// trace adds the system calls of the recoveries, which a search does not watch, if
// the violation also shows while they are watched.
func (e *Explorer) trace(ctx context.Context, f *Finding) {
	if !e.target.Supervised() {
		return
	}
	testCase := f.origin
	if f.cut != nil {
		testCase = f.cut.testCase(&f.Operations)
	}
	testCase.Traced = true
	const tries = 3
	for range tries {
		if found, _ := e.Check(ctx, testCase); found.sameAs(f) && found.Unprovable() == f.Unprovable() {
			f.Violation, f.History, f.Case, f.after = found.Violation, found.History, found.Case, found.after
			return
		}
	}
}

func (f *Finding) evidence() diagnosis.Evidence {
	e := diagnosis.Evidence{Violation: f.Violation, History: f.History, Folder: f.Case.Folder, After: f.after}
	if f.cut != nil {
		e.Shrunk = f.cut.state
	}
	return e
}

// PossibleCauses lists the causes that the finding may turn out to have. It runs nothing.
func (f *Finding) PossibleCauses() []string { return diagnosis.Possible(f.evidence()) }

// Prefer gives the finding another reading of its diagnosis, if that has a known cause and its own has not.
func (f *Finding) Prefer(known []string) {
	if slices.Contains(known, f.Diagnosis.Cause) {
		return
	}
	for _, reading := range f.Diagnosis.Readings() {
		if slices.Contains(known, reading.Cause) {
			f.Diagnosis, f.Marks = reading, []string{reading.Cause}
			return
		}
	}
}

// MayComeDownTo reports whether a finding with one signature may have the other once the
// faults that it does not need are gone. The judge calls a loss dishonest after any I/O error.
func MayComeDownTo(signature, other string) bool {
	symptom, dishonest := strings.CutPrefix(signature, string(property.Honest))
	return other == signature || dishonest && strings.HasPrefix(other, string(property.Durable)+symptom+"/")
}

// comesFrom reports whether f, which may be nil, is other with the same or fewer faults.
func (f *Finding) comesFrom(other *Finding) bool {
	return f != nil && MayComeDownTo(other.Violation.Signature, f.Violation.Signature)
}

// mayBeLike reports whether f may have the cause of a finding that has been diagnosed.
func (f *Finding) mayBeLike(diagnosed *Finding) bool {
	return len(diagnosed.Marks) == 0 ||
		slices.ContainsFunc(f.PossibleCauses(), func(cause string) bool { return slices.Contains(diagnosed.Marks, cause) })
}

// Reproduce runs a scenario that has been cut down, and returns the first finding with this signature, if any.
func (e *Explorer) Reproduce(ctx context.Context, s scenario.Scenario, signature string) *Finding {
	return e.reproduce(ctx, s, func(found *Finding) bool { return found.Violation.Signature == signature })
}

func (e *Explorer) reproduce(ctx context.Context, s scenario.Scenario, wanted func(*Finding) bool) *Finding {
	for found, err := range e.Explore(ctx, s, Closely, Uncounted{}) {
		if err == nil && wanted(found) {
			return found
		}
	}
	return nil
}

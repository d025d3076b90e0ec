package explore

import (
	"context"
	"testing"

	"example.com/commitlab/internal/crash/diagnosis"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/property"
)

// twoWaySessions has one outcome for a plan with an I/O error, and one for any other.
type twoWaySessions struct{ withError, without session.Outcome }

func (s twoWaySessions) Run(_ context.Context, d session.Description) (session.Outcome, error) {
	if d.Plan.Error != nil {
		return s.withError, nil
	}
	return s.without, nil
}

func (twoWaySessions) EndProcesses() {}

func TestAnErrorIsProvedGuiltyOnlyIfNothingAlikeShowsWithoutIt(t *testing.T) {
	hole := property.Violation{Invariant: property.Dense, Signature: "dense/hole"}
	holeAfter := func(kind property.Kind) session.Outcome {
		return session.Outcome{Ending: session.Violated, Violation: &hole, History: session.History{Events: []property.Event{{Kind: kind}}}}
	}
	held, afterError := session.Outcome{Ending: session.Completed, Recovered: true}, holeAfter(property.WriteFailed)
	const blamed = "error-mishandled:write:log"

	for name, c := range map[string]struct {
		cause    string
		sessions twoWaySessions
		proved   bool
	}{
		"it fails only with the error":        {blamed, twoWaySessions{afterError, held}, true},
		"it does not fail again":              {blamed, twoWaySessions{held, held}, false},
		"it fails before the error has fired": {blamed, twoWaySessions{holeAfter(property.Killed), held}, false},
		"a power cut gives the same symptom":  {blamed, twoWaySessions{afterError, holeAfter(property.PowerCut)}, false},
		"the cause does not name the error":   {"earlier-cut:dense", twoWaySessions{afterError, held}, false},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			e := Explorer{target: &target.Target{}, sessions: c.sessions, cutter: &modelCutter{paths: paths{parent: home}}, shared: &Shared{}, room: &room{dir: home}}
			f := &Finding{
				Violation: hole, History: afterError.History,
				Operations: scenario.Scenario{Sessions: []scenario.Session{{Error: &scenario.IOError{Call: scenario.FailedWrite, Count: 1}}}},
				Diagnosis:  diagnosis.Diagnosis{Cause: c.cause, Simpler: []diagnosis.Diagnosis{{Cause: "nothing-lost:dense"}}},
			}
			if found := e.byFewerFaults(t.Context(), f); found != nil {
				t.Fatalf("it gave way to %+v", found)
			}
			if proved := len(f.Diagnosis.Simpler) == 0; proved != c.proved {
				t.Errorf("proved is %v", proved)
			}
		})
	}
}

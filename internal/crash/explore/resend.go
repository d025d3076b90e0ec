package explore

import (
	"context"
	"math/rand/v2"
	"slices"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/property"
)

// checkWithResend judges a state, and then has it written to as its producers would:
// they send again what the store did not keep.
//
// Old records beyond a gap do harm once new ones have filled the gap to the very byte,
// which appends of random sizes seldom do. Appends of the same sizes as the lost ones
// always do, whatever the store's format. All but the last few are sent, so that some
// old record or index entry is left standing.
func (e *Explorer) checkWithResend(ctx context.Context, testCase TestCase, coverage Coverage) (*Finding, error) {
	recovery := &lastHistory{Coverage: coverage}
	found, err := e.checker.Check(ctx, testCase, recovery)
	if found != nil || err != nil {
		return found, err
	}
	lost := unserved(recovery.history, scenario.Appends(testCase.Scenario.Sessions))
	if len(lost) == 0 {
		return nil, nil
	}
	rng := rand.New(rand.NewPCG(testCase.Folder.Digest(), 0))
	count := len(lost) - 1
	if rng.IntN(3) == 0 {
		count = rng.IntN(len(lost))
	}
	testCase.Sessions = testCase.Scenario.Resend(lost[:count], rng.IntN(3) > 0)
	return e.checker.Check(ctx, testCase, coverage)
}

type lastHistory struct {
	Coverage
	history session.History
}

func (l *lastHistory) Ran(folder *disk.Folder, d session.Description, outcome session.Outcome) {
	l.history = outcome.History
	l.Coverage.Ran(folder, d, outcome)
}

// unserved lists the appends of the last session that the recovery after it did not
// serve, in the order in which they most likely reached the log.
func unserved(history session.History, appends []scenario.Append) (lost []scenario.Append) {
	if !history.EndsIn(property.Recovered) {
		return nil
	}
	queues := history.Events[len(history.Events)-1].Queues
	served := map[property.Message]bool{}
	for _, queue := range queues {
		for _, m := range queue.Served {
			served[m.Message] = true
		}
	}
	var answered, waiting []int
	for _, event := range history.Events[:len(history.Events)-1] {
		switch event.Kind {
		case property.Recovered:
			answered, waiting = nil, nil
		case property.Sent:
			if !served[event.Messages[0]] {
				waiting = append(waiting, event.Append)
			}
		case property.Acknowledged, property.Refused:
			i := slices.Index(waiting, event.Append)
			if i < 0 {
				continue
			}
			waiting = slices.Delete(waiting, i, i+1)
			// What lies below the queue's end was expired, and not lost.
			if a := findAppend(appends, event.Append); event.Kind == property.Acknowledged && event.Offset >= queues[a.Queue].Max {
				answered = append(answered, event.Append)
			}
		}
	}
	for _, id := range slices.Concat(answered, waiting) {
		lost = append(lost, findAppend(appends, id))
	}
	return lost
}

func findAppend(appends []scenario.Append, id int) scenario.Append {
	return appends[slices.IndexFunc(appends, func(a scenario.Append) bool { return a.ID == id })]
}

package crash

import (
	"path"
	"strings"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
)

// exercise counts what a store really did, as opposed to what it was asked to do. It
// starts with a zero for all that could happen, so that a result shows what never did.
type exercise map[string]int64

// What is counted. These are keys of result.json.
const (
	appends          = "appends"
	batches          = "batches"
	appendsAfter     = "appends after a crash"
	consumerReads    = "consumer reads"
	syncs            = "syncs"
	overlappedSyncs  = "overlapped syncs"
	closes           = "closes"
	expiries         = "expiries"
	droppingExpiries = "expiries that dropped a file"
	truncations      = "truncations"
	rolls            = "rolls"
	secondCrashes    = "second crashes"
	recoveryCrashes  = "crashes during recovery"
	shortWrites      = "short writes"
)

func failures(call scenario.FailingCall) string { return "failed " + string(call) + "s" }

func newExercise(t *target.Target) exercise {
	counts := exercise{}
	expect := func(possible bool, names ...string) {
		for _, name := range names {
			if possible {
				counts[name] = 0
			}
		}
	}
	expect(t.Command == nil, appends, batches, appendsAfter, consumerReads, syncs, closes, expiries, secondCrashes)
	expect(t.Command == nil && t.Supervised(), rolls, droppingExpiries, recoveryCrashes)
	expect(t.Claims(store.Overlap), overlappedSyncs)
	expect(t.Claims(store.Truncate), truncations)
	expect(t.Uses(target.IO), shortWrites)
	for _, call := range scenario.FailingCalls() {
		expect(t.Uses(target.IO) && call != scenario.ShortWrite, failures(call))
	}
	return counts
}

var countedEvents = map[property.Kind]string{
	property.Acknowledged: appends, property.Seen: consumerReads, property.Synced: syncs, property.SyncEnded: overlappedSyncs,
	property.Closed: closes, property.Expiring: expiries, property.Truncated: truncations,
}

// addSession counts what happened in one session, which began with this folder and history.
func (counts exercise) addSession(folder *disk.Folder, before session.History, outcome session.Outcome) {
	after := outcome.History
	if len(after.Events) < len(before.Events) {
		return // The driver did not start.
	}
	crashed := before.Has(property.Killed, property.PowerCut)
	messages := 0
	sizes := map[int]int{}
	for _, event := range after.Events[len(before.Events):] {
		if name := countedEvents[event.Kind]; name != "" {
			counts[name]++
		}
		switch event.Kind {
		case property.Sent:
			sizes[event.Append] = len(event.Messages)
		case property.Acknowledged:
			messages++
			if sizes[event.Append] > 1 {
				counts[batches]++
			}
		}
	}
	if crashed && messages > 0 {
		counts[appendsAfter] += int64(messages)
	}
	for _, record := range after.Calls[len(before.Calls):] {
		switch {
		case record.Stage != session.Failed:
		case record.Short:
			counts[shortWrites]++
		default:
			counts[failures(record.Failure())]++
		}
	}
	if _, expected := counts[rolls]; expected && len(outcome.Trace) > 0 {
		counts.addFiles(folder, outcome.Trace)
	}
}

// addFiles takes it for a roll when a running store makes a numbered file beside another of its kind.
func (counts exercise) addFiles(folder *disk.Folder, trace []*session.Call) {
	series := func(file string) string { return path.Dir(file) + "/" + session.FileKind(path.Base(file)) }
	begun := map[string]bool{}
	for _, file := range folder.Files() {
		begun[series(file)] = true
	}
	lastDropped := -1
	for _, call := range trace {
		switch {
		case call.Op == supervisor.Create:
			name := series(call.Path)
			if begun[name] && call.Step >= 0 && strings.Contains(path.Base(name), "#") {
				counts[rolls]++
			}
			begun[name] = true
		case call.Op == supervisor.Remove && call.Phase == string(scenario.Expire) && call.Step != lastDropped:
			counts[droppingExpiries]++
			lastDropped = call.Step
		}
	}
}

// addState counts the crash that a history ends in.
func (counts exercise) addState(history session.History) {
	crashes, recovering := 0, false
	for _, event := range history.Events[:len(history.Events)-1] {
		switch event.Kind {
		case property.Killed, property.PowerCut:
			crashes, recovering = crashes+1, true
		case property.Recovered:
			recovering = false
		}
	}
	if crashes > 0 && !history.EndsIn(property.Damaged) {
		counts[secondCrashes]++
		if recovering {
			counts[recoveryCrashes]++
		}
	}
}

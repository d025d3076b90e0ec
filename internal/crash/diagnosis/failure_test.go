package diagnosis

import (
	"slices"
	"testing"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/property"
)

func TestAnErrorThatPlayedNoPartIsNotNamed(t *testing.T) {
	check(t, []example{
		{"write state, fail, write index, power-cut", hole, page("index"), "unsynced:index:dense", "An injected error came first", supervisor.Write},
		{"write index, sync index, fail, refused, power-cut of-failed-pages", hole, page("index"), "unsynced:index:dense", "came first", supervisor.Write},
		{"sent, acknowledged, write index, sync index, fail, scanned, power-cut", lost, page("index"), "unsynced:index:durable", "came first", supervisor.Write},
		{"create index, fail, killed", hole, nil, "nothing-lost:dense", "An injected error came first", 0},
	})
}

func TestACallIsNamedIfSomethingTiesTheViolationToIt(t *testing.T) {
	check(t, []example{
		{"sent, write log-7, fail, acknowledged, killed", lost, nil, "error-mishandled:write:log-N", "went on answering", supervisor.Write},
		{"sent, write log-7, sync log-7, fail, acknowledged, killed", hole, nil, "error-mishandled:sync:log-N", "went on answering", supervisor.Sync},
		{"write index, fail, sync index, synced, killed", hole, nil, "error-mishandled:write:index", "went on answering", supervisor.Write},
		{"write new, fail, rename new state, closed", hole, nil, "error-mishandled:write:new", "went on answering", supervisor.Write},
		{"during truncate, remove index, fail, truncated, killed", hole, nil, "error-mishandled:remove:index", "went on answering", supervisor.Remove},
		{"killed, read log-7, fail, recovered", hole, nil, "error-in-recovery:read:log-N", "a read of log-7 failed", supervisor.Read},
		{"sent, write log-7, fail, acknowledged, killed, read index, fail, killed", lost, nil, "error-mishandled:write:log-N", "went on answering", supervisor.Write},
		{"sent, write log-7, fail, acknowledged, killed, read index, fail, recovered", lost, nil, "error-in-recovery:read:index", "went on answering", supervisor.Read},
		{"write index, fail, write state, power-cut", hole, page("index"), "error-mishandled:write:index", "The store gave up", supervisor.Write},
		{"write index, sync index, fail, remove state, power-cut", hole, page("index"), "error-mishandled:sync:index", "a sync of index failed", supervisor.Sync},
		{
			"create log-7, sync ., fail, sent, write log-7, acknowledged, power-cut", lost, name("log-7"),
			"error-mishandled:sync:.", "went on answering", supervisor.Sync,
		},
		{
			"sync ., fail, sent, write log-7, sync log-7, fail, acknowledged, power-cut of-failed-pages", lost, page("log-7"),
			"error-mishandled:sync:log-N", "went on answering", supervisor.Sync,
		},
	})
}

func TestWorkThatWasGivenUpHasOneCauseWhicheverCallFailed(t *testing.T) {
	const aftermath = "error-aftermath:dense"
	check(t, []example{
		{"create index, fail, remove state, killed", hole, nil, aftermath, "The store gave up", supervisor.Create},
		{"write new, fail, remove state, killed", hole, nil, aftermath, "The store gave up", supervisor.Write},
		{"sent, write log-7, write new, fail, acknowledged, killed", hole, nil, aftermath, "went on answering", supervisor.Write},
		{"sync ., fail, sync ., synced, killed", hole, nil, aftermath, "went on answering", supervisor.Sync},
		{"during truncate, remove index, fail, scanned, killed", hole, nil, aftermath, "went on answering", supervisor.Remove},
		{"killed, sync ., fail, remove state, killed, recovered", hole, nil, aftermath, "The store gave up", supervisor.Sync},
	})
}

func TestAShortWriteAtWhichTheStoreStopsIsATornWrite(t *testing.T) {
	check(t, []example{
		{"write log-7, short, write log-7, fail, refused, killed", hole, nil, "unsynced:log-N:dense", "tears", supervisor.Write},
		{"sent, write log-7, write log-7, short, acknowledged, killed", hole, nil, "unsynced:log-N:dense", "tears", supervisor.Write},
		{"sent, write log-7, short, acknowledged, killed", lost, nil, "error-mishandled:write:log-N", "went on answering", supervisor.Write},
		{"write log-7, short, sync log-7, synced, killed", hole, nil, "error-mishandled:write:log-N", "went on answering", supervisor.Write},
		{"write log-7, short, remove state, killed", hole, nil, "error-aftermath:dense", "The store gave up", supervisor.Write},
	})
}

func TestATornWriteThatWasRecoveredFromMayBeInnocent(t *testing.T) {
	for steps, want := range map[string][]string{
		"write log-7, short, killed, recovered":                    nil,
		"write log-7, short, killed, recovered, killed, recovered": {"nothing-lost:dense"},
	} {
		d := Of(Evidence{Violation: property.Violation{Signature: hole}, History: historyOf(steps)})
		if d.Cause != "unsynced:log-N:dense" || !slices.Equal(d.SimplerCauses(), want) {
			t.Errorf("%s: got %s, or else %q", steps, d.Cause, d.SimplerCauses())
		}
	}
}

func TestARecoveryThatTrustsAFailedSyncIsToldFromAStoreThatIgnoresOne(t *testing.T) {
	const failedSync, cut = "write log-7, sync log-7, fail, ", "power-cut of-failed-pages"
	check(t, []example{
		{"sent, " + failedSync + "killed, sync log-7, recovered, " + cut, lost, page("log-7"), "error-forgotten:sync:log-N", "page cache", supervisor.Sync},
		{"sent, " + failedSync + "acknowledged, " + cut, lost, page("log-7"), "error-mishandled:sync:log-N", "went on answering", supervisor.Sync},
		{
			"sent, " + failedSync + "acknowledged, killed, sync log-7, recovered, " + cut, lost, page("log-7"),
			"error-mishandled:sync:log-N", "went on answering", supervisor.Sync,
		},
	})
}

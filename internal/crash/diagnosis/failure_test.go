package diagnosis

import (
	"slices"
	"testing"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/property"
)

func TestAnErrorThatPlayedNoPartIsNotNamed(t *testing.T) {
	check(t, []example{
		{"write state, fail, write index, power-cut", hole, page("index"), "unsynced:index:dense", "An injected error came first", supervisor.Write},
		{"write index, sync index, fail, refused, power-cut of-failed-pages", hole, page("index"), "unsynced:index:dense", "came first", supervisor.Write},
		{"sent, acknowledged, write index, sync index, fail, scanned, power-cut", lost, page("index"), "unsynced:index:durable", "came first", supervisor.Write},
		{"rename new state, open ., fail, power-cut", hole, []disk.Loss{{Kind: disk.LostRename, File: "new"}}, "nothing-lost:dense", "came first", supervisor.Rename},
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
		{"write index, fail, write state, power-cut", hole, page("index"), "error-mishandled:write:index", "The store gave up", supervisor.Write},
		{"write index, sync index, fail, remove state, power-cut", hole, page("index"), "error-mishandled:sync:index", "a sync of index failed", supervisor.Sync},
		{
			"create log-7, sync ., fail, sent, write log-7, acknowledged, power-cut", lost, name("log-7"),
			"error-mishandled:sync:.", "went on answering", supervisor.Sync,
		},
		{
			"sent, create log-7, write log-7, open ., fail, acknowledged, power-cut", lost, name("log-7"),
			"error-mishandled:open:.", "went on answering", supervisor.Open,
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
		{"create index, fail, write state, killed", hole, nil, aftermath, "The store gave up", supervisor.Create},
		{"write new, fail, write state, killed", hole, nil, aftermath, "The store gave up", supervisor.Write},
		{"sent, write log-7, write new, fail, acknowledged, killed", hole, nil, aftermath, "went on answering", supervisor.Write},
		{"sync ., fail, sync ., synced, killed", hole, nil, aftermath, "went on answering", supervisor.Sync},
		{"during truncate, remove index, fail, scanned, killed", hole, nil, aftermath, "went on answering", supervisor.Remove},
		{"killed, sync ., fail, write state, killed, recovered", hole, nil, aftermath, "The store gave up", supervisor.Sync},
	})
}

func TestAShortWriteAtWhichTheStoreStopsIsATornWrite(t *testing.T) {
	check(t, []example{
		{"write log-7, short, write log-7, fail, refused, killed", hole, nil, "unsynced:log-N:dense", "tears", supervisor.Write},
		{"sent, write log-7, write log-7, short, acknowledged, killed", hole, nil, "unsynced:log-N:dense", "tears", supervisor.Write},
		{"sent, write log-7, short, acknowledged, killed", lost, nil, "error-mishandled:write:log-N", "went on answering", supervisor.Write},
		{"write log-7, short, sync log-7, synced, killed", hole, nil, "error-mishandled:write:log-N", "went on answering", supervisor.Write},
		{"write log-7, short, write state, killed", hole, nil, "error-aftermath:dense", "The store gave up", supervisor.Write},
	})
}

func TestATornWriteMayBeInnocent(t *testing.T) {
	d := Of(Evidence{Violation: property.Violation{Signature: hole}, History: historyOf("write log-7, short, killed, recovered")})
	if !d.BlamesAnError() || !slices.Equal(d.SimplerCauses(), []string{"nothing-lost:dense"}) {
		t.Errorf("got %s, or else %q", d.Cause, d.SimplerCauses())
	}
}

func TestACleanUpIsNamedAfterWhatItTakes(t *testing.T) {
	check(t, []example{
		{"create index, fail, remove log-7, killed", hole, nil, "error-cleanup:remove:log-N", "the removal of log-7", supervisor.Remove},
		{"sync ., fail, remove log-7, killed", hole, nil, "error-cleanup:remove:log-N", "a sync of . failed", supervisor.Remove},
		{"write log-7, short, truncate log-7, write log-7, synced, killed", hole, nil, "error-cleanup:truncate:log-N", "too much", supervisor.Truncate},
		{"sync ., fail, create index, truncate index, killed", hole, nil, "error-aftermath:dense", "The store gave up", supervisor.Sync},
	})
}

func TestOfSeveralErrorsTheOneWithEvidenceIsBlamed(t *testing.T) {
	check(t, []example{
		{
			"write index, sync index, fail, sent, write log-7, sync log-7, fail, sync log-7, return, acknowledged, power-cut", lost, page("log-7"),
			"error-mishandled:sync:log-N", "a sync of log-7 failed", supervisor.Sync,
		},
		{"sync ., fail, remove log-7, killed, read index, fail, killed", hole, nil, "error-cleanup:remove:log-N", "a sync of . failed", supervisor.Remove},
		{
			"write index, fail, write index, synced, sync ., fail, remove log-7, killed", hole, nil,
			"error-cleanup:remove:log-N", "It may also have been another error: a write to index failed", supervisor.Remove,
		},
		{"sent, write log-7, fail, acknowledged, killed, read index, fail, recovered", lost, nil, "error-mishandled:write:log-N", "another error", supervisor.Write},
	})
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

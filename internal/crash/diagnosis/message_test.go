package diagnosis

import (
	"testing"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/property"
)

const neverSynced, cutByRecovery = "never-synced:log-N:acknowledged", "cut-by-recovery:log-N"

// laterPage lies well after the message, in the same file.
var laterPage = []disk.Loss{{Kind: disk.LostPage, File: "log-7", Offset: 4096, Length: 1000}}

func TestARecoveryIsNotBlamedForDroppingABatchWhoseEndWasLost(t *testing.T) {
	last := property.Message{Hash: 2, Size: 20}
	for offset, want := range map[int64]string{4200: neverSynced, 200: cutByRecovery} {
		file := caseOf(t, "sent, acknowledged, power-cut, truncate log-7, recovered", lost, laterPage)
		file.History.Events[0].Messages = []property.Message{message, last}
		log, _ := file.Folder.File("log-7")
		live, err := file.Folder.With("log-7", log.Overwritten(offset, scenario.Marker(2, last.Size)))
		if err != nil {
			t.Fatal(err)
		}
		file.cut.Live = live
		if got := file.diagnose().Cause; got != want {
			t.Errorf("with the batch's end at %d: got %s, want %s", offset, got, want)
		}
	}
}

func TestARecoveryIsNotBlamedForDroppingAWriteWhoseEndWasLost(t *testing.T) {
	for steps, want := range map[string]string{
		"sent, write log-7, acknowledged":                                  neverSynced,
		"sent, write log-7, sync log-7, return, acknowledged, write log-7": cutByRecovery,
	} {
		file := caseOf(t, steps+", power-cut, truncate log-7, recovered", lost, laterPage)
		file.History.Calls[lastEntered(file.History.Calls, writes("log-7", 100))].Length = 5000
		if got := file.diagnose().Cause; got != want {
			t.Errorf("%s: got %s, want %s", steps, got, want)
		}
	}
}

func TestALossInAnotherQueuesFolderTakesNoMessage(t *testing.T) {
	m := lostMessage{file: "5/log-2", offset: 100, size: 20}
	for file, takes := range map[string]bool{"5/log-1": true, "3/log-1": false, "5/log-3": false} {
		if got := newCase(Evidence{}).takes(disk.Loss{Kind: disk.LostPage, File: file}, m); got != takes {
			t.Errorf("%s: got %v", file, got)
		}
	}
}

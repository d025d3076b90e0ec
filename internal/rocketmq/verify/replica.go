package verify

import (
	"path/filepath"

	"example.com/commitlab/internal/rocketmq/brokerconf"
)

// In controller mode a replica stores a record first, and indexes it only once the
// group has confirmed it. The next master may discard what was not confirmed. So a
// healthy replica can stop with records that have no entries, and writing those
// entries would let consumers read messages that may yet be taken back.

// replica is what the scan learns about records that may await confirmation.
type replica struct {
	indexedEnd  int64 // of the last record that has its entry
	wantedEnd   int64 // of the last record that calls for one
	unconfirmed int64 // how many records were passed over
	firstAt     int64 // the position of the first of them
}

// mayAwaitConfirmation reports whether the broker is said to be in controller mode, or has left the files of one.
func (c *checker) mayAwaitConfirmation() bool {
	if c.Role != "" {
		return c.Role == brokerconf.ControllerReplica
	}
	return exists(filepath.Join(c.Folder.Dir, "epochFileCheckpoint")) || exists(filepath.Join(c.Folder.Dir, "brokerIdentity"))
}

// confirmedEnd returns where the confirmed records end, and whether any others follow.
// The checkpoint can be a second old. But records are indexed in order, so one that
// has its entry proves that all before it were confirmed.
func (c *checker) confirmedEnd() (end int64, othersFollow bool) {
	end = max(c.broker.confirmedTo, c.replica.indexedEnd)
	return end, c.replica.wantedEnd > end && c.mayAwaitConfirmation()
}

// passOverUnconfirmed counts a record if it awaits confirmation, and reports whether it does.
func (c *checker) passOverUnconfirmed(position, size int64) bool {
	if !c.hindsight.hasUnconfirmed || position+size <= c.hindsight.confirmedEnd {
		return false
	}
	if c.replica.unconfirmed == 0 {
		c.replica.firstAt = position
	}
	c.replica.unconfirmed++
	return true
}

func (c *checker) reportUnconfirmed() {
	c.Log.IndexEnd = c.Log.End
	if c.replica.unconfirmed == 0 {
		return
	}
	c.Log.IndexEnd = c.replica.firstAt
	const message = "The last %d records, from position %d on, have no entries, and the checkpoint does not call them confirmed."
	p := uncertain(kindUnconfirmed,
		reading("The broker is in controller mode, as the files beside its log suggest, and indexes them if its group confirms them.",
			"--role", string(brokerconf.ControllerReplica)),
		reading("It has left controller mode, and their entries were lost.", "--role", string(brokerconf.Master)),
		message, c.replica.unconfirmed, c.replica.firstAt)
	if c.Role != "" {
		p = problem(kindUnconfirmed, Harmless, Leave, "None. In controller mode the broker indexes them if its group confirms them, and else discards them.",
			message, c.replica.unconfirmed, c.replica.firstAt)
	}
	p.Count = c.replica.unconfirmed
	c.addAt(&c.Folder.Log, c.replica.firstAt, p)
}

package property

// syncInProgress is what a Sync will have made safe if it returns. That is settled when
// it begins, because it need not cover an append that is acknowledged while it runs.
type syncInProgress struct {
	synced, recovered []*tracked // These must stay, for that reason.
	dropped           []*tracked // These must not return.
	uncut             []*tracked // A recovery has shown that a truncation left these.
}

func (j *judge) beginSync() {
	s := &syncInProgress{}
	for _, m := range j.all {
		switch {
		case m.absent[noCrash]:
			s.dropped = append(s.dropped, m)
		case m.stays[noCrash].reason == recovered:
			s.recovered = append(s.recovered, m)
		case m.placed() && m.acknowledged:
			s.synced = append(s.synced, m)
		}
		if m.mayBeCut[powerLoss] && !m.mayBeCut[noCrash] {
			s.uncut = append(s.uncut, m)
		}
	}
	j.syncing = s
}

// endSync makes all that the store owed when the Sync began into what it owes after a power cut.
func (j *judge) endSync() {
	for _, m := range j.syncing.synced {
		m.mustStay(powerLoss, j.because(synced))
	}
	for _, m := range j.syncing.recovered {
		m.mustStay(powerLoss, j.because(recovered))
	}
	for _, m := range j.syncing.dropped {
		m.mustBeAbsent(powerLoss)
	}
	for _, m := range j.syncing.uncut {
		m.escapedCut(powerLoss)
	}
	j.syncing = nil
}

package crash

import (
	"encoding/binary"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/keyed"
	"example.com/commitlab/property"
)

// tally counts what a campaign has covered.
type tally struct {
	acknowledged atomic.Bool // whether any append has succeeded

	// refusal describes the first append that was refused with nothing to excuse it.
	refusal atomic.Pointer[string]

	mu         sync.Mutex
	states     int64
	limit      int64  // on states; 0 is none
	atLimit    func() // called when it is reached
	hits       map[string]int64
	failpoints map[string]int64

	// recent remembers hashes in a table of fixed size, so that memory stays flat.
	// A repeat comes from the same scenario, or is the nearly empty folder that
	// all begin with, so it is in the table when it matters.
	recent []uint64
}

func newTally(s *subject, slots int) *tally {
	t := &tally{hits: map[string]int64{}, failpoints: map[string]int64{}, recent: make([]uint64, slots)}
	for _, class := range Classes() {
		if s.uses(class) {
			t.hits[class] = 0
		}
	}
	for _, point := range s.scenarioFaults().Failpoints {
		t.failpoints[point] = 0
	}
	return t
}

func (t *tally) hit(class string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.countHit(class)
}

func (t *tally) countHit(class string) {
	if _, used := t.hits[class]; used {
		t.hits[class]++
	}
}

// lacks reports whether one of these classes is in use and has hardly fired.
func (t *tally) lacks(classes ...string) bool {
	const few = 3
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(classes, func(class string) bool {
		hits, used := t.hits[class]
		return used && hits < few
	})
}

func (t *tally) hitFailpoint(point string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failpoints[point]++
}

func (t *tally) remember(hash uint64) (isNew bool) {
	slot := &t.recent[hash%uint64(len(t.recent))]
	isNew, *slot = *slot != hash, hash
	return isNew
}

// firstCheck reports whether a trial differs from those already made, in its
// folder or in what the store had promised by then.
func (t *tally) firstCheck(seed uint64, tr trial) bool {
	var label []byte
	if len(tr.sessions) > 0 || tr.past.has(property.Sent) {
		label = binary.LittleEndian.AppendUint64(label, seed)
		label = binary.LittleEndian.AppendUint32(label, uint32(len(tr.past.history)))
		label = append(label, byte(len(tr.sessions)))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.remember(keyed.Sum(tr.folder.Hash(), label))
}

// countState counts a folder that was judged, if a crash left it and it is new.
func (t *tally) countState(folder *disk.Folder, before past) {
	if len(before.history) == 0 || before.history[len(before.history)-1].Kind == property.Closed {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.limit > 0 && t.states == t.limit {
		return
	}
	switch before.history[len(before.history)-1].Kind {
	case property.PowerCut:
		t.countHit(FaultPower)
	case property.Damaged:
		t.countHit(FaultDamage)
	}
	if t.remember(folder.Hash()) {
		if t.states++; t.states == t.limit {
			t.atLimit()
		}
	}
}

func (t *tally) stateCount() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.states
}

func (t *tally) counts() (hits, failpoints map[string]int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.hits), maps.Clone(t.failpoints)
}

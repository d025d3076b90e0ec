package crash

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/explore"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/keyed"
	"example.com/commitlab/property"
)

// recentSlots makes a table of 32 MiB. A smaller one would do for finding repeats, but
// with so little live heap the garbage collector would run after every few states.
const recentSlots = 1 << 22

// tally counts what a search has covered. It is the search's [explore.Coverage].
type tally struct {
	ofCommand bool

	mu         sync.Mutex
	states     int64
	limit      int64  // It bounds the states, unless it is 0.
	atLimit    func() // It is called when the limit is reached.
	hits       map[string]int64
	failpoints map[string]int64
	byFault    map[string]int64 // It has the states of each class.
	exercise   exercise
	worstLoss  *crashresult.Stake

	kindsOfCall  map[string]bool
	lastNewState int64 // So many states had been checked when the last of those was new.
	slowestCall  time.Duration

	acknowledged bool     // Whether any append has succeeded.
	refusal      string   // The first append that was refused with nothing to excuse it.
	withheld     []string // See [session.Outcome].

	// recent remembers hashes in a table of fixed size, so that memory stays flat.
	// A repeat comes from the same scenario, or is the nearly empty folder that
	// all begin with, so it is in the table when it matters.
	recent []uint64
}

func newTally(t *target.Target) *tally {
	counts := &tally{
		hits: map[string]int64{}, failpoints: map[string]int64{}, byFault: map[string]int64{},
		exercise: newExercise(t), kindsOfCall: map[string]bool{}, ofCommand: t.Command != nil,
	}
	for _, class := range target.Classes() {
		if t.Uses(class) {
			counts.hits[class] = 0
		}
	}
	for _, point := range t.ScenarioFaults().Failpoints {
		counts.failpoints[point] = 0
	}
	return counts
}

// start and finish enclose the search, so that only one target at a time holds a table.
func (t *tally) start(limit int64, atLimit func()) {
	t.limit, t.atLimit = limit, atLimit
	t.recent = make([]uint64, recentSlots)
}

func (t *tally) finish() { t.recent = nil }

func (t *tally) hasFaults() bool { return len(t.hits) > 0 }

// IsNew reports whether a test case differs from those before it, in its folder or
// in what the store had promised by then. Until something has been sent nothing is
// promised, so those folders are the same test in every scenario.
func (t *tally) IsNew(c explore.TestCase) bool {
	var promised []byte
	if t.ofCommand {
		promised = append(commandPromise(c.History), faultsIn(c.History)...)
	} else if len(c.Sessions) > 0 || c.History.Has(property.Sent) {
		promised = binary.LittleEndian.AppendUint64(promised, c.Scenario.Sessions[len(c.Scenario.Sessions)-1].Seed)
		promised = binary.LittleEndian.AppendUint32(promised, uint32(len(c.History.Events)))
		promised = append(promised, byte(len(c.Sessions)))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.remember(keyed.Sum(c.Folder.Digest(), promised))
}

// commandPromise returns all that a command's check is told beside the folder, and the
// fault class, so that each class has its own count of states.
func commandPromise(history session.History) []byte {
	return fmt.Append(nil, keyed.Sum(0, history.Output), history.Has(session.Succeeded), classOf(history))
}

// faultsIn names a history's first error and its crash. Two of them may leave the same
// folder, and are then still two causes, of which only one may be known.
func faultsIn(history session.History) string {
	crash := string(history.Events[len(history.Events)-1].Kind)
	for _, record := range history.Calls {
		if record.Stage == session.Failed {
			return record.Kind + crash
		}
	}
	return crash
}

// Ran counts a session's faults, and the folder that it was given if that was judged.
func (t *tally) Ran(folder *disk.Folder, d session.Description, outcome session.Outcome) {
	before := d.History
	t.mu.Lock()
	defer t.mu.Unlock()
	t.acknowledged = t.acknowledged || outcome.Acknowledged
	t.refusal = cmp.Or(t.refusal, outcome.Refusal)
	for _, name := range outcome.Withheld {
		if !slices.Contains(t.withheld, name) {
			t.withheld = append(t.withheld, name)
		}
	}
	t.hit(target.IO, outcome.Delivered.IOErrors)
	if outcome.Delivered.Kill {
		t.hit(target.Kill, 1)
	}
	if point := outcome.Delivered.Failpoint; point != "" {
		t.failpoints[point]++
	}
	t.slowestCall = max(t.slowestCall, outcome.SlowestCall)
	t.exercise.addSession(folder, before, outcome)
	for _, call := range outcome.Trace {
		if !t.kindsOfCall[call.Kind] && len(t.kindsOfCall) < maxSites {
			t.kindsOfCall[call.Kind], t.lastNewState = true, t.states
		}
	}
	if len(before.Events) == 0 || !outcome.Recovered && outcome.Ending != session.Violated {
		return
	}
	t.countState(folder, before)
	if before.EndsIn(property.PowerCut) && !before.HasIOError() && !t.ofCommand {
		t.worstLoss = new(outcome.Lost.Max(*cmp.Or(t.worstLoss, &crashresult.Stake{})))
	}
}

// countState counts a folder if a crash left it and it is new. A power cut or an act
// of damage has reached the store only now, when it has had to recover from it.
func (t *tally) countState(folder *disk.Folder, history session.History) {
	leftBy := history.Events[len(history.Events)-1].Kind
	if leftBy == property.Closed || t.limit > 0 && t.states == t.limit {
		return
	}
	switch leftBy {
	case property.PowerCut:
		t.hit(target.Power, 1)
	case property.Damaged:
		t.hit(target.Damage, 1)
	}
	state := folder.Digest()
	if t.ofCommand {
		state = keyed.Sum(state, commandPromise(history))
	}
	if !t.remember(state) {
		return
	}
	t.states++
	t.byFault[classOf(history)]++
	if !t.ofCommand {
		t.exercise.addState(history)
	}
	if t.states == t.limit {
		t.atLimit()
	}
}

// classOf returns the last of the fault classes that a history has met.
func classOf(history session.History) string {
	switch {
	case history.Has(property.Damaged):
		return target.Damage
	case history.HasIOError():
		return target.IO
	case history.Has(property.PowerCut):
		return target.Power
	}
	return target.Kill
}

// hit passes over a class that was not asked for, such as the cuts that follow I/O errors.
func (t *tally) hit(class string, times int) {
	if _, used := t.hits[class]; used {
		t.hits[class] += int64(times)
	}
}

func (t *tally) remember(hash uint64) (isNew bool) {
	slot := &t.recent[hash%uint64(len(t.recent))]
	isNew = *slot != hash
	*slot = hash
	return isNew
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

func (t *tally) stateCount() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.states
}

func (t *tally) slowest() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.slowestCall
}

// report puts the counts into a result.
func (t *tally) report(result *crashresult.Target) {
	t.mu.Lock()
	defer t.mu.Unlock()
	result.Hits, result.Failpoints, result.Exercised = maps.Clone(t.hits), maps.Clone(t.failpoints), maps.Clone(t.exercise)
	result.WorstLoss = t.worstLoss
	result.ByFault = map[string]crashresult.FaultVerdict{}
	for class := range t.hits {
		result.ByFault[class] = crashresult.FaultVerdict{States: t.byFault[class]}
	}
	if len(t.kindsOfCall) > 0 {
		result.Behaviour = &crashresult.Behaviour{Kinds: len(t.kindsOfCall), LastNewState: t.lastNewState, Growing: 4*t.lastNewState > 3*t.states}
	}
}

func (t *tally) withheldFeatures() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(slices.Values(t.withheld))
}

// doubts keeps a store that takes no messages from passing for one that loses none.
func (t *tally) doubts() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var texts []string
	if t.states > 0 && !t.acknowledged {
		texts = append(texts, "the store acknowledged no append, so it promised nothing")
	}
	if t.refusal != "" {
		texts = append(texts, t.refusal)
	}
	return texts
}

package property_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime/debug"
	"slices"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/iohook/capacity"
	"example.com/commitlab/property"
	"example.com/commitlab/property/replay"
	"example.com/commitlab/store"
	"example.com/commitlab/store/ref"
)

// refstore is what the suites need of the store under test.
type refstore interface {
	store.Store
	store.Dispatcher
	store.Expirer
	store.Abandoner
}

// machine runs commands on refstore in this process, and writes their history.
type machine struct {
	*injector
	setup   setup
	rules   property.Rules
	store   refstore // nil while down
	history []property.Event
	nextID  int

	failure *property.Violation // the first, after which nothing more is run
}

func newMachine(dir string, s setup, folder *disk.Folder, space *capacity.Disk, history []property.Event, fired counts) *machine {
	m := &machine{setup: s, history: slices.Clip(history), nextID: 1}
	offer := must(ref.Driver().Describe(m.config()))
	m.rules = property.Rules{Promise: s.Promise, Claims: offer.Claims, Topics: s.topics()}
	m.injector = newInjector(dir, folder, space, m.add, fired)
	return m
}

func (m *machine) config() store.Config {
	s := m.setup
	return store.Config{Promise: s.Promise, Options: s.Options, LogFileBytes: s.LogFileBytes, QueueFileEntries: s.QueueFileEntries}
}

func (m *machine) destroy() {
	if m.store != nil {
		m.die()
		m.abandon()
	}
	m.remove()
}

func (m *machine) abandon() {
	if m.store != nil {
		_ = m.store.Abandon() // it may only repeat the error that stopped the store
	}
	m.store, m.failed = nil, false
}

// add records an event, unless the process that would report it is dead.
func (m *machine) add(e property.Event) {
	if m.death == nil {
		m.history = append(m.history, e)
	}
}

func (m *machine) fail(signature, format string, args ...any) {
	if m.failure == nil {
		m.failure = &property.Violation{Signature: signature, Message: fmt.Sprintf(format, args...)}
	}
}

// excused reports whether a fault explains the store's errors.
func (m *machine) excused() bool { return m.failed || m.death != nil }

// succeeded holds the store to its work: an error needs a fault that explains it.
func (m *machine) succeeded(op op, err error) bool {
	if err != nil && !m.excused() && !m.mayLackRoom(op, err) {
		m.fail("error/"+string(op), "with no fault: %v", err)
	}
	return err == nil && m.death == nil
}

func (m *machine) run(c command) {
	defer func() {
		if cause := recover(); cause != nil {
			m.store = nil // it may hold its locks
			m.fail("panic/"+string(c.Op), "%v\n%s", cause, debug.Stack())
		}
	}()
	if m.store == nil && c.Op != opOpen && c.Op != opIdle {
		m.run(command{Op: opOpen})
	}
	if m.failure != nil {
		return
	}
	m.armed = c
	m.operate(c)
	m.armed = command{}
	if m.failure == nil {
		m.failure = must(property.Check(m.rules, m.history))
	}
	if m.failure == nil && c.Fault.crashes() {
		m.crash(c)
	}
}

func (m *machine) operate(c command) {
	switch c.Op {
	case opOpen:
		m.open()
	case opAppend:
		m.append(c)
	case opSpread, opFlood:
		m.appendMany(c)
	case opFill:
		m.space.Fill()
	case opRelease:
		m.space.Release()
	case opPrepare:
		m.succeeded(c.Op, m.steps.Prepare())
	case opDispatch:
		m.succeeded(c.Op, m.steps.Dispatch())
	case opFlush:
		m.succeeded(c.Op, m.steps.Flush())
	case opCheckpoint:
		m.succeeded(c.Op, m.steps.Checkpoint())
	case opSync:
		if m.succeeded(c.Op, m.store.Sync()) {
			m.add(property.Event{Kind: property.Synced})
		}
	case opRead:
		m.consume()
	case opScan:
		m.inspect()
	case opExpire:
		m.expire(c.Percent)
	case opClose:
		m.close()
	case opIdle:
	default:
		panic(fmt.Sprintf("there is no operation %q", c.Op))
	}
}

// open checks the central property: the reloaded queue files equal the replay.
func (m *machine) open() {
	if m.store != nil {
		return
	}
	config := m.config()
	config.Dir, config.Topics = m.dir, m.setup.topics()
	opened, err := ref.Driver().Open(config)
	switch {
	case err != nil && (m.excused() || m.mayLackRoom(opOpen, err)):
		m.add(property.Event{Kind: property.Killed, Detail: "it gave up opening"})
		m.abandon()
	case err != nil:
		m.add(property.Event{Kind: property.OpenFailed, Detail: err.Error()})
	default:
		m.store = opened.(refstore)
		if m.death == nil {
			m.noteRecovery()
		}
	}
}

func (m *machine) noteRecovery() {
	e := property.Event{Kind: property.Recovered, Queues: m.scan()}
	m.fired["recovery"]++
	// Entries that have found no room are served, but are not in the files yet.
	if err := m.store.Quiesce(); m.succeeded(opDispatch, err) {
		e.Index = must(property.CompareIndex(m.dir, m.setup.topics(), e.Queues))
	} else {
		m.fired[openedFull]++
	}
	m.add(e)
}

// append reports whether the store took the messages.
func (m *machine) append(c command) bool {
	a := scenario.Append{ID: m.nextID, Queue: c.Queue, Count: c.Count, Size: c.Size, Tag: c.Tag, Keyed: c.Keyed}
	m.nextID += a.Count
	messages := a.Messages(0)
	send := property.Event{Kind: property.Sent, Append: a.ID, Queue: a.Queue}
	for _, message := range messages {
		send.Messages = append(send.Messages, property.Fingerprint(message))
	}
	m.add(send)
	offset, err := m.store.Append(a.Queue, messages)
	if err == nil {
		m.add(property.Event{Kind: property.Acknowledged, Append: a.ID, Offset: offset})
		return true
	}
	m.add(property.Event{Kind: property.Refused, Append: a.ID, Detail: err.Error()})
	const mostOverhead = 200 // bytes of a record beside its body
	if int64(a.Count*(a.Size+mostOverhead)) <= m.setup.LogFileBytes {
		m.succeeded(c.Op, err)
	}
	return false
}

// scan reads all that can be read now.
func (m *machine) scan() []property.Queue {
	queues := make([]property.Queue, m.setup.queues())
	for id := range queues {
		q := &queues[id]
		var err error
		q.Min, q.Max, err = m.store.Bounds(id)
		for next, last := q.Min, int64(-1); err == nil && last < next && next < q.Max; {
			last = next
			err = m.store.Read(id, next, func(offset int64, message store.Message) {
				q.Served = append(q.Served, property.Served{Offset: offset, Message: property.Fingerprint(message)})
				next = offset + 1
			})
		}
		if err != nil {
			q.Error = err.Error()
		}
	}
	return queues
}

func (m *machine) consume() {
	for id, q := range m.scan() {
		if q.Error != "" && !m.excused() {
			m.fail("error/read", "with no fault: %s", q.Error)
		}
		for _, served := range q.Served {
			m.add(property.Event{Kind: property.Seen, Queue: id, Offset: served.Offset, CRC: served.CRC})
		}
	}
}

func (m *machine) inspect() {
	// A full disk keeps entries from their files, and must not keep them from readers.
	if err := m.store.Quiesce(); !m.mayLackRoom(opDispatch, err) && !m.succeeded(opScan, err) {
		return
	}
	queues := m.scan()
	if !m.excused() || !slices.ContainsFunc(queues, func(q property.Queue) bool { return q.Error != "" }) {
		m.add(property.Event{Kind: property.Scanned, Queues: queues})
	}
}

func (m *machine) expire(percent int) {
	var before []int64
	for _, q := range m.scan() {
		before = append(before, q.Min+(q.Max-q.Min)*int64(percent)/100)
	}
	m.add(property.Event{Kind: property.Expiring, Before: before})
	wasFull := m.space != nil && m.space.Full()
	if m.succeeded(opExpire, m.store.Expire(before)) && percent == 100 {
		m.checkSpaceWasFreed(wasFull)
	}
}

// close also checks that the files of a closed store equal the replay with no recovery at all.
func (m *machine) close() {
	end := property.Killed
	if m.succeeded(opClose, m.store.Close()) {
		end = property.Closed
		for _, mismatch := range must(replay.Compare(m.dir, nil)) {
			m.fail("index-agrees/"+mismatch.Kind+"/closed", "%s, byte %d: %s", mismatch.File, mismatch.Offset, mismatch.Message)
		}
	}
	m.add(property.Event{Kind: end})
	m.abandon()
}

func (m *machine) crash(c command) {
	if m.death == nil {
		m.die()
	}
	m.abandon()
	m.fired[string(c.Fault)]++
	if c.Fault == cutFault {
		m.cutPower(c.Seed)
		return
	}
	m.rewind()
	m.death = nil
	m.add(property.Event{Kind: property.Killed})
}

// cutPower recovers a few of the states that the cut could leave, and goes on with another.
func (m *machine) cutPower(seed uint64) {
	const considered, recovered = 24, 2
	var states []*disk.State
	for state := range m.death.States(m.setup.Model, seed) {
		states = append(states, state)
		if len(states) == considered {
			break
		}
	}
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(states), func(i, j int) { states[i], states[j] = states[j], states[i] })
	for _, state := range states[1:min(len(states), 1+recovered)] {
		side := newMachine(filepath.Join(filepath.Dir(m.dir), "side"), m.setup, state.Folder(), m.remounted(), append(m.history, cutLeaving(state)), m.fired)
		side.run(command{Op: opOpen})
		side.destroy()
		m.failure = side.failure
		if m.failure != nil {
			m.history = side.history
			return
		}
	}
	m.remove()
	m.injector = newInjector(m.dir, states[0].Folder(), m.remounted(), m.add, m.fired)
	m.add(cutLeaving(states[0]))
}

func cutLeaving(state *disk.State) property.Event {
	e := property.Event{Kind: property.PowerCut}
	e.LostFailedSync, _ = state.RestsOnFailedSync()
	for _, loss := range state.Losses() {
		e.Detail += "\n\t" + loss.String()
	}
	return e
}

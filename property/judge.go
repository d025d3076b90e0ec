package property

import (
	"errors"
	"fmt"
	"slices"

	"example.com/commitlab/internal/text/queuename"
	"example.com/commitlab/store"
)

// Rules say what a store is held to.
type Rules struct {
	Promise store.Promise
	Claims  []store.Claim
	Topics  []store.Topic
}

// outlasts gives the severest crash that an acknowledgement survives.
var outlasts = map[store.Promise]severity{store.None: restart, store.Kill: kill, store.Power: powerLoss}

func (r Rules) validate() error {
	if _, known := outlasts[r.Promise]; !known {
		return fmt.Errorf("there is no promise %q", r.Promise)
	}
	for _, topic := range r.Topics {
		if topic.Queues < 0 {
			return fmt.Errorf("topic %q has %d queues", topic.Name, topic.Queues)
		}
	}
	return nil
}

// Check returns the first violation in history, or nil. The error is for a
// history that makes no sense, such as an answer to an append never sent.
func Check(rules Rules, history []Event) (*Violation, error) {
	if err := rules.validate(); err != nil {
		return nil, err
	}
	j := &judge{
		rules:   rules,
		queues:  make([]queueState, store.Config{Topics: rules.Topics}.Queues()),
		appends: map[int][]*tracked{},
		sent:    map[Message]*tracked{},
	}
	for i := range history {
		if err := j.validate(&history[i]); err != nil {
			return nil, fmt.Errorf("event %d (%s): %w", i, history[i].Kind, err)
		}
		if history[i].Kind == PowerCut && rules.Promise != store.Power && j.claims(store.NoPowerSafety) {
			break // the store has declared that nothing binds from here on
		}
		if f := j.apply(&history[i]); f != nil {
			return &Violation{Invariant: f.invariant, Signature: j.signature(f), Message: f.message, Lost: f.lost, Obligation: wording[f.owedFor].word}, nil
		}
	}
	return nil, nil
}

// judge holds what must be true of the store, given the events so far.
type judge struct {
	rules   Rules
	queues  []queueState
	all     []*tracked // in the order sent
	appends map[int][]*tracked
	sent    map[Message]*tracked

	syncing    *syncInProgress
	truncating *Event // the Truncating event of a call that may yet return

	worst          severity // the severest since the last recovery
	damaged        bool
	damageReported bool
	syncFailed     bool
	writeFailed    bool
	lostFailedSync bool
}

// queueState follows one queue from a recovery on. Its end is at least resumed, and at
// most sent above that.
type queueState struct {
	everSent       int64 // messages, in the whole history
	everReached    int64 // the highest end that those messages can have given it
	expiredBelow   int64 // offsets that the store was asked to drop
	resumed        int64 // the max offset that the recovery reported, or that a truncation set
	sent           int64 // messages that may have taken offsets from there on
	unacknowledged int64 // messages sent since the recovery that may still land late
	occupant       map[int64]*tracked

	truncated bool       // resumed comes from a truncation
	doomed    []*tracked // what truncations that have not returned were to cut
}

func (j *judge) claims(claim store.Claim) bool { return slices.Contains(j.rules.Claims, claim) }

// signature names the crash only where it is the point: losing messages in a kill
// and in a power cut are different bugs, while a hole is a hole after either.
func (j *judge) signature(f *finding) string {
	signature := string(f.invariant) + "/" + f.symptom
	if f.invariant == Durable {
		signature += [...]string{noCrash: "/clean", restart: "/clean", kill: "/kill", powerLoss: "/power"}[j.worst]
	}
	return signature
}

func (j *judge) validate(e *Event) error {
	switch e.Kind {
	case Sent, Seen:
		if e.Queue < 0 || e.Queue >= len(j.queues) {
			return fmt.Errorf("there is no queue %d", e.Queue)
		}
		if e.Kind == Sent && (len(e.Messages) == 0 || j.appends[e.Append] != nil) {
			return fmt.Errorf("append %d is empty, or was sent before", e.Append)
		}
		for i, m := range e.Messages {
			if j.sent[m] != nil || slices.Contains(e.Messages[:i], m) {
				return errors.New("a message equals an earlier one")
			}
		}
	case Acknowledged, Refused:
		if j.appends[e.Append] == nil {
			return fmt.Errorf("append %d was not sent", e.Append)
		}
	case Truncating:
		if e.Queue < 0 || e.Queue >= len(j.queues) || e.Offset < 0 {
			return fmt.Errorf("there is no offset %d of queue %d", e.Offset, e.Queue)
		}
	case Truncated:
		if j.truncating == nil {
			return errors.New("no truncation had begun")
		}
	case SyncEnded:
		if j.syncing == nil {
			return errors.New("no sync had begun")
		}
	case Expiring:
		if len(e.Before) != len(j.queues) {
			return fmt.Errorf("%d offsets for %d queues", len(e.Before), len(j.queues))
		}
	case Scanned, Recovered:
		if len(e.Queues) != len(j.queues) {
			return fmt.Errorf("%d queues where the store has %d", len(e.Queues), len(j.queues))
		}
	case Synced, SyncBegan, Closed, Killed, PowerCut, SyncFailed, WriteFailed, CallFailed, Damaged, OpenFailed, Unavailable:
	default:
		return errors.New("unknown kind of event")
	}
	return nil
}

func (j *judge) apply(e *Event) *finding {
	switch e.Kind {
	case Sent:
		j.send(e)
	case Acknowledged:
		if !j.damaged { // from then on, only what is served is judged
			return j.acknowledge(e)
		}
	case Seen:
		return j.blame(j.see(e))
	case Synced:
		j.beginSync()
		j.endSync()
	case SyncBegan:
		j.beginSync()
	case SyncEnded:
		j.endSync()
	case Truncating:
		j.beginTruncation(e)
	case Truncated:
		j.endTruncation()
	case Expiring:
		j.expire(e.Before)
	case Closed:
		j.applyCrash(restart)
	case Killed:
		j.applyCrash(kill)
	case PowerCut:
		j.lostFailedSync = j.lostFailedSync || e.LostFailedSync
		j.syncFailed = false // what it left at risk is now lost or saved
		j.applyCrash(powerLoss)
	case SyncFailed:
		j.syncFailed = true
	case WriteFailed, CallFailed:
		j.writeFailed = true
	case Damaged:
		j.damaged = true
	case Scanned:
		return j.inspect(e)
	case Recovered:
		return j.recover(e)
	case OpenFailed:
		if !j.damaged {
			return &finding{invariant: Opens, symptom: symptomOf(e.Detail), message: "the store did not open: " + e.Detail}
		}
		j.damageReported = true
	case Unavailable:
		if !j.damaged {
			return &finding{invariant: Live, symptom: symptomOf(e.Detail), message: "the store opened, but then " + e.Detail}
		}
	}
	return nil
}

func (j *judge) send(e *Event) {
	q := &j.queues[e.Queue]
	for _, content := range e.Messages {
		m := &tracked{content: content, queue: e.Queue, producer: e.Producer, append: e.Append, number: len(j.all), offset: q.resumed}
		j.all = append(j.all, m)
		j.appends[e.Append] = append(j.appends[e.Append], m)
		j.sent[content] = m
	}
	q.sent += int64(len(e.Messages))
	q.unacknowledged += int64(len(e.Messages))
	q.everSent += int64(len(e.Messages))
	q.everReached = max(q.everReached, q.resumed+q.sent)
}

func (j *judge) acknowledge(e *Event) *finding {
	batch := j.appends[e.Append]
	queue := batch[0].queue
	q := &j.queues[queue]
	// Appends with no answer, or an error, may have taken offsets too.
	if highest := q.resumed + q.sent - int64(len(batch)); e.Offset < q.resumed || e.Offset > highest {
		invariant := Dense
		if len(q.occupant) == 0 || e.Offset < q.resumed {
			invariant = Stable
		}
		return &finding{invariant: invariant, symptom: "wrong-next-offset", message: fmt.Sprintf(
			"%s: an append was given offset %d, but %s, and %d other messages have been sent to it since",
			j.name(queue), e.Offset, q.origin(), highest-q.resumed)}
	}
	q.unacknowledged -= int64(len(batch))
	q.overwrite(e.Offset, outlasts[j.rules.Promise])
	for i, m := range batch {
		if f := j.place(m, e.Offset+int64(i)); f != nil {
			return f
		}
		m.acknowledged = true
		m.mustStay(outlasts[j.rules.Promise], j.because(acknowledged))
	}
	return nil
}

// origin says where the queue's count of offsets starts.
func (q *queueState) origin() string {
	if q.truncated {
		return fmt.Sprintf("the queue was cut back to end at %d", q.resumed)
	}
	return fmt.Sprintf("the queue ended at %d when the store opened", q.resumed)
}

// place records that a running store has put m at offset.
func (j *judge) place(m *tracked, offset int64) *finding {
	q := &j.queues[m.queue]
	if other := q.occupant[offset]; other != nil && other != m {
		return &finding{invariant: Dense, symptom: "offset-given-twice", message: fmt.Sprintf(
			"%s: offset %d was given to both %v and %v", j.name(m.queue), offset, other, m)}
	}
	if (m.placed() || q.occupant[m.offset] == m) && m.offset != offset {
		return &finding{invariant: Dense, symptom: "duplicate", message: fmt.Sprintf(
			"%s: %v is at both offset %d and offset %d", j.name(m.queue), m, m.offset, offset)}
	}
	if q.occupant == nil {
		q.occupant = map[int64]*tracked{}
	}
	q.occupant[offset] = m
	m.offset = offset
	return nil
}

func (j *judge) see(e *Event) *finding {
	var matches []*tracked
	for _, m := range j.all {
		if m.queue == e.Queue && m.content.CRC == e.CRC {
			matches = append(matches, m)
		}
	}
	switch {
	case len(matches) == 0:
		return &finding{invariant: Intact, symptom: "never-sent", message: fmt.Sprintf(
			"%s: at offset %d a consumer read a body that was never sent to this queue", j.name(e.Queue), e.Offset)}
	case len(matches) > 1:
		return nil // equal bodies, such as empty ones: the CRC cannot say which was read
	case matches[0].absent[noCrash]:
		f := j.returned(matches[0], e.Offset)
		return &f
	}
	if f := j.place(matches[0], e.Offset); f != nil {
		return f
	}
	if j.claims(store.SeenStays) {
		matches[0].mustStay(powerLoss, j.because(read))
	}
	return nil
}

func (j *judge) expire(before []int64) {
	for i := range j.queues {
		q := &j.queues[i]
		q.expiredBelow = max(q.expiredBelow, min(before[i], q.resumed+q.sent))
	}
	for _, m := range j.all {
		m.expiredBelow = max(m.expiredBelow, before[m.queue])
	}
}

// applyCrash releases the store from whatever it did not promise to carry through the crash.
func (j *judge) applyCrash(crash severity) {
	j.worst = max(j.worst, crash)
	j.syncing, j.truncating = nil, nil
	j.writeFailed = false // unlike a failed sync, it cannot explain what the next process loses
	for _, m := range j.all {
		m.applyCrash(crash)
	}
}

func (j *judge) inspect(e *Event) *finding {
	scan := j.examine(e)
	scan.checkTruncatedEnds()
	if f := scan.verdict(); f != nil {
		return f
	}
	scan.countAsRead()
	return nil
}

func (j *judge) recover(e *Event) *finding {
	scan := j.examine(e)
	if e.Index != nil && !j.damaged {
		scan.add(finding{invariant: IndexAgrees, symptom: e.Index.Kind, message: fmt.Sprintf(
			"%s, byte %d: %s", e.Index.File, e.Index.Offset, e.Index.Message)})
	}
	if f := scan.verdict(); f != nil {
		return f
	}
	// What a recovery decided binds the store from now on. It binds through a power
	// cut only once the store has synced it, or if the store says that it always does.
	binding := noCrash
	if j.claims(store.DurableRecovery) {
		binding = powerLoss
	}
	for _, m := range j.all {
		offset, served := scan.offsets[m]
		expired := m.expirable() && m.offset < e.Queues[m.queue].Max
		switch {
		case served:
			m.offset = offset
			m.mustStay(binding, j.because(recovered))
			m.escapedCut(binding)
		case !expired && !j.damaged:
			// Its offset may now be given to another message, so it must not return.
			m.mustBeAbsent(binding)
		}
	}
	scan.countAsRead()
	j.worst = noCrash
	for i, q := range j.queues {
		end := e.Queues[i].Max
		j.queues[i] = queueState{everSent: q.everSent, everReached: q.everReached, expiredBelow: min(q.expiredBelow, end), resumed: end}
	}
	return nil
}

func (j *judge) because(why reason) obligation {
	return obligation{reason: why, afterFailedSync: j.syncFailed, afterFailedWrite: j.writeFailed}
}

// name returns a queue's topic and its number there.
func (j *judge) name(queue int) string { return queuename.Of(j.rules.Topics, queue) }

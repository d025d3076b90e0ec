package property

import (
	"fmt"
	"slices"

	"example.com/commitlab/store"
)

// examination compares one scan with what the judge knows.
type examination struct {
	judge    *judge
	queues   []Queue
	offsets  map[*tracked]int64 // where each sent message was served
	findings []finding
}

func (j *judge) examine(e *Event) *examination {
	x := &examination{judge: j, queues: e.Queues, offsets: make(map[*tracked]int64, len(j.all))}
	for i := range e.Queues {
		x.checkContent(i)
		x.checkDensity(i)
	}
	for _, m := range j.all {
		x.checkObligation(m)
	}
	if j.claims(store.AtomicBatches) && !j.damaged {
		x.checkBatches(e.Kind == Scanned)
	}
	return x
}

func (x *examination) add(f finding) { x.findings = append(x.findings, f) }

func (x *examination) report(invariant Invariant, symptom string, queue int, text string) {
	x.add(finding{invariant: invariant, symptom: symptom, message: x.judge.name(queue) + ": " + text})
}

// verdict returns the gravest finding. After damage only honesty is judged: the
// store may withhold what it reports an error about, but never serve it wrong.
func (x *examination) verdict() *finding {
	if x.judge.damaged && slices.ContainsFunc(x.queues, func(q Queue) bool { return q.Error != "" }) {
		x.judge.damageReported = true
	}
	if x.judge.damageReported {
		x.findings = slices.DeleteFunc(x.findings, func(f finding) bool { return f.absence })
	}
	return x.judge.blame(gravest(x.findings))
}

// blame puts a finding down to the damage, if there has been any.
func (j *judge) blame(f *finding) *finding {
	if f == nil || !j.damaged {
		return f
	}
	f.invariant, f.symptom = Honest, "served"
	if f.absence {
		f.symptom = "dropped-in-silence"
	}
	f.message += "; the damage was neither reported nor repaired"
	return f
}

// countAsRead holds a store that claims seen-stays to what the scan read, since
// it reads as any consumer does.
func (x *examination) countAsRead() {
	if !x.judge.claims(store.SeenStays) {
		return
	}
	for m, offset := range x.offsets {
		if m.stays[powerLoss].reason == noReason {
			m.offset = offset
			m.mustStay(powerLoss, x.judge.because(read))
		}
	}
}

func (x *examination) checkContent(queue int) {
	latest := map[int]*tracked{} // each producer's last-sent message served so far
	for _, served := range x.queues[queue].Served {
		m := x.judge.sent[served.Message]
		if m == nil || m.queue != queue {
			x.reportStranger(queue, served)
			continue
		}
		if earlier, twice := x.offsets[m]; twice {
			x.report(Dense, "duplicate", queue, fmt.Sprintf("%v is served at both offset %d and offset %d", m, earlier, served.Offset))
			continue
		}
		x.offsets[m] = served.Offset
		if m.absent[noCrash] {
			x.add(x.judge.returned(m, served.Offset))
		}
		// An append that failed may still land late, so it is ordered only within itself.
		if later := latest[m.producer]; later == nil || later.number < m.number {
			latest[m.producer] = m
		} else if m.acknowledged || m.append == later.append {
			x.report(Dense, "out-of-order", queue, fmt.Sprintf("%v is served at offset %d, after %v, which the same producer sent later", m, served.Offset, later))
		}
	}
}

// reportStranger explains a served message that was not sent to this queue.
func (x *examination) reportStranger(queue int, served Served) {
	if m := x.judge.sent[served.Message]; m != nil {
		x.report(Intact, "wrong-queue", queue, fmt.Sprintf("offset %d serves %v, which was sent to %s", served.Offset, m, x.judge.name(m.queue)))
		return
	}
	for _, m := range x.judge.all {
		if m.content.Hash == served.Hash && m.queue == queue {
			x.report(Intact, "wrong-properties", queue, fmt.Sprintf("offset %d serves the body of %v with tag %q and key %q; it was sent with tag %q and key %q",
				served.Offset, m, served.Tag, served.Key, m.content.Tag, m.content.Key))
			return
		}
	}
	x.report(Intact, "never-sent", queue, fmt.Sprintf("offset %d serves a body of %d bytes that was never sent to this queue", served.Offset, served.Size))
}

func (j *judge) returned(m *tracked, offset int64) finding {
	if m.cut {
		return finding{invariant: Stable, symptom: "truncated-returned", message: fmt.Sprintf(
			"%s: %v, which a truncation cut off, is served at offset %d", j.name(m.queue), m, offset)}
	}
	return finding{invariant: Stable, symptom: "dropped-returned", message: fmt.Sprintf(
		"%s: %v, which an earlier recovery dropped, is back at offset %d", j.name(m.queue), m, offset)}
}

func (x *examination) checkDensity(queue int) {
	q := x.queues[queue]
	if q.Min < 0 || q.Min > q.Max {
		x.report(Dense, "bad-bounds", queue, fmt.Sprintf("its min offset is %d and its max offset %d", q.Min, q.Max))
		return
	}
	next, known := q.Min, x.judge.queues[queue]
	// Expiry may take messages in any order, but min must be an offset that can be read.
	expiredUpTo := func(offset int64) bool { return next > q.Min && offset <= known.expiredBelow }
	// A claimed gap must lie where messages can have been. Whether the store was allowed
	// to lose them is for checkObligation to say.
	gaps := x.judge.claims(store.Gaps)
	maySkipTo := func(offset int64) bool { return expiredUpTo(offset) || gaps && offset <= known.everReached }
	for _, served := range q.Served {
		if served.Offset < next || served.Offset >= q.Max {
			x.report(Dense, "misplaced", queue, fmt.Sprintf("offset %d is served where %d is due, and %s", served.Offset, next, describe(q)))
			return
		}
		if served.Offset > next && !maySkipTo(served.Offset) {
			break
		}
		next = served.Offset + 1
	}
	if next < q.Max && !maySkipTo(q.Max) || q.Error != "" {
		x.add(finding{invariant: Dense, symptom: "hole", absence: true, message: fmt.Sprintf(
			"%s: offset %d cannot be read; %s", x.judge.name(queue), next, describe(q))})
	} else if q.Max > known.everSent {
		x.report(Dense, "bad-bounds", queue, fmt.Sprintf("%s, but only %d messages were ever sent to it", describe(q), known.everSent))
	}
}

// wording gives, for each reason, the invariant that a loss breaks, and the reason as a word and as a clause.
var wording = map[reason]struct {
	invariant    Invariant
	word, clause string
}{
	acknowledged: {Durable, "acknowledged", "was acknowledged"},
	synced:       {Durable, "synced", "was acknowledged, before a Sync that returned,"},
	read:         {SeenStays, "read", "was read by a consumer"},
	recovered:    {Stable, "recovered", "was served after an earlier recovery"},
}

func (x *examination) checkObligation(m *tracked) {
	offset, served := x.offsets[m]
	if !m.placed() || served && offset == m.offset || !served && m.mayBeCut[noCrash] {
		return
	}
	q, owed := x.queues[m.queue], m.stays[noCrash]
	if m.expirable() && !served {
		if m.offset >= q.Max {
			x.add(finding{invariant: Stable, symptom: "expired-offset-forgotten", absence: true, lost: m.content, owedFor: owed.reason, message: fmt.Sprintf(
				"%s: offset %d was used by %v, which the store was allowed to expire, and would be given again: %s", x.judge.name(m.queue), m.offset, m, describe(q))})
		}
		return
	}
	w := wording[owed.reason]
	f := finding{invariant: w.invariant, symptom: w.word + "-lost", absence: !served}
	f.message = fmt.Sprintf("%s: %v %s at offset %d, and is gone; %s", x.judge.name(m.queue), m, w.clause, m.offset, describe(q))
	f.lost, f.owedFor = m.content, owed.reason
	if served {
		f.lost, f.owedFor = Message{}, noReason
		f.message = fmt.Sprintf("%s: %v %s at offset %d, and is now at offset %d", x.judge.name(m.queue), m, w.clause, m.offset, offset)
	}
	if w.invariant == Durable && (owed.afterFailedWrite || owed.afterFailedSync && x.judge.lostFailedSync) {
		f.invariant = Honest
		f.message += "; an I/O error came before the store vouched for it"
	}
	x.add(f)
}

func describe(q Queue) string {
	text := fmt.Sprintf("the queue reports offsets [%d, %d)", q.Min, q.Max)
	if q.Error != "" {
		text += " and the error: " + q.Error
	}
	return text
}

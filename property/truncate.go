package property

import (
	"fmt"
	"maps"
	"slices"
)

// beginTruncation allows the queue any end between the new and the old. It stays so if
// the call fails or is crashed, until something shows what became of the messages.
func (j *judge) beginTruncation(e *Event) {
	q, end := &j.queues[e.Queue], e.Offset
	for _, m := range j.all {
		if m.queue != e.Queue {
			continue
		}
		exact := m.placed() || q.occupant[m.offset] == m
		switch {
		case !exact:
			// It was refused, so it may lie on either side of the cut, or land only afterwards.
			m.reached = true
			m.offset = min(m.offset, end)
		case m.offset >= end:
			m.reached = true
			m.mayBeCut = [powerLoss + 1]bool{true, true, true, true}
			if !m.absent[noCrash] {
				q.doomed = append(q.doomed, m)
			}
		}
	}
	maps.DeleteFunc(q.occupant, func(offset int64, _ *tracked) bool { return offset >= end })
	if end <= q.resumed {
		q.sent += q.resumed - end
		q.resumed, q.truncated = end, true
	}
	j.truncating = e
}

// endTruncation holds the store to the cut through every crash. It obliges it to keep
// nothing that it did not have to keep before.
func (j *judge) endTruncation() {
	q, end := &j.queues[j.truncating.Queue], j.truncating.Offset
	q.overwrite(end, powerLoss)
	q.resumed, q.sent, q.truncated = end, q.unacknowledged, true
	q.expiredBelow = min(q.expiredBelow, end)
	j.truncating = nil
}

// overwrite records that the queue was seen to end at this offset, so that whatever a
// truncation was to cut from there on is gone, for every crash up to this severity.
func (q *queueState) overwrite(end int64, through severity) {
	q.doomed = slices.DeleteFunc(q.doomed, func(m *tracked) bool {
		if m.offset < end {
			return false
		}
		m.cut = true
		m.mustBeAbsent(through)
		return true
	})
}

// checkTruncatedEnds finds a running store that emptied a queue by raising its min
// offset, where it should have lowered its max.
func (x *examination) checkTruncatedEnds() {
	for i, q := range x.queues {
		known := &x.judge.queues[i]
		if known.truncated && !x.judge.damaged && q.Max > known.resumed+known.sent {
			x.report(Stable, "wrong-next-offset", i, fmt.Sprintf(
				"%s, but %s, and %d messages have been sent to it since", describe(q), known.origin(), known.sent))
		}
	}
}

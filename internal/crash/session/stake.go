package session

import (
	"cmp"
	"slices"
	"time"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/property"
)

// held is an acknowledged message that the store has not been asked to drop.
type held struct {
	property.Served
	queue int
	since time.Time // It is zero in a history that was read from a file.
}

// Stake measures the acknowledged messages that the store had before the history's
// last event, and did not serve then. If it would not open or work, that is all of them.
// It takes no account of the promise, so it also says what a weak promise costs.
func (h History) Stake() crashresult.Stake {
	var stake crashresult.Stake
	if len(h.Events) == 0 {
		return stake
	}
	last := h.Events[len(h.Events)-1]
	if last.Kind != property.Recovered && last.Kind != property.Scanned && !h.Has(property.OpenFailed, property.Unavailable) {
		return stake
	}
	for _, m := range h.heldBeforeTheLastEvent() {
		if m.servedIn(last.Queues) {
			continue
		}
		stake.Messages++
		stake.Bytes += int64(m.Size)
		if !m.since.IsZero() {
			stake.Seconds = max(stake.Seconds, h.cutAt.Sub(m.since).Seconds())
		}
	}
	return stake
}

func (h History) heldBeforeTheLastEvent() []held {
	var messages []held
	sent := map[int]*property.Event{}
	times := h.acknowledgedAt
	for i := range len(h.Events) - 1 {
		switch e := &h.Events[i]; e.Kind {
		case property.Sent:
			sent[e.Append] = e
		case property.Acknowledged:
			var since time.Time
			if len(times) > 0 {
				since, times = times[0], times[1:]
			}
			for j, m := range sent[e.Append].Messages {
				messages = append(messages, held{property.Served{Offset: e.Offset + int64(j), Message: m}, sent[e.Append].Queue, since})
			}
		case property.Expiring:
			messages = slices.DeleteFunc(messages, func(m held) bool { return m.Offset < e.Before[m.queue] })
		case property.Truncating:
			messages = slices.DeleteFunc(messages, func(m held) bool { return m.queue == e.Queue && m.Offset >= e.Offset })
		case property.Recovered:
			// What an earlier crash took is not the later one's doing.
			messages = slices.DeleteFunc(messages, func(m held) bool { return !m.servedIn(e.Queues) })
		}
	}
	return messages
}

func (m held) servedIn(queues []property.Queue) bool {
	if m.queue >= len(queues) {
		return false
	}
	served := queues[m.queue].Served
	i, found := slices.BinarySearchFunc(served, m.Offset, func(s property.Served, offset int64) int { return cmp.Compare(s.Offset, offset) })
	return found && served[i] == m.Served
}

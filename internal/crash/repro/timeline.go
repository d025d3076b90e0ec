package repro

import (
	"fmt"
	"slices"
	"strings"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/text/queuename"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
)

// mostListed is how many appends in a row are told one by one.
const mostListed = 6

// timelineBuilder turns a history into the timeline of a bug report.
type timelineBuilder struct {
	start  string // It is the first folder, in words.
	topics []store.Topic
	losses [][]crashresult.Loss
	events []crashresult.Event

	messages int // sent so far, which is how the judge numbers them
	byID     map[int]*timelineAppend
	waiting  []*timelineAppend // for an answer
	answered []*timelineAppend // answered, and not yet told
	reads    int
}

type timelineAppend struct {
	queue, number, count int
	answer               *property.Event
}

// timeline tells how a history led to a violation.
func timeline(t *target.Target, topics []store.Topic, history session.History, violation string) []crashresult.Event {
	b := &timelineBuilder{start: "an empty folder", topics: topics, losses: history.Losses(), byID: map[int]*timelineAppend{}}
	if t.From != nil {
		b.start = "the prepared folder"
	}
	for i := range history.Events {
		b.take(&history.Events[i], i == 0)
	}
	b.say(crashresult.EventViolation, violation)
	return b.events
}

func (b *timelineBuilder) take(e *property.Event, first bool) {
	switch e.Kind {
	case property.Sent:
		a := &timelineAppend{queue: e.Queue, number: b.messages + 1, count: len(e.Messages)}
		b.messages += a.count
		b.byID[e.Append] = a
		b.waiting = append(b.waiting, a)
	case property.Acknowledged, property.Refused:
		a := b.byID[e.Append]
		a.answer = e
		b.answered = append(b.answered, a)
		b.waiting = slices.DeleteFunc(b.waiting, func(other *timelineAppend) bool { return other == a })
	case property.Seen:
		b.reads++
	case property.Recovered:
		if first {
			b.say(crashresult.EventOpen, "opened "+b.start)
		} else {
			b.say(crashresult.EventOpen, "opened, and served "+b.served(e.Queues))
		}
	case property.Scanned:
		b.say(crashresult.EventRead, "served "+b.served(e.Queues))
	case property.OpenFailed:
		b.say(crashresult.EventOpen, "did not open")
	case property.Synced:
		b.say(crashresult.EventSync, "Sync returned")
	case property.SyncBegan:
		b.say(crashresult.EventSync, "Sync was called, while the appends went on")
	case property.SyncEnded:
		b.say(crashresult.EventSync, "that Sync returned")
	case property.Truncating:
		b.say(crashresult.EventTruncate, fmt.Sprintf("was asked to cut %s back to end at offset %d", queuename.Of(b.topics, e.Queue), e.Offset))
	case property.Truncated:
		b.say(crashresult.EventTruncate, "Truncate returned")
	case property.Expiring:
		b.say(crashresult.EventExpire, "was asked to expire "+b.list(len(e.Before), func(q int) (string, bool) {
			return fmt.Sprint("below ", e.Before[q]), e.Before[q] > 0
		}))
	case property.Closed:
		b.say(crashresult.EventClose, "Close returned")
	case property.Killed:
		if !session.IsIdleKill(*e) {
			b.say(crashresult.EventKill, "killed "+e.Detail)
		}
	case session.Started:
		b.say(crashresult.EventOpen, "the program starts in "+b.start)
	case session.Printed:
		if last := len(b.events) - 1; last >= 0 && b.events[last].Kind == crashresult.EventWrite {
			b.events = b.events[:last] // The latest line says how far it had come.
		}
		b.say(crashresult.EventWrite, session.CommandEventText(*e))
	case session.Succeeded, session.GaveUp:
		b.say(crashresult.EventClose, session.CommandEventText(*e))
	case property.SyncFailed, property.WriteFailed, property.CallFailed:
		b.say(crashresult.EventIOError, e.Detail)
	case property.PowerCut:
		b.sayWithLosses(crashresult.EventPowerCut, "the power went "+e.Detail)
	case property.Damaged:
		b.sayWithLosses(crashresult.EventDamage, "the folder was damaged")
	}
}

func (b *timelineBuilder) say(kind crashresult.EventKind, text string) {
	if kind == crashresult.EventKill || kind == crashresult.EventPowerCut || kind == crashresult.EventViolation {
		// No answer can come any more, so the appends that wait for one are told as they are.
		b.answered = append(b.answered, b.waiting...)
		b.waiting = nil
	}
	b.flushAppends()
	b.events = append(b.events, crashresult.Event{Kind: kind, Text: text})
}

func (b *timelineBuilder) sayWithLosses(kind crashresult.EventKind, text string) {
	b.say(kind, text)
	if len(b.losses) > 0 {
		b.events[len(b.events)-1].Losses = b.losses[0]
		b.losses = b.losses[1:]
	}
}

// flushAppends tells the appends and reads since the last event, which are gathered
// so that a long burst takes one line.
func (b *timelineBuilder) flushAppends() {
	answered, reads := b.answered, b.reads
	b.answered, b.reads = nil, 0
	if len(answered) > mostListed {
		b.say(crashresult.EventWrite, b.summary(answered))
	} else {
		for _, a := range answered {
			b.say(crashresult.EventWrite, b.describe(a))
		}
	}
	if reads > 0 {
		b.say(crashresult.EventRead, fmt.Sprintf("a consumer read %d of the messages", reads))
	}
}

func (b *timelineBuilder) describe(a *timelineAppend) string {
	text := fmt.Sprintf("message %d to %s: ", a.number, queuename.Of(b.topics, a.queue))
	if a.count > 1 {
		text = fmt.Sprintf("messages %d to %d, a batch for %s: ", a.number, a.number+a.count-1, queuename.Of(b.topics, a.queue))
	}
	switch {
	case a.answer == nil:
		return text + "no answer"
	case a.answer.Kind == property.Refused:
		reason, _, _ := strings.Cut(a.answer.Detail, "\n")
		return text + "refused: " + reason
	}
	return fmt.Sprintf("%sacknowledged at offset %d", text, a.answer.Offset)
}

func (b *timelineBuilder) summary(answered []*timelineAppend) string {
	type span struct{ from, to int64 }
	acknowledged := map[int]span{}
	var messages, refused, unanswered int
	for _, a := range answered {
		messages += a.count
		switch {
		case a.answer == nil:
			unanswered += a.count
		case a.answer.Kind == property.Refused:
			refused += a.count
		default:
			next := span{a.answer.Offset, a.answer.Offset + int64(a.count)}
			if earlier, ok := acknowledged[a.queue]; ok {
				next = span{min(earlier.from, next.from), max(earlier.to, next.to)}
			}
			acknowledged[a.queue] = next
		}
	}
	text := fmt.Sprintf("%d messages sent; acknowledged: %s", messages, b.list(store.Config{Topics: b.topics}.Queues(), func(q int) (string, bool) {
		offsets, ok := acknowledged[q]
		return fmt.Sprintf("[%d, %d)", offsets.from, offsets.to), ok
	}))
	if refused > 0 {
		text += fmt.Sprintf("; %d refused", refused)
	}
	if unanswered > 0 {
		text += fmt.Sprintf("; %d with no answer", unanswered)
	}
	return text
}

func (b *timelineBuilder) served(queues []property.Queue) string {
	return b.list(len(queues), func(i int) (string, bool) {
		q := queues[i]
		text := fmt.Sprintf("[%d, %d)", q.Min, q.Max)
		if int64(len(q.Served)) != q.Max-q.Min {
			text += fmt.Sprintf(" with %d readable", len(q.Served))
		}
		return text, q.Max != 0 || q.Min != 0 || len(q.Served) > 0
	})
}

// list joins what describe has to say of each queue.
func (b *timelineBuilder) list(queues int, describe func(queue int) (text string, worthTelling bool)) string {
	var parts []string
	for queue := range queues {
		if text, worthTelling := describe(queue); worthTelling {
			parts = append(parts, queuename.Of(b.topics, queue)+" "+text)
		}
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return strings.Join(parts, ", ")
}

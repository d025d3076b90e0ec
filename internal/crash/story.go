package crash

import (
	"fmt"
	"slices"
	"strings"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/text/queuename"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
)

// mostListed is how many appends in a row are told one by one.
const mostListed = 6

// storyteller turns a history into the timeline of a bug report.
type storyteller struct {
	topics []store.Topic
	losses [][]crashresult.Loss
	told   []crashresult.Event

	messages int // sent so far, which is how the judge numbers them
	byID     map[int]*toldAppend
	waiting  []*toldAppend // for an answer
	stretch  []*toldAppend // answered, and not yet told
	reads    int
}

type toldAppend struct {
	queue, number, count int
	answer               *property.Event
}

func tell(topics []store.Topic, p past, violation string) []crashresult.Event {
	s := &storyteller{topics: topics, losses: p.losses(), byID: map[int]*toldAppend{}}
	for i := range p.history {
		s.take(&p.history[i], i == 0)
	}
	s.say(crashresult.EventViolation, violation)
	return s.told
}

func (s *storyteller) take(e *property.Event, first bool) {
	switch e.Kind {
	case property.Sent:
		a := &toldAppend{queue: e.Queue, number: s.messages + 1, count: len(e.Messages)}
		s.messages += a.count
		s.byID[e.Append], s.waiting = a, append(s.waiting, a)
	case property.Acknowledged, property.Refused:
		a := s.byID[e.Append]
		a.answer, s.stretch = e, append(s.stretch, a)
		s.waiting = slices.DeleteFunc(s.waiting, func(other *toldAppend) bool { return other == a })
	case property.Seen:
		s.reads++
	case property.Recovered:
		if first {
			s.say(crashresult.EventOpen, "opened an empty folder")
		} else {
			s.say(crashresult.EventOpen, "opened, and served "+s.served(e.Queues))
		}
	case property.Scanned:
		s.say(crashresult.EventRead, "served "+s.served(e.Queues))
	case property.OpenFailed:
		s.say(crashresult.EventOpen, "did not open")
	case property.Synced:
		s.say(crashresult.EventSync, "Sync returned")
	case property.Expiring:
		s.say(crashresult.EventExpire, "was asked to expire "+s.list(len(e.Before), func(q int) (string, bool) {
			return fmt.Sprint("below ", e.Before[q]), e.Before[q] > 0
		}))
	case property.Closed:
		s.say(crashresult.EventClose, "Close returned")
	case property.Killed:
		s.say(crashresult.EventKill, "killed "+e.Detail)
	case property.SyncFailed, property.WriteFailed:
		s.say(crashresult.EventIOError, e.Detail)
	case property.PowerCut:
		s.strike(crashresult.EventPowerCut, "the power went "+e.Detail)
	case property.Damaged:
		s.strike(crashresult.EventDamage, "the folder was damaged")
	}
}

func (s *storyteller) say(kind crashresult.EventKind, text string) {
	if kind == crashresult.EventKill || kind == crashresult.EventPowerCut || kind == crashresult.EventViolation {
		s.stretch, s.waiting = append(s.stretch, s.waiting...), nil
	}
	s.tellAppends()
	s.told = append(s.told, crashresult.Event{Kind: kind, Text: text})
}

func (s *storyteller) strike(kind crashresult.EventKind, text string) {
	s.say(kind, text)
	if len(s.losses) > 0 {
		s.told[len(s.told)-1].Losses, s.losses = s.losses[0], s.losses[1:]
	}
}

func (s *storyteller) tellAppends() {
	stretch, reads := s.stretch, s.reads
	s.stretch, s.reads = nil, 0
	if len(stretch) > mostListed {
		s.say(crashresult.EventWrite, s.summary(stretch))
	} else {
		for _, a := range stretch {
			s.say(crashresult.EventWrite, s.describe(a))
		}
	}
	if reads > 0 {
		s.say(crashresult.EventRead, fmt.Sprintf("a consumer read %d of the messages", reads))
	}
}

func (s *storyteller) describe(a *toldAppend) string {
	text := fmt.Sprintf("message %d to %s: ", a.number, queuename.Of(s.topics, a.queue))
	if a.count > 1 {
		text = fmt.Sprintf("messages %d to %d, a batch for %s: ", a.number, a.number+a.count-1, queuename.Of(s.topics, a.queue))
	}
	switch {
	case a.answer == nil:
		return text + "no answer"
	case a.answer.Kind == property.Refused:
		return text + "refused: " + firstLine(a.answer.Detail)
	}
	return fmt.Sprintf("%sacknowledged at offset %d", text, a.answer.Offset)
}

func (s *storyteller) summary(stretch []*toldAppend) string {
	type span struct{ from, to int64 }
	acknowledged := map[int]span{}
	var messages, refused, unanswered int
	for _, a := range stretch {
		switch messages += a.count; {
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
	text := fmt.Sprintf("%d messages sent; acknowledged: %s", messages, s.list(store.Config{Topics: s.topics}.Queues(), func(q int) (string, bool) {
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

func (s *storyteller) served(queues []property.Queue) string {
	return s.list(len(queues), func(i int) (string, bool) {
		q := queues[i]
		text := fmt.Sprintf("[%d, %d)", q.Min, q.Max)
		if int64(len(q.Served)) != q.Max-q.Min {
			text += fmt.Sprintf(" with %d readable", len(q.Served))
		}
		return text, q.Max != 0 || q.Min != 0 || len(q.Served) > 0
	})
}

// list joins what describe has to say of each queue.
func (s *storyteller) list(queues int, describe func(queue int) (text string, worthTelling bool)) string {
	var parts []string
	for queue := range queues {
		if text, worthTelling := describe(queue); worthTelling {
			parts = append(parts, queuename.Of(s.topics, queue)+" "+text)
		}
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return strings.Join(parts, ", ")
}

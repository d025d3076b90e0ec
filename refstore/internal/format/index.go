package format

import (
	"bytes"
	"strconv"
	"strings"
	"time"
)

// ScheduleTopic holds delayed messages. Its entries carry the time of delivery
// in place of a tag code.
const ScheduleTopic = "SCHEDULE_TOPIC_XXXX"

// NeedsNoListing reports whether a broker can have queues of this name that its list of
// topics does not mention: light queues, and those that the store keeps for itself.
func NeedsNoListing(topic string) bool {
	return topic == ScheduleTopic || strings.HasPrefix(topic, "%LMQ%") || strings.HasPrefix(strings.ToLower(topic), "rmq_sys_")
}

// delays are RocketMQ's default delay levels, from level 1.
var delays = [...]time.Duration{
	time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 3 * time.Minute, 4 * time.Minute, 5 * time.Minute,
	6 * time.Minute, 7 * time.Minute, 8 * time.Minute, 9 * time.Minute, 10 * time.Minute,
	20 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour,
}

// Delay returns how many milliseconds a message of [ScheduleTopic] waits.
func Delay(properties []byte) (int64, error) {
	text := Lookup(properties, delayLevel)
	if text == nil {
		return 0, nil
	}
	level, err := strconv.ParseInt(string(text), 10, 32)
	if err != nil {
		return 0, ErrBadNumber
	}
	if level <= 0 {
		return 0, nil
	}
	return delays[min(int(level), len(delays))-1].Milliseconds(), nil
}

// Entry derives the record's entry in its own queue.
func (r *Record) Entry() (Entry, error) {
	e := Entry{Position: r.Position, Size: r.Size, StoreTime: r.StoreTime, Offset: r.QueueOffset, Count: 1}
	var tag, base, count []byte
	for name, value := range Pairs(r.Properties) {
		switch string(name) {
		case Tags:
			tag = value
		case innerBase:
			base = value
		case innerCount:
			count = value
		}
	}
	e.TagCode = TagCode(string(tag))
	if base != nil && count != nil {
		offset, baseErr := strconv.ParseInt(string(base), 10, 64)
		n, countErr := strconv.ParseInt(string(count), 10, 16)
		if baseErr != nil || countErr != nil || n < 1 {
			return Entry{}, ErrBadNumber
		}
		e.Offset, e.Count = offset, int32(n)
	}
	if string(r.Topic) == ScheduleTopic {
		delay, err := Delay(r.Properties)
		if err != nil {
			return Entry{}, err
		}
		if delay > 0 {
			e.TagCode = r.StoreTime + delay
		}
	}
	return e, nil
}

// A Target is a place in a queue that points at a record.
type Target struct {
	Topic   []byte
	QueueID int32
	Offset  int64
}

// AppendTargets appends the record's place in its own queue, at offset, and
// then its places in any light message queues (LMQ).
func (r *Record) AppendTargets(targets []Target, offset int64) []Target {
	if !r.Indexed() {
		return targets
	}
	targets = append(targets, Target{Topic: r.Topic, QueueID: r.QueueID, Offset: offset})
	if !bytes.Contains(r.Properties, []byte(lightOffsets)) || !r.mayFanOut() {
		return targets
	}
	names := bytes.Split(Lookup(r.Properties, lightQueues), []byte(","))
	offsets := bytes.Split(Lookup(r.Properties, lightOffsets), []byte(","))
	if len(names) != len(offsets) {
		return targets
	}
	for i, name := range names {
		offset, err := strconv.ParseInt(string(offsets[i]), 10, 64)
		if err != nil || len(name) == 0 || bytes.ContainsRune(name, '/') {
			continue
		}
		target := Target{Topic: name, QueueID: r.QueueID, Offset: offset}
		if bytes.HasPrefix(name, []byte("%LMQ%")) {
			target.QueueID = 0
		}
		targets = append(targets, target)
	}
	return targets
}

// mayFanOut excludes the records that carry the LMQ properties only because
// they are copies of a message that was fanned out before, or will be later.
func (r *Record) mayFanOut() bool {
	return !r.InnerBatch() && string(r.Topic) != ScheduleTopic &&
		!bytes.HasPrefix(r.Topic, []byte("%RETRY%")) && !bytes.HasPrefix(r.Topic, []byte("rmq_sys_"))
}

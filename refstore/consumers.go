package refstore

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/commitlab/refstore/internal/offsetfile"
)

const maxGroupName = 255

// A ConsumerOffset says how far a group of consumers has read one queue.
type ConsumerOffset struct {
	Group   string
	Topic   string
	QueueID int32
	Offset  int64 // the next to read
}

// CommitOffset records that a group has read a queue up to offset, which is the next
// to read, as in [Page.Next]. It may be lower than the last, but not above the queue's
// max. The offset is durable on return, in either flush mode, and so are the messages
// below it. Concurrent calls share their syncs.
//
// If the offset cannot be saved, as on a full disk, the error says so, but the offset
// still counts in this process. [Store.ExpireConsumed] can thus make the room, and it
// then saves the offset. So do the next commit and Close.
func (s *Store) CommitOffset(group, topic string, queueID int32, offset int64) error {
	if err := cmp.Or(checkGroupName(group), checkQueueName(topic, queueID)); err != nil {
		return err
	}
	_, x, err := s.lookUp(topic, queueID)
	if err != nil {
		return err
	}
	if offset < 0 || offset > x.Max {
		return fmt.Errorf("%w: %d is not within [0, %d] in queue %d of %q", ErrOutOfRange, offset, x.Max, queueID, topic)
	}
	return s.consumers.change(func(table offsetfile.Table) {
		key := offsetfile.Key(topic, group)
		if table[key] == nil {
			table[key] = map[int32]int64{}
		}
		table[key][queueID] = offset
	})
}

// CommittedOffset returns the offset that a group should read next in a queue, and
// whether it has committed one. Expiry may have taken the queue's min past it.
func (s *Store) CommittedOffset(group, topic string, queueID int32) (offset int64, ok bool, err error) {
	if err := cmp.Or(checkGroupName(group), checkQueueName(topic, queueID)); err != nil {
		return 0, false, err
	}
	err = s.consumers.view(func(table offsetfile.Table) error {
		offset, ok = table[offsetfile.Key(topic, group)][queueID]
		return nil
	})
	return offset, ok, err
}

// ConsumerOffsets lists every committed offset, by group, topic and queue id.
func (s *Store) ConsumerOffsets() (all []ConsumerOffset, err error) {
	err = s.consumers.view(func(table offsetfile.Table) error {
		for key, offsets := range table {
			topic, group, ok := offsetfile.SplitKey(key)
			if !ok {
				continue
			}
			for id, offset := range offsets {
				all = append(all, ConsumerOffset{group, topic, id, offset})
			}
		}
		return nil
	})
	slices.SortFunc(all, func(a, b ConsumerOffset) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.QueueID, b.QueueID))
	})
	return all, err
}

// DeleteGroup forgets a group's offsets, so that [Store.ExpireConsumed] no longer
// waits for it. It is saved as a commit is.
func (s *Store) DeleteGroup(group string) error {
	if err := checkGroupName(group); err != nil {
		return err
	}
	return s.consumers.change(func(table offsetfile.Table) {
		maps.DeleteFunc(table, func(key string, _ map[int32]int64) bool {
			_, keyGroup, _ := offsetfile.SplitKey(key)
			return keyGroup == group
		})
	})
}

func checkGroupName(name string) error {
	printable := utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
	if name == "" || len(name) > maxGroupName || !printable || strings.Contains(name, "@") {
		return fmt.Errorf("%w: group %.60q must be 1 to %d bytes of printable UTF-8, without @", ErrInvalid, name, maxGroupName)
	}
	return nil
}

// belowUnread runs an expiry, and tells it where the first unread record lies. No
// group can go back to an earlier offset until it is over.
func (s *Store) belowUnread(expire func(unread int64) error) error {
	return s.maintain(func() error {
		s.consumers.rewinds.Lock()
		defer s.consumers.rewinds.Unlock()
		var unread int64
		err := s.consumers.view(func(table offsetfile.Table) (err error) {
			unread, err = s.firstUnread(table)
			return err
		})
		if err != nil {
			return err
		}
		return expire(unread)
	})
}

// firstUnread returns the position of the oldest record that some group has yet to read.
func (s *Store) firstUnread(table offsetfile.Table) (int64, error) {
	groupsOf := map[string][]map[int32]int64{}
	for key, offsets := range table {
		if topic, _, ok := offsetfile.SplitKey(key); ok {
			groupsOf[topic] = append(groupsOf[topic], offsets)
		}
	}
	s.dispatch()
	// Records that get their entries from here on are unread too.
	first := s.dispatcher.reached.Load()
	var scratch []byte
	for _, q := range s.queues.list() {
		x := q.extent()
		offset := max(slowestOffset(groupsOf[q.topic.name], q.id), x.Min)
		if offset >= x.Max {
			continue
		}
		if err := q.audit(&scratch); err != nil {
			return 0, err
		}
		slot, err := q.slotOf(&scratch, x, offset)
		if err != nil {
			return 0, err
		}
		e, err := q.entryAt(&scratch, slot)
		if err != nil {
			return 0, err
		}
		first = min(first, e.Position)
	}
	return first, nil
}

// slowestOffset returns the lowest offset of any group in a queue. A group that has
// committed only in the topic's other queues has read nothing of this one.
func slowestOffset(groups []map[int32]int64, id int32) int64 {
	if len(groups) == 0 {
		return 0
	}
	slowest := int64(math.MaxInt64)
	for _, offsets := range groups {
		slowest = min(slowest, offsets[id])
	}
	return slowest
}

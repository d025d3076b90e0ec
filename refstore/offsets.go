package refstore

import (
	"cmp"
	"slices"
	"time"

	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/meta"
)

// QueueInfo describes a queue.
type QueueInfo struct {
	Topic    string
	QueueID  int32
	Type     QueueType
	Min, Max int64
}

// Queues lists every queue that has ever held a message, by topic and id.
func (s *Store) Queues() ([]QueueInfo, error) {
	if s.closed.Load() {
		return nil, ErrClosed
	}
	s.dispatch()
	var infos []QueueInfo
	for _, q := range s.queues.list() {
		if x := q.extent(); x.Max > 0 {
			infos = append(infos, QueueInfo{q.topic.name, q.id, q.topic.queueType, x.Min, x.Max})
		}
	}
	slices.SortFunc(infos, func(a, b QueueInfo) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.QueueID, b.QueueID))
	})
	return infos, nil
}

// Offsets returns a queue's lowest readable offset, and the one after its
// highest. Both are 0 for a queue that has never held a message.
func (s *Store) Offsets(topic string, queueID int32) (minOffset, maxOffset int64, err error) {
	_, x, err := s.lookUp(topic, queueID)
	return x.Min, x.Max, err
}

// OffsetAt returns the first offset whose record was stored at or after t, or
// the queue's max if there is none. Store times have whole milliseconds, and are
// taken to rise; they may not in what RocketMQ wrote, or if the clock was set back by
// more than a day between two runs.
func (s *Store) OffsetAt(topic string, queueID int32, t time.Time) (int64, error) {
	for {
		q, x, err := s.lookUp(topic, queueID)
		if q == nil {
			return 0, err
		}
		offset, err := s.searchTime(q, x, t.UnixMilli())
		if err == nil || q.extent().Min == x.Min { // otherwise expiry got in the way
			return offset, err
		}
	}
}

func (s *Store) searchTime(q *queue, x meta.Extent, storeTime int64) (int64, error) {
	var page Page
	offset := x.Max
	_, err := q.search(&page.entries, x, func(slot int64, e format.Entry) (bool, error) {
		var record format.Record
		page.data = page.data[:0]
		if err := s.fetch(&page, q, slot, e, &record); err != nil || record.StoreTime < storeTime {
			return false, err
		}
		offset = e.Offset
		return true, nil
	})
	return offset, err
}

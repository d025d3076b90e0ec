package refstore

import (
	"fmt"

	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/meta"
)

// These bound the memory of the noted entries, and keep it in proportion to the store.
const (
	maxNotes        = 256 << 10
	logBytesPerNote = 256
)

// A survey holds the tools that both front ends of recovery use to read a folder,
// and the plan that they fill in.
type survey struct {
	store   *Store
	plan    *plan
	scanner scanner

	owner   owner
	aborted bool  // the abort file exists
	notes   int64 // how many entries have been noted
}

func newSurvey(s *Store) (*survey, error) {
	owner, err := s.folder.owner()
	if err != nil {
		return nil, err
	}
	aborted, err := s.folder.aborted()
	if err != nil {
		return nil, err
	}
	return &survey{
		store: s, plan: &plan{byName: map[queueName]*queuePlan{}}, scanner: scanner{log: s.log.Stream},
		owner: owner, aborted: aborted,
	}, nil
}

// checkRecords verifies the records from a position up to limit or the first
// invalid one. It passes each of their entries to admit, which says whether the
// entry continues its queue. The first entries are also noted in the plan, so that
// the replay need not read their records a second time.
func (v *survey) checkRecords(from, limit int64, admit entryVisitor) (ending, error) {
	log := v.store.log.Stream
	mostNotes := min(log.FileSize/logBytesPerNote, maxNotes)
	return v.scanner.scan(from, limit, true, func(record *format.Record, e format.Entry) error {
		v.plan.lastTime = record.StoreTime
		v.plan.newestTime = max(v.plan.newestTime, record.StoreTime)
		noting := v.notes < mostNotes
		if noting {
			v.plan.replayFrom = e.End()
		}
		return v.plan.eachTarget(log, record, e, func(qp *queuePlan, e format.Entry) error {
			if err := admit(qp, e); err != nil {
				return err
			}
			if noting {
				qp.noted = append(qp.noted, e)
				v.notes++
			}
			if e.Count > 1 || record.InnerBatch() {
				return v.store.queues.typeShouldBe(qp.topic, BatchQueue, "an inner batch in the log")
			}
			return nil
		})
	})
}

// admitNext admits an entry only if it has its queue's next offset.
func (v *survey) admitNext(qp *queuePlan, e format.Entry) error {
	if e.Offset != qp.next || e.Offset < 0 || e.Offset > meta.MaxOffset {
		return damageAt(v.store.log.Stream, e.Position,
			fmt.Errorf("the record has offset %d in queue %d of %q, where %d is next", e.Offset, qp.id, qp.topic, qp.next))
	}
	qp.next = e.Next()
	qp.inLog = true
	return nil
}

// createQueues gives each plan its queue. That fixes the topic's type, so for a
// topic that only the log knows, it waits until the log has been checked.
func (v *survey) createQueues() error {
	for _, qp := range v.plan.queues {
		if qp.queue != nil {
			continue
		}
		q, err := v.store.queues.obtain(qp.topic, qp.id)
		if err != nil {
			return err
		}
		qp.queue = q
	}
	return nil
}

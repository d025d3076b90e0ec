package refstore

import (
	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/meta"
	"example.com/commitlab/refstore/internal/stream"
)

// A plan is all that a front end of recovery has decided: what the folder holds,
// and the steps that make it ready. Making one changes nothing on disk.
type plan struct {
	steps []repairStep

	// clean says that the last process closed the store, so that nothing is
	// unsynced and nothing lies past an end.
	clean bool

	logFiles         []stream.Info
	logStart, logEnd int64
	syncFrom         int64 // the log may not be durable from here on
	rewriteFrom      int64 // and from here on it may have met a failed sync
	sumsFrom         int64 // records from here on carry a whole-record checksum

	// The store times of the log's last record, and of its newest. They differ only if
	// the clock was set back, and are 0 if recovery met no record.
	lastTime, newestTime int64

	// replayFrom is where the replay reads on in the log. The entries that are due
	// for earlier records are noted in the queues' plans.
	replayFrom int64

	queues  []*queuePlan
	byName  map[queueName]*queuePlan
	targets []format.Target // scratch space for eachTarget
}

type queueName struct {
	topic string
	id    int32
}

// A queuePlan is what recovery knows of one queue, and has yet to write to it.
type queuePlan struct {
	queueName
	queue *queue
	files []stream.Info

	// The extent starts as the part of the queue that is trusted, and grows with
	// the replay. Nothing past it is believed, however valid it looks.
	extent     meta.Extent
	keptFile   int64 // files that start below are removed
	fillers    int64 // how many slots before the extent are to be given fillers
	rebuild    bool  // the saved entries are written again too
	keepsCodes bool  // the tag codes in the files can be believed

	lastSaved int64 // the position in the last saved entry, if that is live and intact

	// What the check of the log found.
	inLog bool           // it met a record of this queue
	next  int64          // the offset that the queue's next record must have
	noted []format.Entry // of the records below the plan's replayFrom

	unwritten []byte // the entries that end at extent.EndSlot
}

// queue returns the plan of a queue, which is new if need be.
func (p *plan) queue(name queueName) *queuePlan {
	qp := p.byName[name]
	if qp == nil {
		qp = &queuePlan{queueName: name}
		p.byName[name] = qp
		p.queues = append(p.queues, qp)
	}
	return qp
}

// An entryVisitor is given one entry, and the plan of the queue that it belongs in.
type entryVisitor func(*queuePlan, format.Entry) error

// eachTarget visits the record's entry in each queue that it belongs to.
func (p *plan) eachTarget(log *stream.Stream, record *format.Record, e format.Entry, visit entryVisitor) error {
	p.targets = record.AppendTargets(p.targets[:0], e.Offset)
	for _, t := range p.targets {
		qp := p.byName[queueName{string(t.Topic), t.QueueID}]
		if qp == nil {
			if err := checkQueueName(string(t.Topic), t.QueueID); err != nil {
				return damageAt(log, e.Position, err)
			}
			qp = p.queue(queueName{string(t.Topic), t.QueueID})
		}
		e.Offset = t.Offset
		if err := visit(qp, e); err != nil {
			return err
		}
	}
	return nil
}

// restart empties the extent, and plans fillers from a slot up to its first.
func (qp *queuePlan) restart(fillFrom int64) {
	x := qp.extent
	qp.extent = meta.Extent{FirstSlot: x.FirstSlot, EndSlot: x.FirstSlot, Min: x.Min, Max: x.Min}
	qp.fillers = max(x.FirstSlot-fillFrom, 0)
}

// hadFile reports whether recovery found the file that holds pos, with its length.
func (qp *queuePlan) hadFile(pos int64) bool {
	f, found := findFile(qp.files, qp.queue.files.Base(pos))
	return found && f.Size > 0
}

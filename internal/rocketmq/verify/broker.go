package verify

import (
	"encoding/binary"
	"path/filepath"
	"slices"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// This file follows the recovery of RocketMQ 5.5.1 with default settings, so
// that "self-heals" is worked out and not guessed. After an abort, earlier
// releases scan at least as much of the log.

var be = binary.BigEndian

const (
	recoveredLogFiles   = 10 // commitLogRecoverMaxNum
	recoveredQueueFiles = 3
)

// broker is what recovery would make of the folder as a whole.
type broker struct {
	aborted         bool
	flushedTime     int64 // of the newest record that the checkpoint calls synced
	confirmedTo     int64 // in controller mode, the end of the records that its group has confirmed
	scanFrom        int64 // where it starts to check the log
	lastWrittenFile int64
	indexedTo       int64 // the highest mark of any queue at load
	dispatchedTo    int64 // the same after dispatch
}

// brokerQueue is what recovery would make of one queue.
type brokerQueue struct {
	files    []ondisk.File // those that it keeps at load
	loaded   int64         // the slot after the last entry that it accepts
	next     int64         // the slot that it appends at
	mark     int64         // it dispatches only records above this
	highest  int64         // position in the entries that it read at load
	appended bool
}

func (c *checker) loadBroker() error {
	b := &c.broker
	b.aborted = exists(filepath.Join(c.Folder.Dir, "abort"))
	b.indexedTo = -1
	checkpoint, err := readHead(filepath.Join(c.Folder.Dir, "checkpoint"), 48)
	if ignoreAbsent(err) != nil {
		return err
	}
	checkpoint = append(checkpoint, make([]byte, 48)...)
	b.flushedTime = int64(be.Uint64(checkpoint))
	b.confirmedTo = int64(be.Uint64(checkpoint[32:]))
	indexedTime := int64(be.Uint64(checkpoint[8:]))
	indexedPosition := int64(be.Uint64(checkpoint[40:]))
	for _, q := range c.Folder.Queues {
		b.indexedTo = max(b.indexedTo, c.state(q).broker.mark)
	}
	b.dispatchedTo = b.indexedTo

	b.scanFrom = c.lastLogFile(recoveredLogFiles, func(first *ondisk.Record) bool {
		switch {
		case stopsBroker(first.Flaw) || first.StoreTime == 0:
			return false
		case !b.aborted:
			return first.Position <= b.indexedTo
		case indexedPosition > 0:
			return first.Position <= indexedPosition
		}
		return first.StoreTime <= indexedTime
	})
	b.lastWrittenFile = c.lastLogFile(len(c.Folder.Log.Files), func(first *ondisk.Record) bool { return first.Flaw != ondisk.Unwritten })
	return nil
}

// lastLogFile returns the start of the last file whose first record suits,
// going back over no more than limit files.
func (c *checker) lastLogFile(limit int, suits func(first *ondisk.Record) bool) (start int64) {
	for _, file := range slices.Backward(loadedFiles(&c.Folder.Log)) {
		start = file.Start
		limit--
		if limit == 0 || suits(c.Folder.RecordAt(start)) {
			break
		}
	}
	return start
}

// stopsBroker reports whether recovery takes this flaw for the end of the log.
func stopsBroker(flaw ondisk.Flaw) bool {
	return flaw == ondisk.Unwritten || flaw == ondisk.BadFrame || flaw == ondisk.BadBodyCRC || flaw == ondisk.BadNumber
}

// loadedFiles leaves out an empty last file, which the broker deletes.
func loadedFiles(stream *ondisk.Stream) []ondisk.File {
	if last := len(stream.Files) - 1; last >= 0 && stream.Files[last].Length == 0 {
		return stream.Files[:last]
	}
	return stream.Files
}

// loadQueue finds the first invalid entry in a queue's last files. The broker
// trusts all before it and forgets all after it.
func loadQueue(q *ondisk.Queue) brokerQueue {
	b := brokerQueue{files: loadedFiles(&q.Stream), mark: -1}
	size := q.Kind.EntrySize()
scan:
	for i := max(0, len(b.files)-recoveredQueueFiles); i < len(b.files); i++ {
		end := (b.files[i].Start + q.FileSize) / size
		for b.loaded = b.files[i].Start / size; b.loaded < end; b.loaded++ {
			e := q.Slot(b.loaded)
			if !e.Valid() {
				b.files = b.files[:i+1]
				break scan
			}
			b.mark, b.highest = markOf(q, e), max(b.highest, e.Position)
		}
	}
	b.next = b.loaded
	return b
}

// markOf returns what RocketMQ remembers of a queue's last entry: where its record
// ends, or for a batch queue where it starts.
func markOf(q *ondisk.Queue, e ondisk.Entry) int64 {
	if q.Kind == ondisk.Batch {
		return e.Position
	}
	return e.Position + int64(e.Size)
}

// dispatch reports whether recovery would write this entry, and in its proper
// slot. RocketMQ only ever appends to a queue. So if an earlier entry is missing
// and lies outside the part of the log that is scanned, this one lands too low.
func (b *broker) dispatch(s *queueState, want ondisk.Entry) bool {
	q, mark := &s.broker, markOf(s.Queue, want)
	if mark <= q.mark || want.Position < b.scanFrom || !b.aborted && want.Position <= b.indexedTo {
		return false
	}
	if s.Kind == ondisk.Simple {
		if len(q.files) == 0 && !q.appended {
			q.next = want.Offset // it pads a new queue with fillers
		}
		if want.Offset != 0 && want.Offset < q.next {
			return false
		}
	}
	b.dispatchedTo = max(b.dispatchedTo, mark)
	q.mark, q.appended = mark, true
	q.next++
	return s.Kind == ondisk.Batch || want.Offset == q.next-1
}

// finalSlot returns where a queue ends once the broker has cut it to the log.
// That pass reads the last file again, and does not test whether its first slot
// is valid. A file of zeros therefore gains an entry that was never written.
func (b *broker) finalSlot(s *queueState, logEnd int64) int64 {
	q, size := &s.broker, s.Kind.EntrySize()
	if b.dispatchedTo < logEnd {
		return q.next
	}
	for _, file := range slices.Backward(q.files) {
		slot, end := file.Start/size, (file.Start+s.FileSize)/size
		switch {
		case q.appended:
			slot = q.next
		case s.Slot(slot).Position >= logEnd:
			continue
		case q.highest < logEnd && slot < q.loaded:
			slot = q.loaded // those before it are known to stay
		default:
			slot++
		}
		for slot < end && s.Slot(slot).Valid() && s.Slot(slot).Position < logEnd {
			slot++
		}
		return slot
	}
	if q.appended {
		return q.next
	}
	return 0
}

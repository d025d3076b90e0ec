package repair

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"example.com/commitlab/internal/rocketmq/ondisk"
	"example.com/commitlab/internal/rocketmq/verify"
)

// runBytes is the most that waits to be written for one queue.
const runBytes = 4 << 10

// rebuild brings queues into line with the log. It runs twice: once to learn
// which files differ, and once to write them.
type rebuild struct {
	folder  *ondisk.Folder
	logEnd  int64
	targets []*target
	byQueue map[*ondisk.Queue]*target

	write func(t *target, position int64, entries []byte) error
	err   error
}

// target is the layout that a queue must get: pad in the slots from start to
// anchor, unless they hold expired entries, then the log's entries up to end.
type target struct {
	*ondisk.Queue
	first              ondisk.Entry // zero if all its records have expired
	pad                ondisk.Entry
	start, anchor, end int64

	run     []byte // entries for consecutive slots, not yet written
	runSlot int64
}

func (t *target) perFile() int64 { return t.FileSize / t.Kind.EntrySize() }

func (t *target) fileStart(slot int64) int64 { return slot - slot%t.perFile() }

func (t *target) wholeExpired() bool { return t.first == ondisk.Entry{} }

func newRebuild(report *verify.Report, sources []*verify.Source, settings ondisk.Options) (*rebuild, error) {
	batchTopics := map[string]bool{}
	for _, source := range sources {
		if source.Kind != source.Queue.Kind {
			batchTopics[source.Queue.Topic] = true
		}
	}
	settings.LogFileSize = report.Log.FileSize
	settings.Declared = func(topic string) ondisk.Kind {
		if batchTopics[topic] {
			return ondisk.Batch
		}
		return report.Folder.KindOf(topic)
	}
	folder, err := ondisk.Open(report.Folder.Dir, settings)
	if err != nil {
		return nil, err
	}
	r := &rebuild{folder: folder, logEnd: report.Log.IndexEnd, byQueue: map[*ondisk.Queue]*target{}}
	for _, source := range sources {
		old := source.Queue
		q := folder.Queue(old.Topic, old.ID)
		if r.byQueue[q] == nil && old == report.Folder.Queue(old.Topic, old.ID) {
			r.byQueue[q] = r.layOut(q, source)
		}
	}
	r.targets = slices.SortedFunc(maps.Values(r.byQueue), func(a, b *target) int { return ondisk.CompareQueues(a.Queue, b.Queue) })
	return r, nil
}

func (r *rebuild) layOut(q *ondisk.Queue, source *verify.Source) *target {
	t := &target{Queue: q, first: source.First, pad: ondisk.Entry{Size: math.MaxInt32}}
	if source.Expired.Valid() {
		t.anchor = source.ExpiredSlot + 1
	}
	switch {
	case q.Kind == ondisk.Batch:
		t.pad = source.Expired // a batch queue knows no fillers
		if !t.wholeExpired() && (!t.pad.Valid() || t.pad.Next() != t.first.Offset) {
			t.anchor = q.FirstSlot()
		}
	case !t.wholeExpired():
		t.anchor = t.first.Offset
	case r.folder.Log.Start() > 0:
		t.anchor = max(t.anchor, t.slotsInUse())
	}
	t.start = t.fileStart(t.anchor)
	if t.wholeExpired() && t.anchor > 0 {
		t.start = t.fileStart(t.anchor - 1) // its last entry is all that records its max offset
	}
	return t
}

// slotsInUse is what the names of an expired queue's files prove of its length:
// it had reached the file of its first stale entry, or else its last file.
func (t *target) slotsInUse() int64 {
	for slot, e := range t.Written(t.anchor, math.MaxInt64) {
		if e.Valid() {
			return t.fileStart(slot)
		}
	}
	if len(t.Files) == 0 {
		return 0
	}
	return t.Files[len(t.Files)-1].Start / t.Kind.EntrySize()
}

// writeEntries writes every slot below each queue's end that is not as it should be.
func (r *rebuild) writeEntries(ctx context.Context) error {
	from := r.logEnd
	for _, t := range r.targets {
		for t.end = t.start; t.end < t.anchor; t.end++ {
			if !r.fitsBelowAnchor(t, t.Slot(t.end)) {
				r.put(t, t.end, t.Kind.Append(nil, t.pad))
			}
		}
		if !t.wholeExpired() {
			from = min(from, t.first.Position)
		}
	}
	err := r.folder.Scan(ctx, from, func(record *ondisk.Record) (more bool, err error) {
		if record.Position >= r.logEnd {
			return false, nil
		}
		if record.Flaw != ondisk.Sound {
			return false, fmt.Errorf("the log has changed since it was verified: it has %s at position %d", record.Flaw, record.Position)
		}
		r.folder.Dispatch(record, r.place)
		return true, r.err
	})
	return cmp.Or(err, r.flushAll())
}

// fitsBelowAnchor reports whether an entry may stay among those that precede the queue's first record.
func (r *rebuild) fitsBelowAnchor(t *target, e ondisk.Entry) bool {
	if !e.Valid() || t.Kind == ondisk.Batch && e.Offset > t.pad.Offset {
		return false
	}
	return e.Filler() || e.Position < r.folder.Log.Start()
}

func (r *rebuild) place(q *ondisk.Queue, want ondisk.Entry) {
	if t := r.byQueue[q]; t != nil && !t.wholeExpired() && want.Position >= t.first.Position {
		if fields := q.Diff(q.Slot(t.end), want); fields != 0 && fields != ondisk.FieldDelay {
			var encoded [64]byte
			r.put(t, t.end, q.Kind.Append(encoded[:0], want))
		}
		t.end++
	}
}

// leftovers calls visit with what lies beyond each queue's end in its last file.
func (r *rebuild) leftovers(visit func(t *target, slot int64, e ondisk.Entry)) error {
	for _, t := range r.targets {
		for slot, e := range t.Written(t.end, t.fileStart(t.end+t.perFile()-1)) {
			visit(t, slot, e)
		}
	}
	return r.flushAll()
}

// invalidateLeftovers clears one field, which no sector boundary splits. Erasing
// a whole entry can tear, and leave one that passes for expired and so raises
// the max offset of a queue that has nothing else to go by.
func (r *rebuild) invalidateLeftovers() error {
	return r.leftovers(func(t *target, slot int64, e ondisk.Entry) {
		if !t.wholeExpired() {
			return
		}
		if t.Kind == ondisk.Batch {
			e.Count = 0
		} else {
			e.Size = 0
		}
		r.put(t, slot, t.Kind.Append(nil, e))
	})
}

func (r *rebuild) eraseLeftovers() error {
	return r.leftovers(func(t *target, slot int64, _ ondisk.Entry) { r.put(t, slot, make([]byte, t.Kind.EntrySize())) })
}

func (r *rebuild) put(t *target, slot int64, entry []byte) {
	continuesRun := slot == t.runSlot+int64(len(t.run)/len(entry))
	startsFile := slot%t.perFile() == 0
	if !continuesRun || startsFile || len(t.run)+len(entry) > runBytes {
		r.flush(t)
	}
	if len(t.run) == 0 {
		t.runSlot = slot
	}
	t.run = append(t.run, entry...)
}

func (r *rebuild) flush(t *target) {
	r.err = cmp.Or(r.err, r.folder.Err())
	if r.err == nil && len(t.run) > 0 {
		r.err = r.write(t, t.runSlot*t.Kind.EntrySize(), t.run)
	}
	t.run = t.run[:0]
}

func (r *rebuild) flushAll() error {
	for _, t := range r.targets {
		r.flush(t)
	}
	return r.err
}

// plan is the dry run.
func (r *rebuild) plan(ctx context.Context) (steps []Step, err error) {
	changed := map[string]int64{} // slots, by file
	r.write = func(t *target, position int64, entries []byte) error {
		path, _ := t.Locate(position)
		changed[path] += int64(len(entries)) / t.Kind.EntrySize()
		return nil
	}
	if err := r.writeEntries(ctx); err != nil {
		return nil, err
	}
	if err := r.eraseLeftovers(); err != nil {
		return nil, err
	}
	for _, t := range r.targets {
		steps = append(steps, t.steps(changed)...)
	}
	return steps, nil
}

func (t *target) steps(changed map[string]int64) (steps []Step) {
	size, lengths := t.Kind.EntrySize(), map[string]int64{}
	for _, file := range t.Files {
		lengths[file.Path] = file.Length
		if file.Start >= t.end*size {
			steps = append(steps, Step{Action: Remove, Path: file.Path, Detail: "beyond the queue's end"})
		} else if file.Start < t.start*size {
			steps = append(steps, Step{Action: Remove, Path: file.Path, Detail: "its messages have expired"})
		}
	}
	for slot := t.start; slot < t.end; slot += t.perFile() {
		path, _ := t.Locate(slot * size)
		detail := fmt.Sprintf("slots to write: %d", changed[path])
		if length, present := lengths[path]; !present {
			steps = append(steps, Step{Create, path, fmt.Sprintf("%d bytes; %s", t.FileSize, detail), t.FileSize})
		} else if length != t.FileSize {
			steps = append(steps, Step{Rewrite, path, fmt.Sprintf("from %d to %d bytes; %s", length, t.FileSize, detail), t.FileSize})
		} else if changed[path] > 0 {
			steps = append(steps, Step{Action: Rewrite, Path: path, Detail: detail})
		}
	}
	return steps
}
